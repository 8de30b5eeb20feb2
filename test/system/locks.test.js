import pg from 'pg';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startPostgres } from '../helpers/postgres-server.js';
import { until } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

const API_KEYS = 'ann:key-of-ann-0123456789,bob:key-of-bob-0123456789';
/** More than the pool has connections. */
const BURST = 25;
const HELLO = { message: 'Hello', stream: false };
const LIMITED = { RATE_LIMIT_PER_MINUTE: '600' };

/** Holds a table's rows, as a node would that is slow or has frozen. */
async function lockRows(url, table) {
  const client = new pg.Client(url);
  await client.connect();
  onTestFinished(() => client.end());
  const query = (text) => client.query(text);
  await query(`BEGIN; SELECT 1 FROM ${table} FOR UPDATE`);
  return { query, waiters: async () => (await query('SELECT 1 FROM pg_locks WHERE NOT granted')).rowCount };
}

// biome-ignore format: a row for each case
test.each([
  ['start runs', 'owners', LIMITED, (ann) => ann.post('/chat', HELLO)],
  ['end runs', 'daily_usage', {}, (ann) => ann.post('/chat', HELLO)],
  ['interrupt a conversation', 'conversations', {}, (ann) => ann.post('/chat', { ...HELLO, conversation_id: 'c', if_busy: 'interrupt' })],
  ['rename it', 'conversations', {}, (ann) => ann.request('PATCH', '/conversations/c', { title: 'New' })],
  ['cancel a run', 'runs', {}, (ann, runId) => ann.cancel(runId)],
])("requests that %s wait for a locked row of %s without taking others' connections", async (_, table, env, send) => {
  const DATABASE_URL = await postgres.createDatabase();
  const { api, model } = await world([{ calls: [call('current_time')] }, { text: 'ok' }], { env: { ...env, API_KEYS, DATABASE_URL } });
  const [ann, bob] = ['ann', 'bob'].map((name) => api.with({ authorization: `Bearer key-of-${name}-0123456789` }));
  const { run_id } = await ann.chat({ conversation_id: 'c', step_mode: true });

  const { query, waiters } = await lockRows(DATABASE_URL, table);
  const burst = Promise.all(Array.from({ length: BURST }, () => send(ann, run_id)));
  await until(async () => (await waiters()) > 0 && (table !== 'daily_usage' || model.requests.length > BURST));

  for (let times = 0; times < 3; times++) expect((await bob.chat()).content).toBe('ok');
  expect(await waiters()).toBeLessThanOrEqual(table === 'daily_usage' ? 4 : 1);
  await query('COMMIT');
  expect((await burst).map(({ status }) => status)).toEqual(Array(BURST).fill(200));
});

test('nor do more owners than there are connections, when another node holds the locks of them all', async () => {
  const DATABASE_URL = await postgres.createDatabase();
  const keyOf = (n) => `key-of-owner-${n}-0123456789`;
  const keys = Array.from({ length: 13 }, (_, n) => `owner${n}:${keyOf(n)}`).join();
  const { api } = await world([{ text: 'ok' }], { env: { ...LIMITED, API_KEYS: keys, DATABASE_URL } });
  const [free, ...locked] = Array.from({ length: 13 }, (_, n) => api.with({ authorization: `Bearer ${keyOf(n)}` }));
  for (const owner of locked) await owner.chat();
  const { query, waiters } = await lockRows(DATABASE_URL, 'owners');
  const burst = Promise.all(locked.map((owner) => owner.post('/chat', HELLO)));
  await until(async () => (await waiters()) > 5);

  expect((await free.chat()).content).toBe('ok');
  await query('COMMIT');
  expect((await burst).map(({ status }) => status)).toEqual(Array(12).fill(200));
});

test('a minute that another node begins while this one waits for the lock is no clock set back', async () => {
  const DATABASE_URL = await postgres.createDatabase();
  const { api } = await world([{ text: 'ok' }], { env: { DATABASE_URL, RATE_LIMIT_PER_MINUTE: '5' } });
  await api.chat();
  const other = await lockRows(DATABASE_URL, 'owners');
  const asked = api.post('/chat', HELLO);
  await until(async () => (await other.waiters()) > 0);
  await other.query('SELECT pg_sleep(0.002)');
  await other.query(`UPDATE owners SET minute_start = ${Date.now()}, minute_runs = 5; COMMIT`);
  const { status, headers } = await asked;
  expect([status, Number(headers.get('retry-after')) <= 60]).toEqual([429, true]);
});
