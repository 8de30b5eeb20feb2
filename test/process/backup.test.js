import { copyFileSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { connectToSqlite } from '../../src/store/sqlite/driver.ts';
import { command } from '../helpers/process.js';
import { call, spyTool } from '../helpers/tools.js';
import { folder, serve, world } from '../helpers/world.js';

test('a backup of a store in use has its conversations, its ledger and its paused runs', async () => {
  const cwd = folder({ '.env': 'DATABASE_URL=sqlite:live.db' });
  const tools = [spyTool('gated', { approval: true }).tool];
  const at = (file) => ({ tools, env: { DATABASE_URL: `sqlite:${join(cwd, file)}` } });
  const { api, model } = await world([{ calls: [call('gated')] }, { text: 'ok' }], at('live.db'));
  const { run_id, pending } = await api.chat();

  let turns = 0;
  let result;
  const rated = (await api.chat({ conversation_id: 'c', model: 'chat/rated' })).run_id;
  await api.request('PUT', `/runs/${rated}/feedback`, { score: 1 });
  command(cwd, ['backup', 'copies/today.db']).then((ending) => {
    result = ending;
  });
  for (; !result; turns++) await api.chat({ conversation_id: `during-${turns}` });
  expect(result).toEqual([0, 'Copied live.db to copies/today.db.\n']);
  expect(readdirSync(join(cwd, 'copies'))).toEqual(['today.db']);
  expect(statSync(join(cwd, 'copies/today.db')).mode & 0o777).toBe(0o600);

  const restored = await serve(model, at('copies/today.db'));
  const ofAdmins = ['/admin/usage?model=chat/rated', '/admin/runs?feedback=1', `/admin/runs/${rated}/model-calls/0`];
  for (const path of ['/conversations/c/messages', ...ofAdmins])
    expect(await restored.get(path)).toEqual(await api.get(path));
  expect((await restored.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] })).content).toBe(
    'ok',
  );
});

test('a backup leaves an old store as it is, and migrate brings it up to date', async () => {
  const [cwd, env] = [folder(), { DATABASE_URL: 'sqlite:old.db' }];
  copyFileSync(new URL('../stores/format-2.db', import.meta.url), join(cwd, 'old.db'));
  expect((await command(cwd, ['backup', 'copy.db'], env))[0]).toBe(0);
  expect(await command(cwd, ['migrate'], env)).toEqual([0, expect.stringContaining('from version 2 to')]);
  const copy = connectToSqlite(join(cwd, 'copy.db'));
  expect(copy.prepare('SELECT max(version) AS version FROM migrations').all()).toEqual([{ version: 2 }]);
  copy.close();
});

test.each([
  [['new.db'], 'sqlite:typo.db', /no SQLite file at typo\.db/],
  [['new.db'], 'sqlite:empty.db', /empty\.db cannot be read as a Stepstream store/],
  [['new.db'], 'postgres://127.0.0.1/chat', /pg_dump/],
  [['notes.txt'], 'sqlite:store.db', /notes\.txt exists already/],
  [['notes.txt/new.db'], 'sqlite:store.db', /new\.db cannot be written/],
  [[], 'sqlite:store.db', /Usage/],
])('backup %j of %s is refused, and writes nothing', async (args, DATABASE_URL, message) => {
  const cwd = folder({ 'empty.db': '', 'notes.txt': 'Mine' });
  copyFileSync(new URL('../stores/format-5.db', import.meta.url), join(cwd, 'store.db'));
  expect(await command(cwd, ['backup', ...args], { DATABASE_URL })).toEqual([1, expect.stringMatching(message)]);
  expect(readdirSync(cwd).filter((name) => !name.startsWith('store.db'))).toEqual(['empty.db', 'notes.txt']);
  expect(readFileSync(join(cwd, 'notes.txt'), 'utf8')).toBe('Mine');
});
