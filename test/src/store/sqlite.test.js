import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { connectToSqlite } from '../../../src/store/sqlite-driver.ts';
import { testClock } from '../../helpers/clock.js';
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
  return { env: { DATABASE_URL: `sqlite:${join(path, 'db')}` }, open, bytes };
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

test('what is deleted is gone from the files too', async () => {
  const store = fileStore();
  const { api } = await world([{ text: 'A PRIVATE answer' }], { env: store.env });
  await api.with({ 'idempotency-key': 'PRIVATE' }).chat({ conversation_id: 'c', message: 'A PRIVATE question' });
  const { run_id } = await api.chat();
  expect(store.bytes()).toContain('PRIVATE');
  for (const path of ['/conversations/c', `/runs/${run_id}`]) await api.request('DELETE', path);
  expect(store.bytes()).not.toContain('PRIVATE');
});

test('a database from a newer release is refused', async () => {
  const store = fileStore();
  const model = await scriptedModel([]);
  await (await serve(model, { env: store.env })).close();
  store.open().exec('INSERT INTO migrations VALUES (999)');
  await expect(serve(model, { env: store.env })).rejects.toThrow(/newer release/);
});
