import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { folder, MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

const parameters = { type: 'object', properties: { amount: { type: 'number' } }, required: ['amount'] };
const refundTool = (fields) => spyTool('refund', { parameters, approval: true, ...fields });
const refund = (amount) => call('refund', { amount });
const approve = (step_id, more) => ({ answers: [{ step_id, approve: true, ...more }] });

test.each(MODELS)('%s: several approvals, in any order, across a restart, each once', async (name) => {
  const { tool, calls } = refundTool();
  const model = await scriptedModel([
    { thinking: 'Hm', calls: [refund(1), refund(2), call('current_time')] },
    { text: 'ok' },
  ]);
  const options = { tools: [tool], env: { DATABASE_URL: `sqlite:${folder()}/db` } };
  const before = await serve(model, options);
  const paused = await before.chat({ model: name });
  expect(paused.steps.slice(1).map(({ status }) => status)).toEqual(['waiting', 'waiting', 'done', 'done']);
  expect(paused.pending).toMatchObject([{ step_id: 'step-1', kind: 'approval' }, { step_id: 'step-2' }]);
  await before.close();

  const api = await serve(model, options);
  const id = paused.run_id;
  for (const _ of ['once', 'again'])
    expect((await api.resume(id, approve('step-2'))).pending).toMatchObject([{ step_id: 'step-1' }]);
  expect((await api.post(`/runs/${id}/resume`, approve('step-2', { approve: false }))).status).toBe(409);
  expect((await api.resume(id, approve('step-1', { approve: false, reason: 'Too dear' }))).stop_reason).toBe('stop');
  expect((await api.resume(id, approve('step-2'))).stop_reason).toBe('stop');

  const { steps } = await (await api.follow(id)).end();
  expect(resultsIn(steps).map(({ code }) => code)).toEqual(['denied', undefined, undefined]);
  expect(calls.map(({ args }) => args)).toEqual([{ amount: 2 }]);
  expect(model.sent(1)).toContain('Too dear');
});

test('edited arguments are validated, shown, run, and told to the model', async () => {
  const { tool, calls } = refundTool();
  const { api, model } = await world([{ calls: [refund(900)] }, { text: 'ok' }], { tools: [tool] });
  const { run_id } = await api.chat();
  const refused = await api.post(`/runs/${run_id}/resume`, approve('step-0', { arguments: { amount: 'lots' } }));
  expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringContaining('amount')]);
  const { steps } = await api.resume(run_id, approve('step-0', { arguments: '{"amount": 9}' }));
  expect([steps[0].arguments, steps[0].answered_by, calls[0].args]).toEqual(['{"amount":9}', 'local', { amount: 9 }]);
  expect(model.requests[1].body.messages.at(-1).content).toMatch(/changed the arguments to \{"amount":9\}/);
});

test('of two different answers at once, one wins', async () => {
  const { tool, calls } = refundTool();
  const { api } = await world([{ calls: [refund(1)] }, { text: 'ok' }], { tools: [tool] });
  const { run_id } = await api.chat();
  const replies = await Promise.all(
    [5, 6].map((amount) => api.post(`/runs/${run_id}/resume`, approve('step-0', { arguments: { amount } }))),
  );
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 409]);
  expect(calls.map(({ args }) => args.amount)).toEqual([replies[0].status === 200 ? 5 : 6]);
});

test('a call takes its answer while other tools still run', async () => {
  const mayEnd = gate();
  const { tool, calls } = refundTool();
  const tools = [tool, spyTool('slow', { behave: () => mayEnd.opened }).tool];
  const { api } = await world([{ calls: [refund(1), call('slow')] }, { text: 'ok' }], { tools });
  const stream = await api.open();
  await stream.untilStep((step) => step.status === 'waiting');
  const resumed = api.resume(stream.runId, approve('step-0'));
  await until(() => calls.length === 1);
  mayEnd.open();
  expect([(await stream.end()).stop_reason, (await resumed).stop_reason]).toEqual(['stop', 'stop']);
});

test('a function decides which calls need approval, and its failure denies', async () => {
  const approval = async ({ args }) => (args.amount < 0 ? Promise.reject(new Error('bug')) : args.amount > 100);
  const { api } = await world([{ calls: [refund(5), refund(500), refund(-1)] }], {
    tools: [refundTool({ approval: false }).tool],
    toolPolicy: { 'ref*': { approval } },
  });
  const run = await api.chat();
  expect(resultsIn(run.steps)).toMatchObject([{ success: true }, undefined, { code: 'denied' }]);
});

test('a reader that waits stays through the pause; another is told that there is no more', async () => {
  const { api } = await world([{ calls: [refund(1)] }, { text: 'ok' }], { tools: [refundTool().tool] });
  const { run_id, events } = await api.chat();
  expect((await api.with({ 'last-event-id': events.at(-1).id }).request('GET', `/runs/${run_id}/events`)).status).toBe(
    204,
  );
  expect((await api.get('/runs?status=paused')).data).toMatchObject([{ id: run_id, pending: [{ kind: 'approval' }] }]);
  const waiting = await api.follow(run_id, undefined, '?wait=true');
  await api.resume(run_id, approve('step-0'));
  expect((await waiting.end()).content).toBe('ok');
});

