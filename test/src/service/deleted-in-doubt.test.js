import { expect, onTestFinished, test, vi } from 'vitest';
import { StoreError } from '../../../src/store/database.ts';
import { openStore as connect } from '../../../src/store/store.ts';
import { leaveTombstone } from '../../../src/store/tombstones.ts';
import { Transactions } from '../../../src/store/transactions.ts';
import { Trash } from '../../../src/store/trash.ts';
import { belowIdsSince, newId } from '../../../src/support/ids.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { openStore, upload } from '../../helpers/files.js';
import { until } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const DAY = 24 * 60 * MINUTE;
const owner = 'local';
const lost = () => new StoreError('The database cannot be reached.', { transient: true, cause: undefined });

/** A server, and the store as another node has it. */
async function twoNodes(env, script = [{ text: 'ok' }]) {
  const store = await openStore();
  const tools = [spyTool('gated', { approval: true }).tool];
  const server = await world(script, { tools, env: { ...store.env, ...env } });
  const other = await connect(store.env.DATABASE_URL, 10_000);
  onTestFinished(() => other.close());
  const deletes = {
    run: (id) => other.eraser.deleteRun({ id, owner, input: [] }, () => {}),
    conversation: async () => other.eraser.deleteConversation(owner, (await other.conversations.find(owner, 'c')).key),
    owner: () => other.ownerEraser.begin(owner, { withUsage: true }).then(() => other.ownerEraser.finish(owner)),
  };
  return { ...store, ...server, other, deletes };
}

/**
 * The next transaction that has this statement loses the reply to its commit, or with `isUndone` the commit itself.
 * `meanwhile` is given the statement's first value, and is over before the next try. `inRetry` comes before the
 * statement, should that try get so far.
 */
function loseReply(statement, meanwhile, { isUndone, inRetry } = {}) {
  const { attempt } = Transactions.prototype;
  let hasLost = false;
  const spy = vi.spyOn(Transactions.prototype, 'attempt').mockImplementation(async function (locks, work) {
    let first;
    const watched = async (sql) => {
      const run = async (text, ...values) => {
        if (statement.test(text) && hasLost) await inRetry?.(sql, values[0]);
        else if (statement.test(text)) first = values[0];
        return sql.run(text, ...values);
      };
      const result = await work({ forUpdate: sql.forUpdate, all: (...query) => sql.all(...query), run });
      if (first && isUndone) throw lost();
      return result;
    };
    const result = await attempt.call(this, locks, watched).catch((error) => first ?? Promise.reject(error));
    if (!first) return result;
    hasLost = true;
    await meanwhile(first);
    throw lost();
  });
  onTestFinished(() => spy.mockRestore());
}

const expectDeleted = ({ status, body }) =>
  expect([status, body.error?.message]).toEqual([404, expect.stringContaining('was deleted while')]);

test.each([
  ['run', {}],
  ['conversation', { conversation_id: 'c' }],
  ['owner', { conversation_id: 'c' }],
])('a request whose %s is deleted while its commit is in doubt is not stored again', async (what, request) => {
  const { api, model, count, deletes } = await twoNodes({ RATE_LIMIT_PER_MINUTE: '100' });
  loseReply(/INSERT INTO runs/, deletes[what]);
  expectDeleted(await api.post('/chat', { message: 'Hello', ...request }));
  expect([await count('runs'), await count('conversations'), model.requests]).toEqual([0, 0, []]);
  expect(await count('owners')).toBe(what === 'owner' ? 0 : 1);
});

test('nor is one whose commit and delete both come after the look', async () => {
  const { api, count } = await twoNodes();
  loseReply(/INSERT INTO runs/, () => {}, { isUndone: true, inRetry: leaveTombstone });
  expectDeleted(await api.post('/chat', { message: 'Hello' }));
  expect(await count('runs')).toBe(0);
});

test('a message that steered a run does not bring its conversation back', async () => {
  const { api, count, deletes } = await twoNodes({}, [{ calls: [call('gated')] }, { text: 'ok' }]);
  await api.chat({ conversation_id: 'c' });
  loseReply(/INSERT INTO inbox/, deletes.conversation);
  expectDeleted(await api.post('/chat', { message: 'Also', conversation_id: 'c', if_busy: 'steer' }));
  expect([await count('runs'), await count('conversations')]).toEqual([0, 0]);
});

test("nor does it bring an erased owner's name back, while the trash still has the message", async () => {
  const script = [{ calls: [call('gated')] }, { text: 'ok' }];
  const { api, count, deletes } = await twoNodes({ RATE_LIMIT_PER_MINUTE: '100' }, script);
  await api.chat({ conversation_id: 'c' });
  const emptying = vi.spyOn(Trash.prototype, 'empty').mockResolvedValue();
  onTestFinished(() => emptying.mockRestore());
  loseReply(/INSERT INTO inbox/, deletes.owner);
  expectDeleted(await api.post('/chat', { message: 'Also', conversation_id: 'c', if_busy: 'steer' }));
  expect([await count('inbox'), await count('owners')]).toEqual([1, 0]);
});

test('an upload stays deleted, though another file has its bytes', async () => {
  const { api, other } = await twoNodes();
  await upload(api, 'first.txt', 'The same');
  loseReply(/INSERT INTO files/, (id) => other.files.delete(id, owner));
  expectDeleted(await upload(api, 'second.txt', 'The same'));
  expect((await api.get('/files')).data).toMatchObject([{ name: 'first.txt' }]);
});

test('a reservation for the run of an erased owner does not store their name', async () => {
  const { api, other, count, deletes } = await twoNodes();
  const { run_id: id } = await api.chat();
  await deletes.owner();
  await other.usage.reserve({ id, owner, epoch: 1, used: 1 }, 1, () => 'granted');
  expect(await count('owners')).toBe(0);
});

test('tombstones go after a day, and a node that looks later than that does not guess', async () => {
  const clock = testClock();
  // Ids never go back, and an earlier test in this process may have made some far in the future.
  for (let ahead = MINUTE; newId() > belowIdsSince(Date.now() + ahead); ahead += DAY) clock.set(DAY);
  const { api, other, count, deletes } = await twoNodes();
  loseReply(/INSERT INTO runs/, async (id) => {
    await deletes.run(id);
    clock.set(DAY - 60 * MINUTE);
    await other.eraser.expireTombstones();
  });
  expectDeleted(await api.post('/chat', { message: 'Hello' }));
  expect(await count('tombstones')).toBe(1);
  vi.restoreAllMocks();

  loseReply(/INSERT INTO runs/, async (id) => {
    await deletes.run(id);
    clock.set(DAY + 10 * MINUTE);
    await until(async () => (await count('tombstones')) === 0 || clock.advance(1000));
  });
  const { status, body } = await api.post('/chat', { message: 'Hello' });
  expect([status, body.error.code, await count('runs')]).toEqual([503, 'outcome_unknown', 0]);
});
