import { expect, test } from 'vitest';
import { StoreError } from '../../../src/store/database.ts';
import { discardConversation, Trash } from '../../../src/store/trash.ts';
import { testClock } from '../../helpers/clock.js';
import { openStore } from '../../helpers/files.js';
import { world } from '../../helpers/world.js';

const say = (api, message) => api.chat({ conversation_id: 'c', message });
const remove = (api, { run_id }) => api.request('DELETE', `/runs/${run_id}`);

test('a title that came from a deleted run comes from what is left, and one that the owner chose stays', async () => {
  const { api } = await world();
  const runs = [];
  for (const message of ['My password is CANARY', 'Second', 'Third', 'Fourth']) runs.push(await say(api, message));
  const titleAfter = async (run) => {
    await remove(api, run);
    return (await api.get('/conversations/c')).title;
  };
  expect([await titleAfter(runs[2]), await titleAfter(runs[0])]).toEqual(['My password is CANARY', 'Second']);
  await api.request('PATCH', '/conversations/c', { title: 'Mine' });
  expect(await titleAfter(runs[1])).toBe('Mine');
});

test("a deleted run goes from the summaries in other runs' logs, which still read as they did", async () => {
  const store = await openStore();
  const { api, model } = await world(undefined, { env: store.env });
  const runs = [];
  for (const message of ['Hello', 'CANARY', 'More', 'More']) runs.push(await say(api, message));
  model.script = [{ text: 'The user said CANARY.' }];
  const { run_id } = (await api.post('/conversations/c/compact')).body;
  const before = await api.get(`/runs/${run_id}`);
  await remove(api, runs[1]);
  expect(await store.count(`log WHERE entries LIKE '%CANARY%'`)).toBe(0);
  expect(await store.count(`messages WHERE body LIKE '%CANARY%' OR summary IS NOT NULL`)).toBe(0);
  expect(await api.get(`/runs/${run_id}`)).toEqual(before);
});

test('a delete that was cut short is finished by housekeeping, however many batches it takes', async () => {
  const store = await openStore();
  const { api } = await world(undefined, { env: store.env });
  const messages = Array.from({ length: 250 }, () => ({ role: 'user', content: 'x'.repeat(5000) }));
  await api.chat({ conversation_id: 'c', messages, compact_at_tokens: 1e6 });
  const kept = await api.chat({ conversation_id: 'kept' });
  const [{ key }] = await store.database.all(`SELECT key FROM conversations WHERE id = '"c"'`);
  await store.database.transaction((sql) => discardConversation(sql, key));
  await expect.poll(() => store.count('trash')).toBe(0);
  expect(await store.database.all('SELECT DISTINCT run_id FROM log UNION SELECT run_id FROM messages')).toEqual([
    { run_id: kept.run_id },
  ]);
});

test('a row that the disk has no room to erase holds up no other, and goes later', async () => {
  const clock = testClock();
  const { database } = await openStore();
  for (const [id, size] of Object.entries({ A: 1e6, B: 10 })) {
    await database.run('INSERT INTO log (run_id, position, entries) VALUES (?, 0, ?)', id, 'x'.repeat(size));
    await database.run(`INSERT INTO trash (id, kind, owner, due_at) VALUES (?, 'run', '"ann"', 0)`, id);
  }
  const left = async (sql) => (await sql.all('SELECT run_id FROM log')).map(({ run_id }) => run_id);
  let isFull = true;
  const repeatable = (_, work) =>
    database.transaction(async (sql) => {
      const result = await work(sql);
      if (isFull && !(await left(sql)).includes('A')) throw new StoreError('Full.', { transient: false });
      return result;
    });
  const trash = new Trash(database, { repeatable });
  await trash.empty('ann');
  expect(await left(database)).toEqual(['A']);
  isFull = false;
  clock.advance(5000);
  await trash.tidy(() => true);
  expect(await left(database)).toEqual([]);
});

test.each([
  ['cancelled', (api, { runId }) => api.cancel(runId)],
  ['interrupted', (api) => api.open({ conversation_id: 'c', if_busy: 'interrupt' })],
])('a run that is %s in the queue names no message, and one that had its turn does', async (_, stop) => {
  const { api } = await world([{ text: 'x', end: 'hang' }]);
  const active = await api.open({ conversation_id: 'c' });
  const queued = await api.open({ conversation_id: 'c', if_busy: 'queue' });
  await stop(api, queued);
  await api.cancel(active.runId);
  for (const run of [await queued.end(), await api.get(`/runs/${queued.runId}`)])
    expect([run.user_message_id, run.message_id]).toEqual([undefined, queued.runId]);
  const { user_message_id } = await active.end();
  expect((await api.get('/conversations/c/messages')).data[0].id).toBe(user_message_id);
});
