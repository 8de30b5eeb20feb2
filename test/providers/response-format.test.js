import { describe, expect, test } from 'vitest';
import { ask, connect, KEY, providersFor, startModel, tool } from '../helpers/provider-calls.js';

const string = { type: 'string' };
const closed = (properties, rest) => ({
  type: 'object',
  properties,
  required: Object.keys(properties),
  additionalProperties: false,
  ...rest,
});
const CITY = closed({ city: string });
const CLAUDE = 'claude-sonnet-5-6';

const formatIn = (body) => body.response_format?.json_schema ?? body.text?.format ?? body.output_config?.format;

async function sent(name, entry, request) {
  const model = await startModel();
  const [provider] = providersFor({}, { [name]: { baseUrl: `${model.url}/v1`, apiKey: KEY, ...entry } });
  await ask(provider, { system: 'Be brief.', responseSchema: CITY, ...request });
  expect([model.refusals, model.requests.length]).toEqual([[], 1]);
  return model.requests[0].body;
}

const doubling = Object.fromEntries(
  Array.from({ length: 40 }, (_, n) => [`d${n}`, { allOf: Array(2).fill({ $ref: `#/$defs/d${n + 1}` }) }]),
);

describe.each([
  ['closed', CITY, true, true],
  ['a choice', closed({ a: { oneOf: [string, CITY] } }, { $schema: 'x' }), true, true],
  ['a reference', closed({ a: { $ref: '#/definitions/c' } }, { definitions: { c: CITY } }), true, true],
  ['optional', closed({ city: string }, { required: [] }), false, true],
  ['open', { type: 'object', properties: { city: string } }, false, false],
  ['bounded', closed({ n: { type: 'number', minimum: 1 } }), true, false],
  ['recursive', closed({ kids: { type: 'array', items: { $ref: '#' } } }), true, false],
  ['a list', { type: 'array', items: string }, undefined, false],
  ['anything', {}, undefined, false],
  ['remote', closed({ a: { $ref: 'other.json' } }), undefined, false],
  ['explosive', { type: 'object', $ref: '#/$defs/d0', $defs: { ...doubling, d40: CITY } }, undefined, false],
])('a schema that is %s', (_, responseSchema, strict, onClaude) => {
  const request = { responseSchema, tools: [tool('work')] };

  test.each(['chat', 'responses'])(`has strict: ${strict} in OpenAI's %s`, async (api) => {
    expect(formatIn(await sent('azure', { api }, request))?.strict).toBe(strict);
  });

  test(`is native on Claude: ${onClaude}`, async () => {
    const body = await sent('anthropic', {}, { ...request, model: CLAUDE, thinking: 'low' });
    expect([Boolean(formatIn(body)), body.output_config.effort]).toEqual([onClaude, 'low']);
  });
});

test.each([
  ['local', {}, {}, true],
  ['local', { api: 'responses' }, {}, true],
  ['local', {}, { tools: [tool('work')] }, false],
  ['local', {}, { responseSchema: { type: 'object' } }, false],
  ['local', { toolCalling: 'prompt' }, {}, false],
  ['deepseek', {}, {}, false],
  ['azure', {}, { model: 'gpt-4-turbo' }, false],
  ['azure', { toolCalling: 'prompt' }, { tools: [tool('work')] }, false],
  ['anthropic', {}, { model: 'claude-sonnet-4-20250514' }, false],
])('%s %j asked %j gets a native format: %s', async (name, entry, request, isNative) => {
  expect(formatIn(await sent(name, entry, request))?.schema).toEqual(isNative ? CITY : undefined);
});

describe.each(['chat', 'responses', 'anthropic'])('%s', (dialect) => {
  const refusal = (message) => ({ status: 400, body: { error: { message } } });
  const request = { model: CLAUDE, responseSchema: CITY };

  test('a refused format is not sent again', async () => {
    const { ask, model } = await connect(dialect, [refusal('Schema is too complex'), { text: '{}' }]);
    expect([(await ask(request)).text, (await ask(request)).text]).toEqual(['{}', '{}']);
    expect(model.requests.map(({ body }) => Boolean(formatIn(body)))).toEqual([true, false, false]);
  });

  test.each([
    ['Bad response_format', 2],
    ['Bad model', 1],
  ])('a lasting "%s" fails after %i requests', async (message, count) => {
    const { ask, model } = await connect(dialect, [refusal(message)]);
    await expect(ask(request)).rejects.toMatchObject({ code: 'provider_rejected' });
    expect(model.requests).toHaveLength(count);
  });
});
