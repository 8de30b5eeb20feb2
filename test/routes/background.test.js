import { expect, test } from 'vitest';
import { scriptedModel, testEngine } from '../../app/testing.ts';
import { createClient } from '../../client/index.ts';
import { until } from '../helpers/stream.js';
import { call, gate, never, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const JOB = { message: 'Work', background: true };
const script = ({ body }) => (body.messages.at(-1).role === 'tool' ? { text: 'Done.' } : { calls: [call('work')] });
const untilStatus = (api, id, status) =>
  until(() => api.get(`/runs/${id}`).then((run) => run.status === status && run));
const approvalOf = ({ pending }) => ({ answers: [{ step_id: pending[0].step_id, approve: true }], background: true });

async function busyWorld(fields) {
  const mayEnd = gate();
  const { tool, calls } = spyTool('work', { behave: () => mayEnd.opened, ...fields });
  return { ...(await world(script, { tools: [tool] })), calls, finish: mayEnd.open };
}

test('a background run is a 202 while it still works, and ends with no reader', async () => {
  const { api, finish } = await busyWorld();
  const { status, headers, body } = await api.post('/chat', JOB);
  expect([status, body]).toEqual([202, { run_id: headers.get('x-run-id'), status: 'running' }]);
  finish();
  expect((await untilStatus(api, body.run_id, 'done')).content).toBe('Done.');
  await until(async () => /stepstream_held_bytes 0\n/.test(await api.get('/metrics')));
});

test('a repeat under an idempotency key starts nothing, and tells how the run stands', async () => {
  const { api, calls, finish } = await busyWorld();
  const cron = api.with({ 'idempotency-key': 'report-monday' });
  const [first, second] = await Promise.all([cron.post('/chat', JOB), cron.post('/chat', JOB)]);
  const { run_id } = first.body;
  expect(second).toMatchObject({ status: 202, body: { run_id } });
  finish();
  await untilStatus(api, run_id, 'done');
  expect(await cron.post('/chat', JOB)).toMatchObject({ status: 202, body: { run_id, status: 'done' } });
  expect((await cron.post('/chat', { ...JOB, message: 'Other' })).body.error.code).toBe('idempotency_mismatch');
  expect(calls).toHaveLength(1);
});

test('in a busy conversation it is queued, steers or is refused, like any other', async () => {
  const { api, finish } = await busyWorld();
  const post = (if_busy) => api.post('/chat', { ...JOB, conversation_id: 'c', if_busy });
  const first = (await post()).body;
  expect((await post('reject')).status).toBe(409);
  expect((await post('steer')).body).toEqual(first);
  const queued = (await post('queue')).body;
  expect(queued.status).toBe('queued');
  finish();
  await untilStatus(api, queued.run_id, 'done');
});

test('resume takes it too, once for a key', async () => {
  const { api, calls, finish } = await busyWorld({ approval: true });
  const { run_id } = (await api.post('/chat', JOB)).body;
  const approval = approvalOf(await untilStatus(api, run_id, 'paused'));
  const resume = () => api.with({ 'idempotency-key': 'k' }).post(`/runs/${run_id}/resume`, approval);
  for (const _ of [1, 2]) expect(await resume()).toMatchObject({ status: 202, body: { run_id, status: 'running' } });
  finish();
  await untilStatus(api, run_id, 'done');
  expect(calls).toHaveLength(1);
});

test('a field that asks for a stream is refused by name, and changes nothing', async () => {
  const { api } = await busyWorld({ approval: true });
  const paused = await api.chat({ background: false });
  for (const clash of [{ stream: true }, { stream_mode: 'snapshot' }, { on_disconnect: 'cancel' }])
    for (const [path, body] of [
      ['/chat', JOB],
      [`/runs/${paused.run_id}/resume`, approvalOf(paused)],
    ])
      expect(await api.post(path, { ...body, ...clash })).toMatchObject({
        status: 400,
        body: { error: { details: { field: Object.keys(clash)[0] } } },
      });
  expect((await api.get('/runs')).data).toMatchObject([{ status: 'paused' }]);
  expect((await api.post('/chat', { ...JOB, stream: false, on_disconnect: 'continue' })).status).toBe(202);
});

test('the client starts one run, though the first response is lost', async () => {
  const { api, finish } = await busyWorld({ approval: true });
  let sent = 0;
  const lossy = (...args) => fetch(...args).then((response) => (sent++ === 0 ? Promise.reject(new Error()) : response));
  const client = createClient({ baseUrl: api.url, fetch: lossy });
  const { run_id } = await client.chat(JOB);
  const run = client.follow(run_id);
  expect(await run.resume(approvalOf(await run.result()))).toEqual({ run_id, status: 'running' });
  finish();
  await untilStatus(api, run_id, 'done');
  expect((await client.runs.list()).data).toHaveLength(1);
  expect(() => client.chat(JOB, { tools: {} })).toThrow('not both');
});

test('the engine gives the id and the status, and its signal still cancels', async () => {
  const { tool, calls } = spyTool('work', { approval: true, behave: never });
  const engine = await testEngine({ model: scriptedModel([{ calls: [{ name: 'work' }] }]), tools: [tool] });
  const resultOf = async (id) => (await engine.follow(id)).result();
  const { run_id, status } = await engine.chat(JOB);
  expect(status).toBe('running');
  const controller = new AbortController();
  const resumed = await engine.resume(run_id, approvalOf(await resultOf(run_id)), { signal: controller.signal });
  expect(resumed).toEqual({ run_id, status: 'running' });
  await until(() => calls.length > 0);
  controller.abort();
  expect((await resultOf(run_id)).stop_reason).toBe('cancelled');
  await expect(engine.chat({ ...JOB, stream: true })).rejects.toMatchObject({ code: 'invalid_request' });
  await engine.close();
});
