import { expect, onTestFinished, test } from 'vitest';
import { createServer } from '../../../app/index.ts';
import { createClient } from '../../../client/index.ts';
import { adminRunSchema } from '../../../src/protocol/admin.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { png } from '../../helpers/documents.js';
import { asking, picture } from '../../helpers/files.js';
import { watchedWorld } from '../../helpers/guards.js';
import { hostedTools, SEARCHES } from '../../helpers/hosted-turns.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { until } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { BASE_ENV, scriptedModel, serve, world } from '../../helpers/world.js';

const OK = { text: 'ok' };
const roles = { ops: { owners: ['sue'], admin: true } };

/** It also holds the run to its schema, and each span to its order. */
async function read(api, id) {
  const run = adminRunSchema.strict().parse(await api.get(`/admin/runs/${id}`));
  for (const span of run.timeline) {
    const times = [run.created_at, span.started_at, span.first_token_at, span.ended_at].filter(Boolean);
    expect(times).toEqual(times.toSorted());
    if (run.ended_at) expect(span.ended_at).toBeDefined();
  }
  return run;
}

const outline = ({ timeline }) =>
  timeline.map((span) => [span.type, span.status ?? span.kind ?? span.name].join(' ').trim());

test('an admin sees hidden tools, and each look is logged', async () => {
  const { api, logged } = await watchedWorld([{ calls: [call('margin', { sku: 'A1' })] }, OK], {
    env: KEYS,
    roles,
    tools: [spyTool('margin', { visibility: 'name' }).tool],
  });
  const [ann, sue] = [as(api, 'ann'), as(api, 'sue')];
  const { run_id } = await ann.chat();
  const run = await read(sue, run_id);
  expect(run.steps.slice(0, 2)).toMatchObject([
    { arguments: '{"sku":"A1"}', hidden: true },
    { content: 'margin got {"sku":"A1"}', hidden: true },
  ]);
  expect(run.messages[1].content).toBe('margin got {"sku":"A1"}');
  expect((await sue.get(`/admin/runs/${run_id}/model-calls/0`)).steps).toEqual([run.steps[0]]);
  expect(JSON.stringify(await ann.get(`/runs/${run_id}`))).not.toContain('A1');
  expect((await sue.request('GET', `/runs/${run_id}`)).status).toBe(404);

  await read(sue, (await sue.chat()).run_id);
  expect(logged('admin access')).toMatchObject([
    { admin: 'sue', owner: 'ann', run_id, action: 'read_run' },
    { admin: 'sue', owner: 'ann', run_id, action: 'read_model_call', model_call: 0 },
  ]);
});

test("a listed run is logged where the list has some of its owner's text", async () => {
  const quoting = { status: 400, body: { error: { message: 'Cannot take "my secret"' } } };
  const { api, logged } = await watchedWorld([OK, OK, OK, quoting], { env: KEYS, roles });
  const ann = as(api, 'ann');
  const [, rated, marked] = [await ann.chat(), await ann.chat(), await ann.chat({ metadata: { note: 'Mine' } })];
  const failed = await ann.chat({}, 'error');
  await ann.request('PUT', `/runs/${rated.run_id}/feedback`, { score: 1, comment: 'Good' });
  await ann.request('PUT', `/runs/${marked.run_id}/feedback`, { score: 1, comment: '' });
  expect((await as(api, 'sue').get('/admin/runs')).data[0].error.message).toContain('my secret');
  expect(logged('admin access')).toMatchObject(
    [failed, marked, rated].map(({ run_id }) => ({ action: 'list_run', admin: 'sue', owner: 'ann', run_id })),
  );
});

