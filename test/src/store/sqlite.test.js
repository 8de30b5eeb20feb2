import { readdirSync, readFileSync, renameSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { SqliteDatabase } from '../../../src/store/sqlite/database.ts';
import { connectToSqlite } from '../../../src/store/sqlite/driver.ts';
import { testClock } from '../../helpers/clock.js';
import { png } from '../../helpers/documents.js';
import { asking, inline, noise, picture, upload } from '../../helpers/files.js';
import { textIn } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { folder, scriptedModel, serve, world } from '../../helpers/world.js';

function fileStore() {
  const path = folder();
  const open = () => {
    const database = connectToSqlite(join(path, 'db'));
    onTestFinished(() => void database.close());
    return database;
  };
  const bytes = () =>
    readdirSync(path)
      .map((name) => readFileSync(join(path, name), 'latin1'))
      .join('');
  const stats = () => readdirSync(path).map((name) => statSync(join(path, name)));
  return { env: { DATABASE_URL: `sqlite:${join(path, 'db')}` }, open, bytes, stats };
}

test('a locked database is a clear error, no tool runs unlogged, and the run goes on afterwards', async () => {
  const clock = testClock();
  const store = fileStore();
  const locked = gate();
  const pay = spyTool('pay');
  const script = [{ text: 'Paying', calls: [call('pay')], hold: locked.opened }, { text: 'Whole.' }];
  const { api } = await world(script, { tools: [pay.tool], env: { ...store.env, LEASE_MS: '500' } });
  const stream = await api.open();
  await stream.untilStep((step) => step.type === 'tool_call');
  const other = store.open();
  other.exec('BEGIN IMMEDIATE');
  locked.open();
  // Each write waits three seconds for the lock.
  const hurry = setInterval(() => clock.advance(1000), 10);
  onTestFinished(() => clearInterval(hurry));
  const refused = await api.post('/chat', { message: 'Hello' });
  expect([refused.status, refused.body.error.message]).toEqual([503, expect.stringContaining('locked')]);
  const failed = await stream.end('error');
  expect([failed.code, failed.retryable, failed.events.at(-1).id, pay.calls]).toEqual([
    'store_unavailable',
    true,
    undefined,
    [],
  ]);
  clearInterval(hurry);
  other.exec('ROLLBACK');
  expect(textIn((await (await api.follow(stream.runId)).end()).steps)).toBe('Whole.');
});

test('the start waits for a database that another program has locked', async () => {
  const clock = testClock();
  const store = fileStore();
  const open = (options) => openDatabase(store.env.DATABASE_URL, 'URL', { leaseMs: 10_000, ...options });
  await closeDatabase(await open());
  const other = store.open();
  other.exec('BEGIN IMMEDIATE');
  const hurry = setInterval(() => clock.advance(1000), 10);
  onTestFinished(() => clearInterval(hurry));
  await expect(open()).rejects.toThrow(/URL: .*locked/);
  await closeDatabase(await open({ waitMs: 600_000, logger: { warn: () => other.exec('ROLLBACK') } }));
  expect(other.isTransaction).toBe(false);
});

test('what is deleted is gone from the files too', async () => {
  const store = fileStore();
  const { api } = await world([{ text: 'A PRIVATE answer' }], { env: store.env });
  await api.with({ 'idempotency-key': 'PRIVATE' }).chat({ conversation_id: 'c', message: 'A PRIVATE question' });
  const { run_id } = await api.chat();
  expect(store.bytes()).toContain('PRIVATE');
  for (const path of ['/conversations/c', `/runs/${run_id}`]) await api.request('DELETE', path);
  expect(store.bytes()).not.toContain('PRIVATE');
});

test('so is what retention deletes, files included', async () => {
  const clock = testClock();
  const store = fileStore();
  const env = { ...store.env, RUN_RETENTION_MS: '60000', CONVERSATION_RETENTION_MS: '60000' };
  const { api } = await world([{ text: 'A PRIVATE answer' }], { env });
  await api.chat({ messages: asking(inline('PRIVATE.txt', '', 'PRIVATE words')) });
  await api.chat({ conversation_id: 'c', message: 'A PRIVATE question' });
  expect(store.bytes()).toContain('PRIVATE words');
  clock.advance(120_000);
  await expect.poll(() => store.bytes().includes('PRIVATE')).toBe(false);
});

test.each(['conversation', 'run'])('deleting a large %s needs little room on the disk', async (kind) => {
  const store = fileStore();
  const { api } = await world(undefined, { env: store.env });
  const messages = asking(picture(Buffer.concat([png(), noise(6e6)])));
  const { run_id } = await api.chat({ conversation_id: 'c', messages });
  const database = store.open();
  database.exec('PRAGMA secure_delete = ON');
  const addMessage = database.prepare(`INSERT INTO messages (id, conversation, parent_id, run_id, body)
    SELECT run_id || '-' || ?, conversation, id, run_id, ? FROM messages ORDER BY rowid DESC LIMIT 1`);
  for (let at = 2; at < 32; at++) addMessage.run(`${at}`, 'x'.repeat(100_000));
  database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  const size = () => store.stats().reduce((sum, { size }) => sum + size, 0);
  const before = size();
  let largest = 0;
  let status;
  api
    .request('DELETE', kind === 'run' ? `/runs/${run_id}` : '/conversations/c')
    .then((response) => ({ status } = response));
  for (; !status; await setImmediate()) largest = Math.max(largest, size());
  expect([status, largest - before]).toEqual([204, expect.toSatisfy((growth) => growth > 0 && growth < 1.5e6)]);
  expect(store.bytes().includes('x'.repeat(100))).toBe(false);
});

test.each(['goes on', 'is restarted'])(
  'what is deleted during a backup goes after it, if the server %s',
  async (fate) => {
    const store = fileStore();
    const { api, model } = await world([{ text: 'A PRIVATE answer' }], { env: store.env });
    await api.chat({ conversation_id: 'c' });
    const backup = store.open();
    backup.exec('BEGIN; SELECT count(*) FROM runs');
    expect((await api.request('DELETE', '/conversations/c')).status).toBe(204);
    if (fate === 'is restarted') {
      await api.close();
      await serve(model, { env: store.env });
    }
    expect(store.bytes()).toContain('PRIVATE');
    backup.exec('COMMIT');
    await expect.poll(() => store.bytes().includes('PRIVATE')).toBe(false);
  },
);

test("the files are their owner's alone, and shrink after a large delete", async () => {
  const MB = 2 ** 20;
  const store = fileStore();
  const opened = await openDatabase(store.env.DATABASE_URL, 'URL', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  const { database } = opened;
  const size = () => store.stats().reduce((sum, { size }) => sum + size, 0);
  await database.transaction(async (sql) => {
    for (let at = 0; at < 20; at++) await sql.run(`INSERT INTO log VALUES ('run', ?, ?)`, at, `${at}`.padEnd(MB));
  });
  expect(size()).toBeGreaterThan(20 * MB);
  await database.run('DELETE FROM log WHERE position < 19');
  await database.scrub();
  await expect.poll(size).toBeLessThan(6 * MB);
  expect(await database.all('SELECT trim(entries) AS kept FROM log')).toEqual([{ kept: '19' }]);
  expect(store.stats().map(({ mode }) => mode & 0o777)).toEqual([0o600, 0o600, 0o600]);
});

test('a large file leaves the write-ahead log a little at a time', async () => {
  const store = fileStore();
  const { api } = await world([], { env: store.env });
  expect((await upload(api, 'noise', noise(6 * 2 ** 20))).body.size).toBe(6 * 2 ** 20);
  const wal = `${store.env.DATABASE_URL.replace('sqlite:', '')}-wal`;
  expect(statSync(wal).size).toBeLessThan(2 * 2 ** 20);
});

test('a database from a newer release is refused', async () => {
  const store = fileStore();
  const model = await scriptedModel([]);
  await (await serve(model, { env: store.env })).close();
  store.open().exec('INSERT INTO migrations VALUES (999)');
  await expect(serve(model, { env: store.env })).rejects.toThrow(/newer release/);
});

test('a sync that could not open the write-ahead log does not fail the later ones', async () => {
  const path = join(folder(), 'db');
  const database = new SqliteDatabase(path);
  await database.run('CREATE TABLE notes (text TEXT)');
  renameSync(`${path}-wal`, `${path}-away`);
  await expect(database.sync()).rejects.toThrow('cannot be written to disk');
  renameSync(`${path}-away`, `${path}-wal`);
  await expect(database.sync()).resolves.toBeUndefined();
  await database.close();
});