test('a wait expires, and the run goes on without the call', async () => {
  const clock = testClock();
  const { tool, calls } = refundTool();
  const { api } = await world([{ calls: [refund(1)] }, { text: 'ok' }], {
    tools: [tool],
    env: { WAIT_TIMEOUT_MS: `${MINUTE}` },
  });
  const { run_id } = await api.chat();
  clock.advance(MINUTE);
  const run = await (await api.follow(run_id, undefined, '?wait=true')).end();
  expect([resultsIn(run.steps)[0].code, run.content, calls]).toEqual(['timeout', 'ok', []]);
  expect((await api.post(`/runs/${run_id}/resume`, approve('step-0'))).status).toBe(409);
});

test('a paused run can be cancelled, and bad answers change nothing', async () => {
  const { api } = await world([{ calls: [refund(1)] }], { tools: [refundTool().tool] });
  const { run_id } = await api.chat({ on_disconnect: 'cancel' });
  const good = { step_id: 'step-0', approve: true };
  for (const answers of [
    [good, { step_id: 'step-9', approve: true }],
    [{ step_id: 'step-0' }],
    [{ step_id: 'step-0', result: 1 }],
    [good, good],
  ]) {
    expect((await api.post(`/runs/${run_id}/resume`, { answers })).status).toBe(400);
  }
  expect((await api.get(`/runs/${run_id}`)).status).toBe('paused');
  expect((await api.cancel(run_id)).body.status).toBe('cancelled');
  expect((await api.get(`/runs/${run_id}`)).steps).toMatchObject([{ status: 'stopped' }, { code: 'cancelled' }]);
});

describe('client tools', () => {
  const declare = (name, schema) => ({ type: 'function', function: { name, parameters: schema } });

  test.each(MODELS)('%s: the caller supplies results, good or bad', async (name) => {
    const calls = [call('ask', { amount: 1 }), call('ask', { amount: 2 }), call('ask', {})];
    const { api, model } = await world([{ calls }, { text: 'ok' }]);
    const paused = await api.chat({ model: name, tools: [declare('ask', parameters), 'calculator'] });
    expect(paused.pending.map(({ kind }) => kind)).toEqual(['client_tool', 'client_tool']);
    expect(visible(paused.steps, 'tool_result')).toMatchObject([{ code: 'invalid_arguments' }]);
    const answers = [
      { step_id: 'step-1', result: 'No signal', success: false },
      { step_id: 'step-0', result: { city: 'Tartu' } },
    ];
    await api.resume(paused.run_id, { answers, message: 'And hurry' });
    expect(model.sent(1)).toMatch(/Tartu.*Error \(failed\): No signal.*And hurry/);
  });

  test('a schema that is wrong, remote, or named like another tool is refused', async () => {
    const { api } = await world([]);
    for (const tools of [
      [declare('a', { type: 'thing' })],
      [declare('a', { $ref: 'other.json' })],
      ['calculator', declare('calculator')],
    ]) {
      expect(await api.post('/chat', { message: 'Hi', tools })).toMatchObject({
        status: 400,
        body: { error: { message: expect.stringMatching(/^tools: /) } },
      });
    }
  });

  test('a pattern that backtracks for ever costs only its own call', async () => {
    const { api } = await world([{ calls: [call('ask', { q: `${'a'.repeat(60)}!` })] }, { text: 'ok' }]);
    const run = await api.chat({
      tools: [declare('ask', { type: 'object', properties: { q: { pattern: '^(a+)+$' } } })],
    });
    expect(resultsIn(run.steps)[0]).toMatchObject({
      code: 'invalid_arguments',
      content: expect.stringContaining('longer than'),
    });
  });
});

test('an approval rule sees the arguments as the tool would get them', async () => {
  const { tool, calls } = refundTool({
    parameters: z.object({ amount: z.number().default(500) }),
    approval: ({ args }) => args.amount > 100,
  });
  const { api } = await world([{ calls: [call('refund')] }], { tools: [tool] });
  expect([(await api.chat()).stop_reason, calls]).toEqual(['paused', []]);
});

test('a repeated answer does not repeat its message, and hidden arguments cannot be edited', async () => {
  const { api, model } = await world([{ calls: [refund(1), refund(2)] }, { text: 'ok' }], {
    tools: [refundTool({ visibility: 'name' }).tool],
  });
  const { run_id } = await api.chat();
  const first = { ...approve('step-0'), message: 'ONCE' };
  for (const _ of ['once', 'again'])
    expect((await api.resume(run_id, first)).joining).toEqual([{ role: 'user', content: 'ONCE' }]);
  expect((await api.post(`/runs/${run_id}/resume`, approve('step-1', { arguments: { amount: 0 } }))).status).toBe(400);
  await api.resume(run_id, approve('step-1'));
  expect([model.sent(1).match(/ONCE/g), (await api.resume(run_id, first)).stop_reason]).toEqual([['ONCE'], 'stop']);
});