test('the timeline has retries, a fallback, waits and tools, each with its steps', async () => {
  const busy = { status: 503, headers: { 'retry-after-ms': '1' } };
  const calls = [call('pay'), call('render'), call('nothing')];
  const { tool, tokens } = deferringTool();
  const { api } = await world([busy, busy, { text: 'Paying', calls }, OK], {
    env: { PROVIDER_RETRIES: '1' },
    tools: [spyTool('pay', { approval: true }).tool, tool],
  });
  const { run_id, pending } = await api.chat({ fallback_models: ['chat/other'] });
  const open = (await read(api, run_id)).timeline.filter(({ ended_at }) => !ended_at);
  expect(open.map(({ kind }) => kind).sort()).toEqual(['approval', 'callback']);
  await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  await callBack(api, tokens[0]);
  await (await api.follow(run_id)).end();

  const run = await read(api, run_id);
  const spans = outline(run);
  expect(spans.slice(0, 5)).toEqual(['model_call failed', 'retry', 'model_call failed', 'fallback', 'model_call done']);
  expect(spans.slice(5, -2).sort()).toEqual([
    'tool_call nothing',
    'tool_call render',
    'wait approval',
    'wait callback',
  ]);
  expect(spans.slice(-2)).toEqual(['tool_call pay', 'model_call done']);
  const stepOf = (id) => run.steps.find((step) => step.id === id);
  const spanOf = (name) => run.timeline[spans.indexOf(name)];
  expect(spanOf('model_call failed')).toMatchObject({ n: 0, error: 'provider_unavailable', step_ids: [] });
  const answer = spanOf('model_call done');
  expect(answer).toMatchObject({
    n: 2,
    model: 'chat/other',
    usage: { total_tokens: 15 },
    first_token_at: expect.any(String),
  });
  expect(answer.step_ids.map((id) => stepOf(id).name ?? stepOf(id).content)).toEqual([
    'Paying',
    'pay',
    'render',
    'nothing',
  ]);
  expect(spanOf('wait approval')).toMatchObject({ name: 'pay', reply: 'approved', answered_by: 'local' });
  expect(spanOf('wait approval').ended_at <= spanOf('tool_call pay').started_at).toBe(true);
  expect(stepOf(spanOf('tool_call render').result_step_id).content).toBe('Rendered');
  expect(spanOf('tool_call nothing').success).toBe(false);
});

test('the timeline has a handoff and a hidden child, which an admin can open', async () => {
  const script = byAgent({
    desk: [{ calls: [call('handoff__billing')] }],
    billing: [undefined, { calls: [delegating('clerk')] }],
    clerk: [{ calls: [call('pay', { sum: 5 })] }],
  });
  const { api } = await world(script, {
    agents: named({ desk: { handoffs: ['billing'] }, billing: { delegates: ['clerk'] }, clerk: { tools: ['pay'] } }),
    tools: [spyTool('pay', { approval: true }).tool],
    toolPolicy: { 'agents.clerk': { visibility: 'name' } },
  });
  const { run_id, pending } = await api.chat({ agent: 'desk' });
  await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  const run = await read(api, run_id);
  expect(outline(run)).toEqual([
    ...['model_call done', 'tool_call handoff.billing', 'handoff'],
    ...['model_call done', 'child agents.clerk', 'wait approval', 'model_call done'],
  ]);
  const { run_id: childId } = run.timeline[4];
  expect(run.timeline[5].run_id).toBe(childId);
  expect((await api.request('GET', `/runs/${childId}`)).status).toBe(404);
  expect(outline(await read(api, childId))).toEqual([
    'model_call done',
    'wait approval',
    'tool_call pay',
    'model_call done',
  ]);
});

test('the timeline has a compaction, a withheld answer, a step and a hosted tool', async () => {
  const { api } = await world(
    [{ text: 'Summary' }, { text: 'Rude' }, { calls: [call('current_time')] }, OK, SEARCHES.responses],
    {
      hostedTools,
      agents: {
        kind: { hooks: { afterModelCall: ({ text }) => (text === 'Rude' ? { retry: 'Again' } : undefined) } },
        plain: {},
      },
    },
  );
  const messages = ['word '.repeat(1500), 'Yes', 'And?'].map((content, at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content,
  }));
  const { run_id } = await api.chat({
    agent: 'kind',
    messages,
    compact_at_tokens: 1000,
    step_mode: true,
    tools: ['current_time'],
  });
  await api.resume(run_id);
  const run = await read(api, run_id);
  expect(outline(run)).toEqual([
    ...['model_call done', 'compaction', 'model_call withheld', 'retry', 'model_call done'],
    ...['tool_call current_time', 'wait step', 'model_call done'],
  ]);
  expect([run.timeline[0].purpose, run.timeline[2].step_ids, run.timeline[4].step_ids.length]).toEqual([
    'summary',
    [],
    1,
  ]);

  const hosted = await api.chat({ model: 'responses/m', tools: ['web'] });
  expect((await read(api, hosted.run_id)).timeline[1]).toMatchObject({ name: 'web', hosted: true, success: true });
});

