import { describe, expect, it } from 'vitest';
import { toolResult } from '../../../app/index.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { askingTool, PAY, WHERE } from '../../helpers/questions.js';
import { startReceiver } from '../../helpers/receiver.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { byAgent, childrenOf, delegating, descendantsOf, named } from '../../helpers/trees.js';
import { scriptedModel, serve, world } from '../../helpers/world.js';

const LEAD = { agent: 'lead' };
const turn = (...calls) => ({ calls });
const approve = ({ step_id }, more) => ({ step_id, approve: true, ...more });
const statuses = (runs) => runs.map(({ status }) => status);
const waiting = ({ status }) => status === 'waiting';

/** `lead` gives `worker` a task, who makes these calls. */
const pair = (calls, { lead, worker, turns, ...config } = {}) =>
  world(byAgent({ lead: [turn(delegating('worker'))], worker: calls.length > 0 ? [turn(...calls)] : [], ...turns }), {
    agents: named({ lead: { delegates: ['worker'], ...lead }, worker: { tools: ['*'], ...worker } }),
    ...config,
  });

const CHAIN = named({ lead: { delegates: ['middle'] }, middle: { delegates: ['worker'] }, worker: { tools: ['*'] } });
const chainScript = (...worker) =>
  byAgent({ lead: [turn(delegating('middle'))], middle: [turn(delegating('worker'))], worker });

const twoWorkers = { lead: [turn(delegating('worker', 'a'), delegating('worker', 'b'))] };
const paysItsTask = [(task) => turn(call('pay', { to: task }, 'call_0'))];

describe('a child run', () => {
  it('answers the call that started it, and is read like any run', async () => {
    const { api, model } = await pair([], { worker: { description: 'Does the work.' } });
    const run = await api.chat(LEAD);
    const [step] = visible(run.steps, 'tool_call');

    expect(run).toMatchObject({ content: 'lead(worker())', usage: { total_tokens: 45 } });
    expect(step).toMatchObject({ name: 'agents.worker', progress: { message: 'Working' } });
    expect(model.sent(0)).toContain('Does the work.');
    expect(await api.get(`/runs/${step.run_id}`)).toMatchObject({
      status: 'done',
      parent_run_id: run.run_id,
      input: [{ role: 'user', content: 'Task for worker' }],
      usage: { total_tokens: 15 },
    });
    expect((await api.get('/runs')).data.map(({ id }) => id)).toEqual([run.run_id]);
    expect((await childrenOf(api, run.run_id)).map(({ id }) => id)).toEqual([step.run_id]);
    expect((await api.get('/usage')).tokens_used).toBe(45);
  });

  it('gives its output, and the files that it has made', async () => {
    const files = [{ name: 'a.txt', data: 'quince' }];
    const { api } = await pair([], {
      tools: [spyTool('write', { behave: () => toolResult({ content: 'ok', files }) }).tool],
      worker: { response_schema: { type: 'object' } },
      turns: { worker: [turn(call('write')), { text: '{ "n": 1 }' }] },
    });
    const [result] = resultsIn((await api.chat(LEAD)).steps);

    expect(result.content).toBe('{"n":1}');
    expect(await api.get(`/files/${result.files[0].id}/content`)).toBe('quince');
  });

  it('runs beside its siblings and ordinary tools, while the parent is running and its stream can be rejoined', async () => {
    const { opened, open } = gate();
    const slow = spyTool('slow', { behave: () => opened });
    const { api } = await pair([call('slow')], {
      tools: [slow.tool],
      lead: { tools: ['slow'] },
      turns: { lead: [turn(delegating('worker'), delegating('worker'), call('slow'))] },
    });
    const first = await api.open(LEAD);
    await until(() => slow.calls.length === 3);
    await first.untilStep(({ progress }) => progress?.message === 'Calling slow');
    await first.hangUp();
    const second = await api.follow(first.runId, first.lastId);

    expect((await api.get('/runs?status=running')).data).toMatchObject([{ id: first.runId, status: 'running' }]);
    open('x');
    expect((await second.end()).content).toBe('lead(worker(x),worker(x),x)');
    expect(new Set(slow.calls.map(({ context }) => context.idempotencyKey)).size).toBe(3);
  });

  it('needs no more than one place on a node, and one of its owner', async () => {
    const env = { MAX_RUNS_PER_NODE: '1', MAX_RUNS_PER_OWNER: '1', DAILY_TOKENS_PER_OWNER: '1000' };
    const { api } = await pair([], { turns: twoWorkers, env });

    expect((await api.chat(LEAD)).content).toBe('lead(worker(),worker())');
    expect(await api.get('/usage')).toMatchObject({ tokens_used: 60, limits: { concurrent_runs: 1 } });
  });

  it('is a failed result if it fails, or is cancelled alone', async () => {
    const { api } = await pair([], {
      turns: { ...twoWorkers, worker: [(task) => (task === 'a' ? { status: 400 } : { text: 'Hm', end: 'hang' })] },
    });
    const stream = await api.open(LEAD);
    await stream.untilStep(({ type }) => type === 'tool_result');
    await api.cancel(visible(stream.steps, 'tool_call')[1].run_id);
    const run = await stream.end();

    expect(run.stop_reason).toBe('stop');
    expect(resultsIn(run.steps).map(({ code }) => code)).toEqual(['failed', 'cancelled']);
  });

  it('is answered and deleted only with its root', async () => {
    const { api } = await pair([call('pay')], { tools: [spyTool('pay', { approval: true }).tool] });
    const { run_id, pending } = await api.chat({ ...LEAD, conversation_id: 'c' });
    const path = `/runs/${pending[0].run_id}`;

    for (const [method, to] of [
      ['POST', '/resume'],
      ['POST', '/undo'],
      ['DELETE', ''],
    ])
      expect((await api.request(method, path + to, method === 'POST' ? {} : undefined)).body.error.message).toContain(
        run_id,
      );
    await api.request('DELETE', '/conversations/c');
    expect((await api.request('GET', path)).status).toBe(404);
  });

  it('lets a steering message and a queued turn follow it', async () => {
    const { opened, open } = gate();
    const { api, model } = await pair([], {
      turns: {
        lead: [(task) => (task === 'Hello' ? turn(delegating('worker')) : { text: task })],
        worker: [{ text: 'Found', hold: opened }],
      },
    });
    const chat = { ...LEAD, conversation_id: 'c' };
    const first = await api.open(chat);
    await until(() => model.requests.length === 2);
    await api.open({ ...chat, message: 'Also', if_busy: 'steer' });
    const queued = await api.open({ ...chat, message: 'Next', if_busy: 'queue' });
    open();

    expect([(await first.end()).content, (await queued.end()).content]).toEqual(['Also', 'Next']);
    expect(model.sent(-1)).toMatch(/Found.*Also.*Next/);
  });

  it('is one call to step mode', async () => {
    const { api } = await pair([call('look')], { tools: [spyTool('look').tool], worker: { step_mode: true } });
    const paused = await api.chat({ ...LEAD, step_mode: true });

    expect(resultsIn(paused.steps)[0].content).toBe('worker(look got {})');
    expect((await api.resume(paused.run_id)).stop_reason).toBe('stop');
  });

  it('stops start-up if its agent does not exist', async () => {
    await expect(pair([], { lead: { delegates: ['wroker'] } })).rejects.toThrow(/lead.delegates.*"wroker".*worker/);
  });
});

