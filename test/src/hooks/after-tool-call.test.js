import { expect, test } from 'vitest';
import { toolResult } from '../../../app/index.ts';
import { BAD, watchedWorld } from '../../helpers/guards.js';
import { resultsIn } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const SCRIPT = [{ calls: [call('look', { q: 1 })] }, { text: 'ok' }];
const look = (behave) => [spyTool('look', { behave }).tool];
const mask = { afterToolCall: ({ result }) => ({ result: result.replace(BAD, '***') }) };
const RICH = { content: `A ${BAD}`, files: [{ name: 'a.txt', data: BAD }], sources: [{ title: BAD }] };

test.each([
  ['text', () => `A ${BAD}`, true],
  ['a result with files and sources', () => toolResult(RICH), true],
  ['an error', () => Promise.reject(new Error(`A ${BAD}`)), false],
])('%s that is replaced reaches nobody', async (_, behave, success) => {
  const { api, model, placesOf } = await watchedWorld(SCRIPT, { tools: look(behave), hooks: mask });
  const done = await api.chat({ references: true });
  expect([resultsIn(done.steps), model.sent(1)]).toMatchObject([
    [{ content: 'A ***', success }],
    expect.stringContaining('A ***'),
  ]);
  expect([JSON.stringify(done).includes(BAD), placesOf(BAD)]).toEqual([false, []]);
});

test("the agent's hook sees the global one's result, and may give more than text", async () => {
  const events = [];
  const afterToolCall = (event) => ({
    result: toolResult({ content: { n: events.push(event) }, sources: [{ title: 'Manual' }] }),
  });
  const { api } = await world(SCRIPT, {
    tools: look(() => BAD),
    hooks: mask,
    agents: { helper: { hooks: { afterToolCall } } },
  });
  const { steps, sources } = await api.chat({ agent: 'helper' });
  expect(events).toMatchObject([{ name: 'look', args: { q: 1 }, result: '***', success: true }]);
  expect([resultsIn(steps)[0].content, sources]).toEqual(['{"n":1}', [{ title: 'Manual' }]]);
});

test('a result that it leaves as it is keeps its sources', async () => {
  const tools = look(() => toolResult({ content: 'Plain', sources: [{ title: 'Manual' }] }));
  const { api } = await world(SCRIPT, { tools, hooks: mask });
  expect((await api.chat()).sources).toEqual([{ title: 'Manual' }]);
});

test.each([
  ['throws', ({ result }) => Promise.reject(new Error(result))],
  ['returns nonsense', ({ result }) => result],
])('a hook that %s withholds the result, and the model learns that the tool ran', async (_, afterToolCall) => {
  const { api, logged, placesOf } = await watchedWorld(SCRIPT, { tools: look(() => BAD), hooks: { afterToolCall } });
  const { steps } = await api.chat();
  expect(resultsIn(steps)).toMatchObject([
    { code: 'denied', may_have_run: true, content: expect.stringContaining('The tool ran') },
  ]);
  expect([logged('hook failed'), placesOf(BAD)]).toMatchObject([[{ hook: 'afterToolCall' }], []]);
});

test('a cancel does not wait for it, and shows nothing that it has not passed', async () => {
  const asked = gate();
  const hooks = { afterToolCall: () => never(asked.open()) };
  const { api, placesOf } = await watchedWorld(SCRIPT, { tools: look(() => BAD), hooks });
  const stream = await api.open();
  await asked.opened;
  await api.cancel(stream.runId);
  expect([resultsIn((await stream.end()).steps), placesOf(BAD)]).toMatchObject([
    [{ code: 'cancelled', may_have_run: true }],
    [],
  ]);
});