test('a call that was cut off by a restart is lost, and keeps its number', async () => {
  const [model, DATABASE_URL] = [await scriptedModel([{ text: 'Half', end: 'hang' }, OK]), await lastingDatabase()];
  const first = await serve(model, { env: { DATABASE_URL } });
  const { run_id } = (await first.post('/chat', { message: 'Hi', background: true })).body;
  await expect.poll(async () => (await read(first, run_id)).steps, { timeout: 20_000 }).toHaveLength(1);
  await first.close();
  const second = await serve(model, { env: { DATABASE_URL } });
  await (await second.follow(run_id)).end();
  expect(outline(await read(second, run_id))).toEqual(['model_call lost', 'recovery', 'model_call done']);
  const calls = await Promise.all([0, 1].map((n) => second.get(`/admin/runs/${run_id}/model-calls/${n}`)));
  expect(calls).toMatchObject([
    { lacks: [expect.stringContaining('process died')] },
    { lacks: [], steps: [{ content: 'ok' }] },
  ]);
});

test("an admin stops another owner's run, and one in a queue", async () => {
  const { api, model, logged } = await watchedWorld([{ text: 'Half', end: 'hang' }], { env: KEYS, roles });
  const [ann, sue] = [as(api, 'ann'), as(api, 'sue')];
  const stream = await ann.open({ conversation_id: 'c' });
  await until(() => model.requests.length > 0);
  await ann.post('/chat', { conversation_id: 'c', message: 'Next', if_busy: 'queue', background: true });
  const [queued, running] = (await ann.get('/runs')).data;
  expect([outline(await read(sue, queued.id)), outline(await read(sue, running.id))]).toEqual([
    ['wait queue'],
    ['model_call running'],
  ]);
  for (const { id } of [queued, running]) expect((await sue.post(`/admin/runs/${id}/cancel`)).body.run_id).toBe(id);
  expect((await stream.end()).stop_reason).toBe('cancelled');
  expect(outline(await read(sue, running.id))).toEqual(['model_call stopped']);
  expect(logged('admin access').filter(({ action }) => action === 'cancel_run')).toHaveLength(2);
  expect((await sue.post('/admin/runs/none/cancel')).status).toBe(404);
});

test('the client and the engine give the same, and the engine refuses who is no admin', async () => {
  const { providers } = await scriptedModel();
  const env = { ...BASE_ENV, DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' };
  const server = await createServer({ env, providers });
  onTestFinished(() => server.close());
  const [{ engine }, { admin }] = [server, createClient({ baseUrl: await server.listen() })];
  const { run_id: id } = await (await engine.chat({ messages: asking(picture(png(1))) }, { owner: 'ann' })).result();
  for (const use of [
    (way) => way.runs.get(id),
    (way) => way.runs.get(id, { files: 'ids' }),
    (way) => way.runs.modelCall(id, 0),
    (way) => way.runs.modelCall(id, 0, { files: 'omit' }),
    (way) => way.runs.cancel(id),
    (way) => way.approvals({ limit: 1 }),
    (way) => way.health(),
    (way) => way.webhooks({ status: 'given_up' }),
  ])
    expect(await use(engine.admin)).toEqual(await use(admin));
  await expect(engine.admin.runs.get(id, {}, { owner: 'ann' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(engine.admin.runs.get(id, { owner: 'ann' })).rejects.toMatchObject({ code: 'unknown_field' });
});
