import { describe, expect, test } from 'vitest';
import { textIn, visible } from '../../helpers/stream.js';
import { call } from '../../helpers/tools.js';
import { upstream } from '../../helpers/web-server.js';
import { MODELS, world } from '../../helpers/world.js';

const response_schema = {
  type: 'object',
  properties: { total: { type: 'integer', minimum: 1 } },
  required: ['total'],
  additionalProperties: false,
};

describe.each(MODELS)('%s', (name) => {
  test('tools, then a wrong answer that is withdrawn, then valid output', async () => {
    const script = [
      { calls: [call('calculator', { expression: '6*7' })] },
      { thinking: 'Hm', text: '{"total": 0}' },
      { text: ['```json\n{"tot', 'al": 42}\n```'] },
    ];
    const { api, model } = await world(script);
    const run = await api.chat({ model: name, response_schema, max_iterations: 2 });
    expect(run).toMatchObject({ output: { total: 42 }, stop_reason: 'stop', iterations: 2, token_count: 15 });
    expect(JSON.stringify([textIn(run.steps), run.messages])).not.toContain(': 0');
    expect(model.sent(0)).toMatch(/total/);
    expect(model.sent(2)).toMatch(/total must be >= 1/);
  });

  test('three wrong answers are invalid_output', async () => {
    const { api, model } = await world([{ text: 'Sure!' }, { text: '{"total": 4}', finish: 'length' }, { text: '{}' }]);
    const run = await api.chat({ model: name, response_schema }, 'error');
    expect([run.code, visible(run.steps, 'text'), run.messages, model.requests.length]).toEqual([
      'invalid_output',
      [],
      [],
      3,
    ]);
  });
});

test('any JSON value can be the output, and a refusal has none', async () => {
  const { api } = await world([{ text: 'null' }, { text: 'No.', finish: 'refusal' }]);
  expect((await api.chat({ response_schema: { type: ['null', 'array'] } })).output).toBeNull();
  const refused = await api.chat({ response_schema });
  expect([refused.stop_reason, 'output' in refused]).toEqual(['refusal', false]);
});

test('a schema makes the server fetch nothing, and stalls nobody', async () => {
  const { api } = await world([{ text: JSON.stringify(`${'a'.repeat(60)}!`) }]);
  const host = await upstream();
  const refused = await api.post('/chat', { message: 'Hi', response_schema: { $ref: `${host.url}/schema.json` } });
  expect([refused.status, host.connections]).toEqual([400, 0]);

  const hostile = await api.open({ response_schema: { type: 'string', pattern: '^(a+)+$' } });
  await hostile.untilStep((step) => step.status !== 'streaming');
  await api.chat();
  expect((await api.get(`/runs/${hostile.runId}`)).status).toBe('running');
  expect((await hostile.end('error')).content).toContain('longer than');
});

test.each(MODELS)('%s is told the schema in words, whatever else its API does with it', async (name) => {
  const { api, model } = await world([{ text: '[]' }]);
  await api.chat({ model: name, system: 'Be brief.', response_schema: { type: 'array' } });
  expect(model.sent(0)).toMatch(/Be brief\..*JSON Schema.*\{\\"type\\":\\"array\\"\}/);
});