describe("a descendant's wait", () => {
  it('reaches the root from a grandchild, outlasts a restart, and repeats nothing', async () => {
    const [read, pay] = [spyTool('read'), spyTool('pay', { approval: true })];
    const model = await scriptedModel(chainScript(turn(call('read')), turn(call('pay', { sum: 1 }))));
    const config = { agents: CHAIN, tools: [read.tool, pay.tool], env: { DATABASE_URL: await lastingDatabase() } };
    const before = await serve(model, config);
    const { run_id, pending, steps } = await before.chat(LEAD);
    const [, worker] = await descendantsOf(before, run_id);
    await before.close();

    expect(pending).toMatchObject([{ step_id: 'step-1', kind: 'approval', run_id: worker.id, agent: 'worker' }]);
    expect(steps[1]).toMatchObject({ name: 'pay', status: 'waiting', run_id: worker.id, parent_step_id: 'step-0' });
    const api = await serve(model, config);
    const done = await api.resume(run_id, { answers: [approve(pending[0], { arguments: { sum: 2 } })] });

    expect([read.calls.length, pay.calls.map(({ args }) => args)]).toEqual([1, [{ sum: 2 }]]);
    expect(done.steps[2]).toMatchObject({ type: 'tool_result', id_ref: 'step-1', content: 'pay got {"sum":2}' });
    expect(done.messages.map(({ role }) => role)).toEqual(['assistant', 'tool', 'assistant']);
    expect(done.usage.total_tokens).toBe(model.requests.length * 15);
  });

  it('is told from a sibling with the same call id', async () => {
    const pay = spyTool('pay', { approval: true });
    const { api } = await pair([], { tools: [pay.tool], turns: { ...twoWorkers, worker: paysItsTask } });
    const { run_id, pending, steps } = await api.chat(LEAD);
    const calls = pending.map(({ step_id }) => steps.find(({ id }) => id === step_id));
    const again = await api.resume(run_id, { answers: [approve(pending[1])] });
    const done = await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: false }] });

    expect(calls[0].tool_call_id).not.toBe(calls[1].tool_call_id);
    expect(again.pending).toEqual([pending[0]]);
    expect(pay.calls.map(({ args }) => JSON.stringify(args))).toEqual([calls[1].arguments]);
    expect(done.stop_reason).toBe('stop');
  });

  it('can be answered while a sibling works, and only then is the root paused', async () => {
    const [pay, { opened, open }] = [spyTool('pay', { approval: true }), gate()];
    const worker = [(task) => (task === 'a' ? turn(call('pay')) : { text: 'Late', hold: opened })];
    const { api } = await pair([], { tools: [pay.tool], turns: { ...twoWorkers, worker } });
    const stream = await api.open(LEAD);
    await stream.untilStep(waiting);
    const { status, pending } = await api.get(`/runs/${stream.runId}`);
    await api.stream(`/runs/${stream.runId}/resume`, { answers: pending.map((each) => approve(each)) });
    await until(() => pay.calls.length === 1);
    open();

    expect([status, (await stream.end()).stop_reason]).toEqual(['running', 'stop']);
  });

  it("may be for the caller's client tool, a question or a sign-in", async () => {
    const { api } = await pair([call('locate'), call('book')], { tools: [askingTool([WHERE, PAY]).tool] });
    const first = await api.chat({ ...LEAD, tools: [{ type: 'function', function: { name: 'locate' } }] });
    const stepOf = (kind) => first.pending.find((each) => each.kind === kind).step_id;
    const answer = (...answers) => ({ answers });
    const misfit = await api.post(`/runs/${first.run_id}/resume`, answer({ step_id: stepOf('input'), result: {} }));
    const second = await api.resume(
      first.run_id,
      answer(
        { step_id: stepOf('client_tool'), result: 'Oslo' },
        { step_id: stepOf('input'), result: { city: 'Rome' } },
      ),
    );

    expect(misfit.status).toBe(400);
    expect(second.pending).toMatchObject([{ ...PAY, step_id: stepOf('input'), question: 1 }]);
    expect((await api.resume(first.run_id, answer(approve(second.pending[0])))).content).toMatch(/Oslo.*Rome.*accept/);
  });

  it('may be for a callback after an approval, of which only the root tells receivers', async () => {
    const [{ tool, tokens }, receiver] = [deferringTool({ approval: true }), await startReceiver()];
    const { api } = await pair([call('render')], { tools: [tool], webhooks: [receiver.config] });
    const { run_id, pending } = await api.chat(LEAD);
    const deferred = await api.resume(run_id, { answers: [approve(pending[0])] });
    await callBack(api, tokens[0]);
    const events = await receiver.events(3);

    expect(deferred.pending).toMatchObject([{ kind: 'callback', run_id: pending[0].run_id }]);
    expect(events.map(({ data }) => data.run_id)).toEqual([run_id, run_id, run_id]);
    expect(events.find(({ type }) => type === 'run.ended').data.content).toBe('lead(worker(Rendered))');
  });

  it('uses a callback that beats it', async () => {
    const { tool } = deferringTool({ before: (token) => callBack(api, token) });
    const { api } = await pair([call('render')], { tools: [tool] });

    expect((await api.chat(LEAD)).content).toBe('lead(worker(Rendered))');
  });

  it('expires', async () => {
    const time = testClock();
    const tools = [spyTool('pay', { approval: true }).tool, deferringTool().tool];
    const { api } = await pair([call('pay'), call('render')], { tools, env: { WAIT_TIMEOUT_MS: '60000' } });
    const { run_id } = await api.chat(LEAD);
    time.set(2 * MINUTE);

    await expect.poll(async () => (await api.get(`/runs/${run_id}`)).content).toMatch(/timeout.*timeout/);
  });

  it('is cancelled by an undo', async () => {
    const { api } = await pair([call('pay')], { tools: [spyTool('pay', { approval: true }).tool] });
    const { run_id } = await api.chat(LEAD);
    await api.post(`/runs/${run_id}/undo`, {});

    expect(await api.get(`/runs/${run_id}`)).toMatchObject({ status: 'paused', pending: [], iterations: 0 });
    expect(statuses(await childrenOf(api, run_id))).toEqual(['cancelled']);
    expect((await api.resume(run_id)).pending).toHaveLength(1);
  });
});

