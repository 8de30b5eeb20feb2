import { expect, onTestFinished, test, vi } from 'vitest';
import { ProviderError } from '../../app/index.ts';
import { scriptedModel, testEngine } from '../../app/testing.ts';
import { spyTool } from '../helpers/tools.js';

async function kit(script, options) {
  const model = scriptedModel(script);
  const engine = await testEngine({ model, ...options });
  onTestFinished(() => engine.close());
  const ask = async (request) => (await engine.chat({ message: 'Hello', ...request })).result();
  return { model, engine, ask };
}

test('a script drives the real loop, and keeps each request as it was', async () => {
  const status = spyTool('orders.status');
  const calls = [
    { name: 'orders.status', arguments: { id: 7 } },
    { name: 'orders.status', arguments: '{"id": 8}' },
    { name: 'current_time' },
  ];
  const { model, engine, ask } = await kit([{ thinking: 'Let me see', calls }, { text: ' It has\n\nshipped. ' }], {
    tools: [status.tool],
  });
  const { run_id, content } = await ask();
  expect(content).toBe(' It has\n\nshipped. ');
  expect(status.calls.map(({ args }) => args)).toEqual([{ id: 7 }, { id: 8 }]);
  expect(model.requests.map(({ messages }) => messages.length)).toEqual([1, 5]);
  const { steps } = await engine.runs.get(run_id);
  expect([steps[0].content, steps.filter(({ success }) => success).length]).toEqual(['Let me see', 3]);
});

test.each(['anthropic/claude-x', 'gateway/big', 'demo/echo'])('%s is the script, under its own name', async (id) => {
  const { ask } = await kit(({ model }, index) => ({ text: `${model} ${index}` }), {
    providers: { gateway: { baseUrl: undefined } },
    agents: { support: { model: id } },
  });
  expect(await ask({ agent: 'support' })).toMatchObject({ model: id, content: `${id.split('/')[1]} 0` });
  expect((await ask({ model: 'other/one' })).content).toBe('other/one 1');
});

test('it reads no environment, and takes settings from env', async () => {
  vi.stubEnv('AGENTS_ONLY', 'true').stubEnv('DATABASE_URL', 'nonsense');
  onTestFinished(() => vi.unstubAllEnvs());
  const { engine } = await kit([], { env: { BUILTIN_TOOLS: 'calculator' } });
  expect((await engine.tools()).map(({ name }) => name)).toEqual(['calculator']);
  expect((await engine.models()).map(({ id }) => id)).toEqual(['test/scripted']);
});

test.each([
  ['runs out', [{ calls: [{ name: 'current_time' }] }], 'no turn 2: it has only 1'],
  ['has a typo', [{ txt: 'Hi' }], 'The nearest is "text"'],
  ['throws', () => expect(1).toBe(2), 'expected 1 to be 2'],
])('a script that %s fails the run, and says why', async (_, script, words) => {
  await expect((await kit(script)).ask()).rejects.toThrow(words);
});

test('a script can play a provider that is down', async () => {
  const { ask } = await kit(({ model }) =>
    model === 'big' ? Promise.reject(new ProviderError('provider_unavailable', 'Down.')) : { text: 'Spare' },
  );
  expect(await ask({ model: 'openai/big', fallback_models: ['anthropic/small'] })).toMatchObject({
    model: 'anthropic/small',
    content: 'Spare',
  });
});
