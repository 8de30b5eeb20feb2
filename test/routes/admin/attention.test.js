import { expect, test } from 'vitest';
import { as, KEYS } from '../../helpers/credentials.js';
import { openStore } from '../../helpers/files.js';
import { watchedWorld } from '../../helpers/guards.js';
import { node, ownServer } from '../../helpers/mcp/index.js';
import { SECRET, startReceiver } from '../../helpers/receiver.js';
import { call, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { serve, world } from '../../helpers/world.js';

const roles = { ops: { owners: ['sue'], admin: true } };
const tools = [
  spyTool('pay', { approval: true }).tool,
  spyTool('refund', { approval: { role: 'ops' }, visibility: 'name' }).tool,
];

test("lists every owner's approvals, and says which this admin may answer", async () => {
  const asking = { calls: [call('pay', { sum: 1 }), call('refund', { sum: 2 })] };
  const { api } = await world([asking, asking, { calls: [call('current_time')] }], { env: KEYS, roles, tools });
  const sue = as(api, 'sue');
  const [anns, sues] = [await as(api, 'ann').chat({ conversation_id: 'c' }), await sue.chat()];
  await as(api, 'bob').chat({ step_mode: true });

  const first = await sue.get('/admin/approvals?limit=1');
  const second = await sue.get(`/admin/approvals?limit=1&cursor=${first.next_cursor}`);
  expect([...first.data, ...second.data]).toMatchObject([
    { run_id: sues.run_id, name: 'pay', may_answer: true },
    { run_id: sues.run_id, name: 'refund', may_answer: true },
    { run_id: anns.run_id, owner: 'ann', conversation_id: 'c', name: 'pay', may_answer: false },
    { run_id: anns.run_id, name: 'refund', arguments: '{"sum":2}', role: 'ops', may_answer: true },
  ]);
  expect(second.next_cursor).toBeNull();

  const answer = async ({ run_id, step_id }) =>
    (await sue.post(`/runs/${run_id}/resume`, { answers: [{ step_id, approve: true }], stream: false })).status;
  expect([await answer(second.data[0]), await answer(second.data[1])]).toEqual([403, 200]);
  expect((await sue.get('/admin/approvals')).data.map(({ name }) => name)).toEqual(['pay', 'refund', 'pay']);
});

test('names a run that it cannot load, and lists the others', async () => {
  const { env, database } = await openStore();
  const { api, model } = await world([{ calls: [call('pay')] }], { env, tools });
  const [usual, later] = [await api.chat(), await api.chat()];
  await api.close();
  const start = `UPDATE log SET entries = replace(entries, '"format":', '"format":99') WHERE run_id = ? AND position = 0`;
  await database.run(start, later.run_id);
  expect(await (await serve(model, { env, tools })).get('/admin/approvals')).toMatchObject({
    data: [{ run_id: usual.run_id }],
    unreadable: [{ id: later.run_id }],
  });
});

test("lists a child's approval once, at its root", async () => {
  const script = byAgent({ lead: [{ calls: [delegating('clerk')] }], clerk: [{ calls: [call('pay')] }] });
  const agents = named({ lead: { delegates: ['clerk'] }, clerk: { tools: ['pay'] } });
  const { api } = await world(script, { tools, agents });
  const { run_id } = await api.chat({ agent: 'lead' });
  expect((await api.get('/admin/approvals')).data).toMatchObject([{ run_id, agent: 'clerk', name: 'pay' }]);
});

test("logs a read of another owner's approvals, whatever the log's level", async () => {
  const { api, logged } = await watchedWorld([{ calls: [call('pay')] }], {
    env: { ...KEYS, LOG_LEVEL: 'error' },
    roles,
    tools,
  });
  const { run_id } = await as(api, 'ann').chat();
  await as(api, 'sue').chat();
  await as(api, 'sue').get('/admin/approvals');
  expect(logged('admin access')).toMatchObject([
    { msg: 'admin access', admin: 'sue', action: 'read_approvals', owner: 'ann', run_id },
  ]);
});

test('says how this node finds its providers and tool sources', async () => {
  const { api, model } = await world([{ text: 'ok' }, { status: 503 }], {
    env: { PROVIDER_RETRIES: '0' },
    mcpServers: { good: ownServer(), bad: node('-e', '') },
  });
  const standing = async () => (await api.get('/admin/health')).providers.slice(0, 3).map(({ status }) => status);
  await api.chat({ model: 'responses/m', tools: [] });
  await api.chat({ tools: [] }, 'error');
  expect(await standing()).toEqual(['failing', 'ok', 'unused']);
  for (const _ of [1, 2]) await api.chat({ tools: [] }, 'error');
  expect((await api.get('/admin/health')).providers[0]).toMatchObject({
    name: 'chat',
    status: 'resting',
    failures: 3,
    error: { code: 'provider_unavailable' },
  });
  await expect
    .poll(async () => (await api.get('/admin/health')).tool_sources, { timeout: 20_000 })
    .toMatchObject([
      { name: 'good', status: 'up' },
      { name: 'bad', status: 'down', tools: 0, error: expect.any(String) },
    ]);
  model.script = [{ text: 'ok' }];
  await api.chat({ tools: [] });
  expect(await standing()).toEqual(['ok', 'ok', 'unused']);
});

test('a provider that has only refused requests is not unused, and no refusal counts against one that works', async () => {
  const refusal = { status: 400, body: { error: { message: 'Not this' } } };
  const { api } = await world([refusal, { text: 'ok' }, refusal]);
  const provider = async () => (await api.get('/admin/health')).providers[0];
  await api.chat({}, 'error');
  expect(await provider()).toEqual({ name: 'chat', status: 'rejecting', failures: 0 });
  await api.chat();
  await api.chat({}, 'error');
  expect(await provider()).toMatchObject({ status: 'ok', failures: 0 });
});

test('lists the webhooks that fail, without their secrets or text', async () => {
  const [good, busy, gone] = await Promise.all(
    [204, [503, { 'retry-after': '600' }], 410].map((answer) => startReceiver(() => answer)),
  );
  const webhooks = [
    good.config,
    { ...busy.config, name: 'busy' },
    { ...gone.config, url: `${gone.config.url}/sesame` },
  ];
  const { api } = await world([{ text: 'Private' }], { webhooks });
  const runs = [await api.chat(), await api.chat()];
  await expect.poll(async () => (await api.get('/admin/webhooks')).data, { timeout: 20_000 }).toHaveLength(4);

  const first = await api.get('/admin/webhooks?limit=1');
  const rest = await api.get(`/admin/webhooks?status=retrying&cursor=${first.next_cursor}`);
  expect([...first.data, ...rest.data]).toMatchObject([
    { run_id: runs[1].run_id, status: 'given_up', owner: 'local', type: 'run.ended', attempts: 1 },
    { run_id: runs[1].run_id, status: 'retrying', receiver: 'busy', error: expect.stringContaining('503') },
    { run_id: runs[0].run_id, status: 'retrying', next_attempt_at: expect.any(String) },
  ]);
  for (const secret of ['sesame', 'Private', SECRET.slice(6)]) expect(JSON.stringify(first)).not.toContain(secret);
  expect((await api.request('GET', '/admin/webhooks?status=late')).status).toBe(400);
});
