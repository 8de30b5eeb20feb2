import { expect, test } from 'vitest';
import { resultsIn, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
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

test("an agent's observers hear of its runs alone, after the global ones", async () => {
  const heard = [];
  const hooksOf = (whose) => ({ onRunEnd: ({ agent }) => heard.push([whose, agent]) });
  const { api } = await world([{ text: 'ok' }], { hooks: hooksOf('global'), agents: { a: { hooks: hooksOf('own') } } });
  await api.chat({ agent: 'a' });
  await api.chat();
  expect(heard).toEqual([
    ['global', 'a'],
    ['own', 'a'],
    ['global', undefined],
  ]);
});

test("an agent's beforeToolCall sees the global one's rewrite, and cannot undo its denial", async () => {
  const pay = spyTool('pay');
  const { api } = await world([{ calls: [call('pay', { n: 1 }), call('pay', { n: 999 })] }, { text: 'ok' }], {
    tools: [pay.tool],
    hooks: { beforeToolCall: ({ args }) => (args.n > 100 ? { deny: 'Too much' } : { args: { n: args.n + 1 } }) },
    agents: { a: { hooks: { beforeToolCall: ({ args }) => ({ args: { n: args.n * 10 } }) } } },
  });
  await api.chat({ agent: 'a' });
  expect(pay.calls.map(({ args }) => args)).toEqual([{ n: 20 }]);
});

test('onPause tells of each wait once, with its call', async () => {
  const pauses = [];
  const { api } = await world(
    [{ calls: [call('pay', { n: 1 }), call('pay', { n: 2 })] }, { calls: [call('pay', { n: 3 })] }],
    {
      tools: [spyTool('pay', { approval: true }).tool],
      hooks: { onPause: ({ calls }) => pauses.push(calls) },
    },
  );
  const { run_id } = await api.chat({ conversation_id: 'c' });
  await api.chat({ conversation_id: 'c', if_busy: 'steer', message: 'Hurry' });
  for (const step_id of ['step-0', 'step-1']) await api.resume(run_id, { answers: [{ step_id, approve: true }] });
  expect(pauses).toMatchObject([
    [{ stepId: 'step-0', name: 'pay', arguments: '{"n":1}', args: { n: 1 } }, { stepId: 'step-1' }],
    [{ args: { n: 3 } }],
  ]);
});

test("onModelCall has the run's request id beside the provider's", async () => {
  const heard = [];
  const { api } = await world([{ text: 'ok', headers: { 'x-request-id': 'theirs' } }, { text: 'ok' }], {
    hooks: { onModelCall: (event) => heard.push(event) },
  });
  for (const _ of [1, 2]) await api.with({ 'x-request-id': 'ours' }).chat();
  expect(heard).toMatchObject([
    { requestId: 'theirs', providerRequestId: 'theirs', runRequestId: 'ours' },
    { requestId: 'ours', providerRequestId: undefined, runRequestId: 'ours' },
  ]);
});

test('a shutdown lets the observers that are at work finish', async () => {
  const order = [];
  const saved = gate();
  const onRunEnd = () => saved.opened.then(() => order.push('saved'));
  const { api } = await world([{ text: 'ok' }], { hooks: { onRunEnd }, env: { SHUTDOWN_GRACE_MS: '60000' } });
  await api.chat();
  const closed = api.close().then(() => order.push('closed'));
  for (let turns = 0; turns < 20; turns++) expect((await api.request('GET', '/ready')).status).toBe(503);
  saved.open();
  await closed;
  expect(order).toEqual(['saved', 'closed']);
});
