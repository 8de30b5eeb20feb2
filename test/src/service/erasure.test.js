import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import * as ai from 'ai';
import { expect, test } from 'vitest';
import { TABLES } from '../../../src/store/migrations.ts';
import { OwnerEraser } from '../../../src/store/owner-eraser.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { openStore, upload } from '../../helpers/files.js';
import { as, calling, keyOf, signIn, signInWorld } from '../../helpers/mcp/sign-in-world.js';
import { startReceiver } from '../../helpers/receiver.js';
import { until } from '../../helpers/stream.js';
import { never, spyTool } from '../../helpers/tools.js';
import { uiChat } from '../../helpers/ui-chat.js';
import { serve, world } from '../../helpers/world.js';

/** In the owner's name, and in everything that the owner says. */
const MARK = 'zanzibar';

/** Their rows last only while something is under way, or are nobody's. */
const NOT_FILLED = ['trash', 'tombstones', 'erasures', 'ledger_queue', 'signing_keys'];

/** They keep what is the operator's, sums without a name, and for a while the hashes of requests and bare ids. */
const KEPT = ['definitions', 'signing_keys', 'ledger', 'recent_requests', 'tombstones'];

async function tablesWhere({ database }, holds) {
  const found = [];
  const asText = (value) => (value instanceof Uint8Array ? Buffer.from(value).toString('latin1') : value);
  for (const table of Object.keys(TABLES)) {
    const rows = await database.all(`SELECT * FROM ${table}`);
    if (holds(rows.map((row) => Object.values(row).map(asText).join()))) found.push(table);
  }
  return found;
}

const emptyTables = (store) => tablesWhere(store, (rows) => rows.length === 0);
const tablesWithMark = (store) => tablesWhere(store, (rows) => rows.some((row) => row.includes(MARK)));

function filesWithMark({ env: { DATABASE_URL: url } }) {
  const folder = url.startsWith('sqlite:') && dirname(url.slice('sqlite:'.length));
  return folder ? readdirSync(folder).filter((name) => readFileSync(join(folder, name)).includes(MARK)) : [];
}

test("an erased owner's runs are stopped, and no table or file has their name or text", async () => {
  const store = await openStore();
  const receiver = await startReceiver(() => 500);
  const slow = spyTool('slow', { behave: never });
  const { api, ann } = await signInWorld({
    env: {
      ...store.env,
      API_KEYS: `ann:${keyOf('ann')},${MARK}:${keyOf(MARK)}`,
      RATE_LIMIT_PER_MINUTE: '100',
    },
    roles: { ops: { owners: ['ann'], admin: true } },
    agents: { lead: { tools: [], delegates: ['worker'] }, worker: { tools: ['slow'] } },
    tools: [slow.tool, spyTool('pay').tool],
    toolPolicy: { pay: { approval: { role: 'ops' } } },
    hooks: { beforeRun: ({ text }) => ({ deny: text.startsWith('Denied') && 'No.' }) },
    webhooks: [receiver.config],
  });
  const owner = as(api, MARK);
  const text = { of: MARK };
  await upload(owner, `${MARK}.txt`, MARK.repeat(50_000));
  await signIn(owner);
  await owner.chat(calling(['crm__write', text]));
  await owner.post('/connections/crm');
  const tools = ['pay', { type: 'function', function: { name: 'mine', description: MARK } }];
  const paused = await owner
    .with({ 'idempotency-key': MARK })
    .chat({ ...calling(['pay', text]), tools, metadata: text, system: MARK });
  await owner.post(`/runs/${paused.run_id}/token`);
  await owner.request('PUT', `/runs/${paused.run_id}/feedback`, { score: 1, comment: MARK });
  await owner.post('/v1/chat/completions', { model: 'chat/m', messages: [{ role: 'user', content: '[]' }] });
  await uiChat(ai, owner).sendMessage({ text: `Denied ${MARK}` });
  const task = calling(['slow', text]).message;
  const tree = await owner.open({ ...calling(['agents__worker', { task }]), agent: 'lead', conversation_id: MARK });
  const queued = await owner.open({ message: MARK, conversation_id: MARK, if_busy: 'queue' });
  await owner.request('PATCH', `/conversations/${MARK}`, { title: MARK, settings: { system: MARK } });
  await owner.cancel((await owner.chat(calling(['pay', text]))).run_id);
  await until(() => slow.calls.length > 0);
  const [used] = (await ann.get('/admin/usage?group_by=owner')).data;
  // A new table must get a row here, or it could be left out of the erasure unnoticed.
  expect((await emptyTables(store)).filter((table) => !NOT_FILLED.includes(table))).toEqual([]);
  expect(await tablesWithMark(store)).toEqual(expect.arrayContaining(['log', 'file_pieces', 'webhooks']));

  expect((await ann.request('DELETE', `/admin/owners/${MARK}`)).status).toBe(204);
  expect([(await tree.end()).stop_reason, (await queued.end()).stop_reason]).toEqual(['cancelled', 'cancelled']);
  expect(slow.calls[0].context.signal.aborted).toBe(true);
  expect(await tablesWithMark(store)).toEqual([]);
  const { data: usage } = await ann.get('/admin/usage?group_by=owner');
  expect(usage).toMatchObject([{ owner: null, cancelled_runs: used.cancelled_runs + 5 }]);
  expect(usage[0].total_tokens).toBeGreaterThanOrEqual(used.total_tokens);
  expect([...(await emptyTables(store)), ...KEPT]).toEqual(expect.arrayContaining(Object.keys(TABLES)));
  await expect.poll(() => filesWithMark(store)).toEqual([]);
});

