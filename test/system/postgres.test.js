import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { dirname, join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { migrate } from '../../src/store/migrate.ts';
import { MIGRATIONS, TABLES } from '../../src/store/migrations.ts';
import { closeDatabase, openDatabase } from '../../src/store/open.ts';
import { PostgresDatabase } from '../../src/store/postgres/database.ts';
import { openStore } from '../../src/store/store.ts';
import { badNetwork } from '../helpers/bad-network.js';
import { MINUTE, testClock } from '../helpers/clock.js';
import { query } from '../helpers/database.js';
import { freePort } from '../helpers/free-port.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { command, launch } from '../helpers/process.js';
import { until } from '../helpers/stream.js';
import { folder, world } from '../helpers/world.js';

let postgres;
let host;
beforeAll(async () => {
  [postgres, host] = await Promise.all([startPostgres(), startPostgres({ tls: true })]);
});
afterAll(() => Promise.all([postgres?.stop(), host?.stop()]));

const changed = (url, parts) => Object.assign(new URL(url), parts).href;
const through = async (url, fate) => changed(url, { port: new URL(await badNetwork(url, fate)).port });
const tablesIn = async (url, schema) =>
  (await query(url, `SELECT tablename FROM pg_tables WHERE schemaname = '${schema}'`)).map((row) => row.tablename);

/** It would wait longer than the test may take, so an error is one that was not waited out. */
async function open(url, options) {
  const warnings = [];
  const logger = { warn: (message) => warnings.push(message) };
  const opened = await openDatabase(url, 'URL', { leaseMs: 10_000, waitMs: 10 * MINUTE, logger, ...options });
  onTestFinished(() => closeDatabase(opened));
  return { ...opened, warnings };
}

/** Starts a node, takes a turn and stops. Returns how many turns the conversation has had. */
async function takeTurn(DATABASE_URL) {
  const { api } = await world([{ text: 'ok' }], { env: { DATABASE_URL, RATE_LIMIT_PER_MINUTE: '600' } });
  await api.chat({ conversation_id: 'c' });
  const { data } = await api.get('/conversations/c/messages');
  await api.close();
  return data.length / 2;
}

describe('an address', () => {
  const isEncrypted = async ({ database }) =>
    (await database.all('SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()'))[0].ssl;

  test.each([
    '',
    '?sslmode=require',
    '?sslmode=prefer',
    '?sslmode=no-verify',
    '?ssl=no-verify',
    '?sslmode=require&channel_binding=require',
    '?sslmode=require&uselibpqcompat=true',
    '?sslmode=require&pgbouncer=true&connection_limit=1&schema=public',
    '?sslmode=verify-ca&sslrootcert=FILE',
    '?sslmode=verify-full&sslrootcert=FILE',
    '?sslrootcert=FILE',
  ])('that ends in "%s" reaches a host that has its own certificate', async (ending) => {
    expect(await isEncrypted(await open(host.url + ending.replace('FILE', host.certificate)))).toBe(true);
  });

  test.each(['', '?sslmode=prefer', '?sslmode=disable'])('that ends in "%s" needs no TLS', async (ending) => {
    expect(await isEncrypted(await open(postgres.url + ending))).toBe(false);
  });

  test.each(['require', 'prefer'])('with sslmode=%s warns of a certificate that it cannot check', async (mode) => {
    const { warnings } = await open(`${host.url}?sslmode=${mode}`);
    expect(warnings).toEqual([expect.stringMatching(/self.signed.*verify-full/)]);
  });

  test('with sslmode=require goes on checking a certificate that passed at the start', async () => {
    const [real, other] = await Promise.all([startPostgres({ tls: true }), startPostgres({ tls: true })]);
    onTestFinished(() => Promise.all([real.stop(), other.stop()]));
    const cwd = folder({ 'authority.crt': readFileSync(real.certificate) });
    const env = { DATABASE_URL: `${real.url}?sslmode=require`, NODE_EXTRA_CA_CERTS: join(cwd, 'authority.crt') };
    const api = await launch(cwd, { env }).listening();
    expect(api.process.output).not.toContain('certificate');

    for (const name of ['server.crt', 'server.key'])
      writeFileSync(join(dirname(real.certificate), name), readFileSync(join(dirname(other.certificate), name)));
    await real.restart();
    await expect.poll(() => api.process.output).toMatch(/self.signed/);
    expect((await api.get('/runs')).error.code).toBe('store_unavailable');
  });

  // biome-ignore format: a row for each case
  test.each([
    ['an unknown certificate', () => `${host.url}?sslmode=verify-full`, /self.signed.*sslrootcert=FILE/],
    ["the system's authorities", () => `${host.url}?sslmode=verify-full&sslrootcert=system`, /self.signed/],
    ['verify-ca and no authority', () => `${host.url}?sslmode=verify-ca`, /self.signed/],
    ['ssl=true', () => `${host.url}?ssl=true`, /self.signed/],
    ['a missing file', () => `${host.url}?sslrootcert=gone.pem`, /gone\.pem/],
    ['TLS turned off', () => `${host.url}?sslmode=disable`, /no encryption/],
    ['TLS that the server lacks', () => `${postgres.url}?sslmode=require`, /does not support SSL/],
    ['a wrong password', () => changed(host.url, { password: 'wrong' }), /password authentication failed/],
    ['no password', () => changed(postgres.url, { password: '' }), /password/],
    ['a wrong database', () => `${postgres.url}x`, /"postgresx" does not exist/],
    ['a wrong search path', () => `${postgres.url}?options=-c%20search_path%3Dgone`, /search path has no schema/],
  ])('with %s is refused without waiting', async (_, url, message) => {
    await expect(open(url())).rejects.toThrow(message);
  });

  test('of a database that is not in UTF-8 gets a warning', async () => {
    await query(postgres.url, `CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0`);
    expect((await open(changed(postgres.url, { pathname: 'latin' }))).warnings).toEqual([
      expect.stringMatching(/LATIN1/),
    ]);
  });
});

describe('a database that an application uses too', () => {
  const NAMES = [...Object.keys(TABLES), 'nodes', 'migrations', 'additive_migrations'];

  test("keeps the application's tables as they were, whatever they are called", async () => {
    const url = await postgres.createDatabase();
    for (const name of NAMES) await query(url, `CREATE TABLE ${name} AS SELECT 99 AS version`);
    await query(url, 'CREATE INDEX runs_by_owner ON runs (version)');
    await query(
      url,
      `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET default_transaction_isolation = serializable`,
    );
    expect([await takeTurn(url), await takeTurn(`${url}?schema=public`)]).toEqual([1, 2]);
    for (const name of NAMES) expect(await query(url, `SELECT * FROM ${name}`)).toEqual([{ version: 99 }]);
  });

  test('has the store in the schema that the address names', async () => {
    const url = await postgres.createDatabase();
    const [one, other] = ['chat', 'Is%20it%3F'].map((schema) => `${url}?schema=${schema}`);
    expect([await takeTurn(one), await takeTurn(other), await takeTurn(one)]).toEqual([1, 1, 2]);
    expect([await tablesIn(url, 'public'), await tablesIn(url, 'Is it?')]).toEqual([
      [],
      expect.arrayContaining(['runs']),
    ]);
  });

  test('keeps a store that was made while ?schema= was ignored, until that schema is given its own', async () => {
    const url = await postgres.createDatabase();
    expect([await takeTurn(url), await takeTurn(`${url}?schema=chat`)]).toEqual([1, 2]);
    expect((await open(`${url}?schema=chat`)).warnings).toEqual([expect.stringMatching(/chat is ignored.*public/)]);
    await query(url, 'CREATE SCHEMA chat');
    await open(`${url}?options=-c%20search_path%3Dchat`);
    expect(await takeTurn(`${url}?schema=chat`)).toBe(1);
  });
});

test("a role that cannot create tables is told what it lacks, and works with the guide's grants", async () => {
  const [cwd, owner] = [folder(), `${await postgres.createDatabase()}?schema=stepstream`];
  await query(owner, `CREATE ROLE chat LOGIN PASSWORD 'secret'`);
  const limited = changed(owner, { username: 'chat', password: 'secret' });
  await expect(open(limited)).rejects.toThrow(/permission denied.*stepstream migrate/);

  const migrateAs = (DATABASE_URL) => command(cwd, ['migrate'], { DATABASE_URL });
  expect(await migrateAs(owner)).toEqual([0, `Migrated the database from version 0 to ${MIGRATIONS.length}.\n`]);
  const guide = readFileSync(new URL('../../docs/guides/databases.md', import.meta.url), 'utf8');
  await query(owner, guide.match(/```sql\n(GRANT.*?)```/s)[1]);
  expect(await migrateAs(limited)).toEqual([0, expect.stringContaining('up to date')]);
  expect(await takeTurn(limited)).toBe(1);

  await query(owner, 'REVOKE DELETE ON stepstream.log FROM chat');
  await expect(open(limited)).rejects.toThrow(/needs SELECT, INSERT, UPDATE and DELETE on log$/);
});

describe('the start', () => {
  test('says that it waits for a database that is not up yet, and then goes on', async () => {
    const [url, port] = [await postgres.createDatabase(), await freePort()];
    const node = launch(folder(), { env: { DATABASE_URL: changed(url, { port }) } });
    await until(() => /waiting up to 30 s.*ECONNREFUSED/.test(node.output));
    const late = createServer((near) => {
      const far = connect(new URL(url).port, '127.0.0.1');
      for (const socket of [near, far]) socket.on('error', () => {});
      near.pipe(far).pipe(near);
    });
    onTestFinished(() => void late.close());
    await once(late.listen(port, '127.0.0.1'), 'listening');
    expect((await (await node.listening()).chat()).stop_reason).toBe('stop');
    expect(node.output).not.toContain(new URL(url).password);
  });

  test('gives up in the end, with the cause', async () => {
    const clock = testClock();
    const logger = { warn: () => clock.advance(10 * MINUTE) };
    await expect(open(changed(postgres.url, { port: await freePort() }), { logger })).rejects.toThrow(/ECONNREFUSED/);
  });

  test('waits for a database that can only be read', async () => {
    const url = await postgres.createDatabase();
    await open(url);
    const alter = (change) => query(postgres.url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} ${change}`);
    await alter('SET default_transaction_read_only = on');
    const warnings = [];
    const opening = open(url, { logger: { warn: (message) => warnings.push(message) } });
    await expect.poll(() => warnings[0]).toMatch(/waiting.*read-only/);
    await alter('RESET ALL');
    expect(await (await opening).database.run(`INSERT INTO nodes (id, lease_until) VALUES ('node', 0)`)).toBe(1);
  });

  test('on a busy machine may stall in a migration for longer than its lease', async () => {
    const url = await postgres.createDatabase();
    const { database } = await open(url, { leaseMs: 500 });
    const rows = await database.migration(async (sql) => {
      const [{ pid }] = await sql.all('SELECT pg_backend_pid() AS pid');
      const isRecent = `SELECT 1 FROM pg_stat_activity WHERE pid = ${pid} AND now() - state_change < '500 ms'`;
      await until(async () => (await query(url, isRecent)).length === 0);
      return sql.all('SELECT id FROM runs');
    });
    expect(rows).toEqual([]);
  });

  test.each([
    ['cut', 'CREATE INDEX'],
    ['cut', 'COMMIT'],
    ['freeze', 'SCRAM'],
  ])('tries again after a %s at %s', async (verdict, marker) => {
    let times = 0;
    const url = await through(await postgres.createDatabase(), (text) => text.includes(marker) && !times++ && verdict);
    const { database, warnings } = await open(`${url}?connect_timeout=1`);
    expect([await database.all('SELECT id FROM runs'), warnings]).toEqual([[], [expect.stringContaining('waiting')]]);
  });
});

test('a migration that waits behind a backup lets the running nodes through', async () => {
  const url = await postgres.createDatabase();
  const { database } = await open(url);
  const backup = new pg.Client(url);
  await backup.connect();
  onTestFinished(() => backup.end());
  await backup.query('BEGIN; SELECT 1 FROM runs');
  const later = [...MIGRATIONS, 'ALTER TABLE runs ADD COLUMN later TEXT'];
  const refused = expect(migrate(database, later)).rejects.toMatchObject({ transient: true });
  await until(async () => (await query(url, 'SELECT 1 FROM pg_locks WHERE NOT granted')).length > 0);
  expect(await database.all('SELECT id FROM runs')).toEqual([]);
  await refused;
});

test('the upgrade from schema version 5 does not deadlock with a node that is taking a turn', async () => {
  const url = await postgres.createDatabase();
  const database = new PostgresDatabase({ options: { connectionString: url }, schema: 'public' }, 10_000);
  const node = new pg.Client(url);
  await Promise.all([node.connect(), migrate(database, MIGRATIONS.slice(0, 5))]);
  onTestFinished(() => Promise.all([node.end(), database.close()]));
  await node.query('BEGIN; SELECT 1 FROM conversations FOR UPDATE');
  const opening = open(url);
  await until(async () => (await node.query('SELECT 1 FROM pg_locks WHERE NOT granted')).rowCount > 0);
  await node.query('LOCK runs, nodes IN ROW EXCLUSIVE MODE NOWAIT; COMMIT');
  expect((await opening).found).toBe(5);
});

test('a store closes although its database has fallen silent', async () => {
  let isSilent = false;
  const store = await openStore(await through(await postgres.createDatabase(), () => isSilent && 'freeze'), 10_000);
  isSilent = true;
  const failures = [store.leases.renew('node', 1000), store.runs.overdue()].map((work) =>
    work.catch(({ message }) => message),
  );
  await store.close();
  expect(await Promise.all(failures)).toEqual(Array(2).fill('The database cannot be reached.'));
});