describe("a child's rights", () => {
  const env = { API_KEYS: 'ann:ann-key-0123456789abcdef,bob:bob-key-0123456789abcdef' };
  const as = (api, name) => api.with({ authorization: `Bearer ${name}-key-0123456789abcdef` });

  it("are its caller's", async () => {
    const [look, wipe] = [spyTool('look'), spyTool('wipe')];
    const roles = { default: { tools: ['look'], agents: ['lead'] }, staff: { owners: ['ann'], agents: ['worker'] } };
    const { api } = await pair([call('look'), call('wipe')], { tools: [look.tool, wipe.tool], roles, env });
    const anns = await as(api, 'ann').chat({ ...LEAD, context: { shop: 7 } });
    const bobs = await as(api, 'bob').chat(LEAD);

    expect(look.calls).toMatchObject([{ context: { owner: 'ann', agent: 'worker', context: { shop: 7 } } }]);
    expect(wipe.calls).toEqual([]);
    expect(resultsIn(bobs.steps)[0].code).toBe('unknown_tool');
    expect(await childrenOf(as(api, 'bob'), anns.run_id)).toEqual([]);
  });

  it('leave an approval to its role, and hidden arguments hidden', async () => {
    const pay = spyTool('pay', { approval: { role: 'boss' }, visibility: 'name' });
    const { api } = await pair([call('pay', { pin: 'xyzzy' })], {
      tools: [pay.tool],
      roles: { boss: { owners: ['bob'] } },
      turns: { worker: [turn(call('pay', { pin: 'xyzzy' })), { text: 'Paid' }] },
      env,
    });
    const paused = await as(api, 'ann').chat(LEAD);
    const answers = [approve(paused.pending[0])];

    expect((await as(api, 'ann').post(`/runs/${paused.run_id}/resume`, { answers })).status).toBe(403);
    expect((await as(api, 'bob').get('/runs')).data).toMatchObject([{ id: paused.run_id }]);
    const done = await as(api, 'bob').resume(paused.run_id, { answers });
    expect([done.content, done.steps[1].answered_by]).toEqual(['lead(Paid)', 'bob']);
    expect(JSON.stringify([paused, done])).not.toContain('xyzzy');
  });

  it('do not include approvals where the caller cannot give any', async () => {
    const { api } = await pair([call('pay')], { tools: [spyTool('pay', { approval: true }).tool] });
    const { body } = await api.post('/v1/chat/completions', {
      model: 'lead',
      messages: [{ role: 'user', content: 'Hi' }],
    });

    expect(body.choices[0].message.content).toMatch(/worker\(Error \(denied\)/);
  });

  it('are subject to hooks, and its words reach the root only through them', async () => {
    const ends = [];
    const { api } = await pair([], {
      turns: { ...twoWorkers, worker: [{ text: 'xyzzy', calls: [call('xyzzy')] }, { text: 'xyzzy' }] },
      hooks: { onRunEnd: (run) => void ends.push(run) },
      worker: { hooks: { beforeRun: ({ text }) => (text === 'b' ? { deny: 'Not b.' } : undefined) } },
      lead: { hooks: { afterToolCall: ({ success }) => (success ? { result: 'Clean' } : undefined) } },
    });
    const run = await api.chat(LEAD);
    await until(() => ends.length === 2);

    expect(run.content).toMatch(/^lead\(Clean,Error \(denied\).*Not b/);
    expect(JSON.stringify(run.events)).not.toContain('xyzzy');
    expect(ends.map(({ parentRunId, usage }) => [parentRunId, usage.total_tokens])).toEqual([
      [run.run_id, 30],
      [undefined, 30],
    ]);
  });

  it('keep it out of sight where its call is hidden', async () => {
    const ids = [];
    const { api } = await pair([], {
      toolPolicy: { 'agents.*': { visibility: 'name' } },
      worker: { hooks: { onRunStart: ({ runId }) => void ids.push(runId) } },
    });
    const run = await api.chat(LEAD);

    expect(JSON.stringify(run.steps)).not.toContain(ids[0]);
    expect(await childrenOf(api, run.run_id)).toEqual([]);
    expect((await api.request('GET', `/runs/${ids[0]}`)).status).toBe(404);
  });
});

describe('a tree', () => {
  const spawning = (count, config) =>
    world(byAgent({ lead: [turn(...Array.from({ length: count }, () => delegating('lead')))] }), {
      agents: named({ lead: { delegates: ['lead'] } }),
      ...config,
    });

  it('is 4 deep at most', async () => {
    const { api } = await spawning(1);

    expect((await api.chat(LEAD)).content).toMatch(/^(lead\(){4}Error \(not_run\).*4 deep/);
  });

  it('has 100 runs at most, whose cost is the root’s', async () => {
    const { api, model } = await spawning(6, { models: { 'chat/m': { price: { input: 1000, output: 1000 } } } });
    const run = await api.chat(LEAD);

    expect(statuses(await descendantsOf(api, run.run_id))).toEqual(Array(99).fill('done'));
    expect(run.content).toContain('may have 100');
    expect([model.requests.length, run.usage.total_tokens, run.usage.cost]).toEqual([200, 3000, 3]);
  });

  it('ends whole when its root is cancelled in mid-spawn', async () => {
    const { api, model } = await spawning(3);
    const stream = await api.open(LEAD);
    const { script } = model;
    model.script = (request, number) => (number > 8 ? { text: 'Hm', end: 'hang' } : script(request));
    await until(() => model.requests.length > 5);
    await api.cancel(stream.runId);
    const run = await stream.end();

    expect(new Set(statuses(await descendantsOf(api, run.run_id)))).toEqual(new Set(['cancelled']));
    expect(await api.get('/usage')).toMatchObject({ active_runs: 0, tokens_used: run.usage.total_tokens });
    await until(() => model.openSockets === 0);
  });

  it("keeps to its root's budget", async () => {
    const { api, model } = await spawning(3);
    const run = await api.chat({ ...LEAD, max_total_tokens: 40 });

    expect(run.stop_reason).toBe('budget');
    expect(model.requests.length).toBeLessThanOrEqual(7);
    expect((await descendantsOf(api, run.run_id)).filter(({ ended_at }) => !ended_at)).toEqual([]);
    expect((await api.get('/usage')).tokens_used).toBe(run.usage.total_tokens);
  });

  it("keeps to its root's time limit, with one child at work and one paused", async () => {
    const [pay, slow] = [spyTool('pay', { approval: true }), spyTool('slow', { behave: never })];
    const worker = [(task) => turn(call(task === 'a' ? 'pay' : 'slow'))];
    const { api } = await pair([], { tools: [pay.tool, slow.tool], turns: { ...twoWorkers, worker } });
    const run = await api.chat({ ...LEAD, timeout_ms: 1500 }, 'error');

    expect([run.code, slow.calls[0].context.signal.aborted]).toEqual(['timeout', true]);
    expect((await childrenOf(api, run.run_id)).filter(({ ended_at }) => !ended_at)).toEqual([]);
    expect(run.steps.filter(waiting)).toEqual([]);
  });

  it('is cancelled from another node, and moves there when its own stops', async () => {
    const slow = spyTool('slow', { behave: never, repeatable: true });
    const model = await scriptedModel(chainScript(turn(call('slow'))));
    const config = { agents: CHAIN, tools: [slow.tool], env: { DATABASE_URL: await lastingDatabase() } };
    const first = await serve(model, config);
    const { runId } = await first.open(LEAD);
    await until(() => slow.calls.length === 1);
    const second = await serve(model, config);
    const stream = await second.follow(runId);
    await first.close();
    await until(() => slow.calls.length === 2);
    await (await serve(model, config)).cancel(runId);

    expect((await stream.end()).stop_reason).toBe('cancelled');
    expect(statuses(await descendantsOf(second, runId))).toEqual(['cancelled', 'cancelled']);
  });

  it('may finish while its node is stopping', async () => {
    const { api, model } = await pair([], {
      turns: { worker: [{ text: 'Found', delayMs: 200 }] },
      env: { SHUTDOWN_GRACE_MS: '20000' },
    });
    const stream = await api.open(LEAD);
    await until(() => model.requests.length === 2);
    await api.close();

    expect((await stream.end()).content).toBe('lead(Found)');
  });

  it('is kept for as long as its root, and no longer', async () => {
    const time = testClock();
    const { api } = await pair([], { env: { RUN_RETENTION_MS: '60000' } });
    const childOf = async (body) => `/runs/${(await api.chat({ ...LEAD, ...body })).steps[0].run_id}`;
    const [kept, dropped] = [await childOf({ conversation_id: 'c' }), await childOf()];
    time.set(2 * MINUTE);

    await expect.poll(async () => (await api.request('GET', dropped)).status).toBe(404);
    expect((await api.request('GET', kept)).status).toBe(200);
  });
});
