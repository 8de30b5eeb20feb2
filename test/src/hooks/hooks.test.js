import { expect, test } from 'vitest';
import { resultsIn, visible } from '../../helpers/stream.js';
import { call, never, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const OBSERVERS = ['onRunStart', 'onModelCall', 'onToolCall', 'onIteration', 'onPause', 'onRunEnd'];
const everyObserver = (make) => Object.fromEntries(OBSERVERS.map((name) => [name, make(name)]));

test.each(MODELS)('%s: observers hear of everything, once and in order', async (name) => {
  const heard = [];
  const hooks = everyObserver((hook) => (event) => heard.push({ hook, ...event }));
  const { api } = await world(
    [{ status: 429, headers: { 'retry-after': '0' } }, { calls: [call('current_time')] }, { text: 'ok' }],
    { hooks },
  );
  const { run_id } = await api.chat({ model: name, step_mode: true, metadata: { a: 1 } });
  await api.resume(run_id);
  await api.get(`/runs/${run_id}`);
  expect(heard).toMatchObject([
    { hook: 'onRunStart', runId: run_id, owner: 'local', model: name, metadata: { a: 1 } },
    { hook: 'onModelCall', error: 'rate_limited' },
    { hook: 'onModelCall', usage: { total_tokens: 15 }, firstTokenMs: expect.any(Number) },
    { hook: 'onToolCall', name: 'current_time', success: true },
    { hook: 'onIteration', iteration: 1, tools: ['current_time'] },
    { hook: 'onPause' },
    { hook: 'onModelCall' },
    { hook: 'onIteration', iteration: 2, text: 'ok' },
    { hook: 'onRunEnd', status: 'done', stopReason: 'stop', usage: { total_tokens: 30 } },
  ]);
});

test.each([
  [
    'throws',
    () => {
      throw new Error('bug');
    },
  ],
  ['rejects', () => Promise.reject(new Error('bug'))],
  ['hangs', never],
  ['meddles', (event) => event.input?.splice(0)],
])('an observer that %s breaks nothing', async (_, observer) => {
  const { api, model } = await world([{ calls: [call('current_time')] }, { text: 'ok' }], {
    hooks: everyObserver(() => observer),
  });
  expect([(await api.chat()).content, model.sent(1)]).toEqual(['ok', expect.stringContaining('Hello')]);
});

test.each(MODELS)('%s: beforeToolCall rewrites and denies, and denies when it fails', async (name) => {
  const pay = spyTool('pay', {
    parameters: { type: 'object', properties: { n: { type: 'number' }, user: {} } },
    bind: { user: 'owner' },
  });
  const decisions = [
    () => undefined,
    (args) => ({ args: { ...args, n: 10, user: 'other' } }),
    () => ({ deny: 'Not today' }),
    () => Promise.reject(new Error('INTERNAL')),
    () => false,
    () => ({ args: { n: 'text' } }),
  ];
  const hooks = { beforeToolCall: ({ args }) => decisions[args.n](args) };
  const { api } = await world([{ calls: decisions.map((_, n) => call('pay', { n })) }, { text: 'ok' }], {
    tools: [pay.tool],
    hooks,
  });
  const { steps } = await api.chat({ model: name });
  expect(pay.calls.map(({ args }) => args)).toEqual([
    { n: 0, user: 'local' },
    { n: 10, user: 'local' },
  ]);
  expect(visible(steps, 'tool_call')[1].arguments).toBe('{"n":10}');
  expect(resultsIn(steps).map(({ code }) => code)).toEqual([
    undefined,
    undefined,
    'denied',
    'denied',
    'denied',
    'denied',
  ]);
  expect(JSON.stringify(steps)).toMatch(/^(?!.*INTERNAL).*Not today/);
});

test("an approval is for the rewritten arguments, and an approver's edit goes through the hook", async () => {
  const pay = spyTool('pay', { approval: true });
  const hooks = { beforeToolCall: ({ args }) => (args.n > 100 ? { deny: 'Too much' } : { args: { n: args.n + 1 } }) };
  const { api } = await world([{ calls: [call('pay', { n: 1 }), call('pay', { n: 1 })] }, { text: 'ok' }], {
    tools: [pay.tool],
    hooks,
  });
  const { run_id, steps } = await api.chat();
  await api.resume(run_id, {
    answers: [
      { step_id: 'step-0', approve: true },
      { step_id: 'step-1', approve: true, arguments: { n: 999 } },
    ],
  });
  expect([steps[0].arguments, pay.calls.map(({ args }) => args)]).toEqual(['{"n":2}', [{ n: 2 }]]);
});

test('a hook that is a method keeps its this', async () => {
  const hooks = {
    beforeCompaction: () => 'Not today.',
    beforeToolCall() {
      return { deny: this.beforeCompaction() };
    },
  };
  const { api, model } = await world([{ calls: [call('current_time')] }, { text: 'ok' }], { hooks });
  await api.chat();
  expect(model.sent(1)).toContain('Not today.');
});