/** More than a batch of each kind. */
async function crowdedWorld() {
  const store = await openStore();
  const { api, model } = await world(() => ({ text: 'ok' }), { env: store.env });
  const each = (n) => [api.chat({ conversation_id: `${n}` }), upload(api, 'a.bin', [0, n])];
  for (let n = 0; n < 105; n += 15) await Promise.all(Array.from({ length: 15 }, (_, at) => each(n + at)).flat());
  await api.chat();
  return { store, api, model };
}

const COUNTED = ['conversations', 'messages', 'runs', 'log', 'files', 'file_pieces', 'trash', 'erasures'];
const rowsIn = async ({ count }) => (await Promise.all(COUNTED.map(count))).reduce((sum, rows) => sum + rows);

test('an erasure whose node has died is finished by another, which spares what the owner does afterwards', async () => {
  const clock = testClock();
  const { store, api, model } = await crowdedWorld();
  await api.close();
  let left = 3;
  const commit = (_, work) => (left-- > 0 ? store.database.transaction(work) : Promise.reject(new Error('Died')));
  const dying = new OwnerEraser(store.database, { commit, repeatable: commit }, { send() {} }, { empty() {} });
  await dying.begin('local', { withUsage: true });
  await expect(dying.finish('local')).rejects.toThrow('Died');
  expect([await store.count('conversations'), await store.count('files')]).toEqual([0, 105]);

  const next = await serve(model, { env: store.env });
  clock.advance(MINUTE);
  await expect.poll(() => rowsIn(store)).toBe(0);
  expect([await store.count('daily_usage'), await store.count(`ledger WHERE owner = '"local"'`)]).toEqual([0, 0]);
  await next.chat({ conversation_id: 'new' });
  left = 1;
  await dying.finish('local');
  expect([left, await store.count('conversations')]).toEqual([0, 1]);
});

test('a run that starts during an erasure goes with the rest, or stays whole', async () => {
  const { store, api } = await crowdedWorld();
  let isErased = false;
  const talking = [0, 1, 2].map(async (n) => {
    for (let turn = 0; turn < 50 && !isErased; turn++)
      await api.post('/chat', { conversation_id: `${n}`, message: 'Hi', stream: false });
  });
  expect((await api.request('DELETE', '/admin/owners/local')).status).toBe(204);
  isErased = true;
  await Promise.all(talking);

  await expect.poll(() => store.count('trash')).toBe(0);
  const runIds = [];
  for (const { id, active_run_id } of (await api.get('/conversations')).data) {
    const { data: runs } = await api.get(`/conversations/${id}/runs?limit=100`);
    const { data: messages } = await api.get(`/conversations/${id}/messages`);
    expect([active_run_id, messages.length]).toEqual([null, 2 * runs.length]);
    runIds.push(...runs.map((run) => run.id));
  }
  const stored = await store.database.all(
    'SELECT run_id FROM log UNION SELECT run_id FROM messages UNION SELECT id FROM runs',
  );
  expect(stored.map(({ run_id }) => run_id).sort()).toEqual(runIds.sort());
  expect([await store.count('files'), await store.count('erasures')]).toEqual([0, 0]);
  expect((await api.chat({ conversation_id: '0' })).stop_reason).toBe('stop');
});
