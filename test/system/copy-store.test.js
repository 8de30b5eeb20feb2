import { randomBytes } from 'node:crypto';
import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { copyStore } from '../../src/store/copy.ts';
import { MIGRATIONS, TABLES } from '../../src/store/migrations.ts';
import { closeDatabase, openDatabase } from '../../src/store/open.ts';
import { connectToSqlite } from '../../src/store/sqlite/driver.ts';
import { callBack, deferringTool } from '../helpers/callbacks.js';
import { query } from '../helpers/database.js';
import { calling, endOf, outcomesOf, signIn, signInWorld, use } from '../helpers/mcp/sign-in-world.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { command } from '../helpers/process.js';
import { SECRET, startReceiver } from '../helpers/receiver.js';
import { resultsIn } from '../helpers/stream.js';
import { call, spyTool } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { folder, scriptedModel, serve } from '../helpers/world.js';

const STORES = fileURLToPath(new URL('../stores', import.meta.url));

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

const copy = (cwd, to) => command(cwd, ['copy-store', 'sqlite:db', to]);

test.each(readdirSync(STORES).filter((name) => name.endsWith('.db')))(
  '%s is the same in PostgreSQL, and its runs go on',
  async (name) => {
    const [cwd, url] = [folder(), await postgres.createDatabase()];
    copyFileSync(join(STORES, name), join(cwd, 'db'));
    expect(await copy(cwd, url)).toEqual([0, expect.stringMatching(/Copied [1-9]/)]);
    expect(await copy(cwd, url)).toEqual([1, expect.stringContaining('already holds data')]);

    const { replies, cut } = JSON.parse(readFileSync(join(STORES, name.replace(/db$/, 'json'))));
    const api = await serve(await scriptedModel([{ text: 'ok' }]), {
      env: { DATABASE_URL: url, RUN_RETENTION_MS: '0' },
    });
    for (const [path, reply] of Object.entries(replies)) expect(await api.get(path)).toMatchObject(reply);
    expect(resultsIn((await (await api.follow(cut)).end()).steps)[0].code).toBe('outcome_unknown');
  },
);

test('callback tokens and waiting webhooks come along, also where a server has been tried on the target', async () => {
  const [cwd, url, receiver] = [folder(), await postgres.createDatabase(), await startReceiver(() => 500)];
  const model = await scriptedModel([{ calls: [call('render')] }, { text: 'ok' }]);
  const { tool, tokens } = deferringTool();
  const webhooks = [{ url: receiver.config.url, secret: SECRET }];
  const start = (DATABASE_URL) => serve(model, { tools: [tool], webhooks, env: { DATABASE_URL } });
  await (await start(url)).close();
  const source = await start(`sqlite:${cwd}/db`);
  await source.chat();
  await source.close();
  expect((await copy(cwd, url))[0]).toBe(0);
  receiver.answer = () => 200;
  receiver.requests.length = 0;
  expect((await callBack(await start(url), tokens[0])).status).toBe(200);
  expect((await receiver.events(2)).map(({ type }) => type).sort()).toEqual(['run.ended', 'run.paused']);
});

test('a store in use is not copied; once stopped, every row of every table is', async () => {
  const [cwd, url, model] = [folder(), await postgres.createDatabase(), await scriptedModel([{ text: 'ok' }])];
  const source = await serve(model, { env: { DATABASE_URL: `sqlite:${cwd}/db` } });
  for (let turn = 0; turn < 130; turn++) await source.chat({ conversation_id: 'c' });
  const messages = await source.get('/conversations/c/messages?limit=1000');
  expect(await copy(cwd, url)).toEqual([1, expect.stringContaining('Stop it first')]);
  await source.close();
  expect(await copy(cwd, url)).toEqual([0, expect.stringContaining('130 runs')]);
  expect(
    await (await serve(model, { env: { DATABASE_URL: url } })).get('/conversations/c/messages?limit=1000'),
  ).toEqual(messages);

  const tables = connectToSqlite(join(cwd, 'db'))
    .prepare(`SELECT name FROM sqlite_master WHERE type = 'table'`)
    .all()
    .map(({ name }) => name);
  expect(tables.filter((table) => !(table in TABLES)).sort()).toEqual(['additive_migrations', 'migrations', 'nodes']);
});

test('a sign-in, and a run that waits for one, are copied', async () => {
  const [cwd, url] = [folder(), await postgres.createDatabase()];
  const { api, ann, bob, node } = await signInWorld({ env: { DATABASE_URL: `sqlite:${cwd}/db` } });
  await signIn(ann);
  const paused = await bob.chat(calling('crm__whoami'));
  await api.close();
  await copyStore(join(cwd, 'db'), url);
  const copied = await node({ DATABASE_URL: url });
  expect(await use(copied.ann, 'crm__whoami')).toEqual(['whoami as ann']);
  await signIn(copied.bob, 'bob');
  expect(outcomesOf(await endOf(copied.bob, paused))).toEqual(['whoami as bob']);
});

test('a store that a later release has added to is not copied in part', async () => {
  const cwd = folder();
  await command(cwd, ['migrate'], { DATABASE_URL: 'sqlite:db' });
  connectToSqlite(join(cwd, 'db')).exec(`INSERT INTO additive_migrations VALUES (${MIGRATIONS.length + 1})`);
  expect(await copy(cwd, await postgres.createDatabase())).toEqual([1, expect.stringContaining('newer release')]);
});

test('bytes are copied as they are', async () => {
  const [path, url] = [join(folder(), 'db'), await postgres.createDatabase()];
  TABLES.blobs = { key: ['id'] };
  MIGRATIONS.push('CREATE TABLE blobs (id INTEGER PRIMARY KEY, bytes BLOB NOT NULL)');
  onTestFinished(() => {
    delete TABLES.blobs;
    MIGRATIONS.pop();
  });
  const blobs = [Buffer.from([0, 92, 255]), Buffer.alloc(0), ...Array.from({ length: 20 }, () => randomBytes(2 ** 18))];
  const from = await openDatabase(`sqlite:${path}`, 'URL', { leaseMs: 10_000 });
  for (const [id, bytes] of blobs.entries()) await from.database.run('INSERT INTO blobs VALUES (?, ?)', id, bytes);
  await closeDatabase(from);

  await copyStore(path, url);
  const copied = await query(url, 'SELECT bytes FROM blobs ORDER BY id');
  expect(copied.map(({ bytes }, id) => bytes.equals(blobs[id]))).toEqual(blobs.map(() => true));
});

test('a tree that waits for an approval goes on in the copy', async () => {
  const [cwd, url] = [folder(), await postgres.createDatabase()];
  const model = await scriptedModel(byAgent({ a: [{ calls: [delegating('b')] }], b: [{ calls: [call('pay')] }] }));
  const tools = [spyTool('pay', { approval: true, behave: () => 'paid' }).tool];
  const config = { tools, agents: named({ a: { delegates: ['b'] }, b: { tools: ['pay'] } }) };
  const before = await serve(model, { ...config, env: { DATABASE_URL: `sqlite:${join(cwd, 'db')}` } });
  const { run_id, pending } = await before.chat({ agent: 'a' });
  await before.close();
  await copy(cwd, url);

  const api = await serve(model, { ...config, env: { DATABASE_URL: url } });
  const answers = [{ step_id: pending[0].step_id, approve: true }];
  expect((await api.resume(run_id, { answers })).content).toBe('a(b(paid))');
});
