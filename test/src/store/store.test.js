import { expect, onTestFinished, test } from 'vitest';
import { openStore } from '../../../src/store/store.ts';
import { newId } from '../../../src/support/ids.ts';
import { emptyDatabase } from '../../helpers/database.js';
import { ALWAYS_START } from '../../helpers/log.js';

const note = (content) => ({ type: 'notice', code: 'test', content, at: 1 });

/** A store with one run, which the node `first` holds at epoch 1. */
async function storeWithRun({ leaseMs = 60_000 } = {}) {
  const store = await openStore(await emptyDatabase(), 10_000);
  onTestFinished(() => store.close());
  await store.leases.renew('first', leaseMs);
  const newRun = async () => {
    const id = newId();
    const start = { type: 'run.started', format: 1, owner: 'o', spec: {}, input: [], at: 1 };
    await store.runs.create({ id, node: 'first', start, reserves: 0 }, ALWAYS_START);
    return id;
  };
  const runId = await newRun();
  const append = (fields) => store.runs.append({ runId, epoch: 1, row: 1, entries: [note('a')], ...fields });
  const logged = async () => (await store.runs.readLog(runId, 1)).rows.flat().map(({ content }) => content);
  return { store, runId, newRun, append, logged };
}

test('a living lease is respected', async () => {
  const { store, runId } = await storeWithRun();
  expect([await store.leases.unheld(false), await store.leases.claim(runId, 'second')]).toEqual([[], undefined]);
});

test('of many nodes that find a lease expired, one gets the run, and the old one can write nothing', async () => {
  const { store, runId, append, logged } = await storeWithRun({ leaseMs: -1 });
  const nodes = ['a', 'b', 'c', 'd', 'e'];
  await Promise.all(nodes.map((node) => store.leases.renew(node, 60_000)));
  expect([await store.leases.unheld(false), await store.leases.unheld(true)]).toEqual([[runId], []]);
  const claims = await Promise.all(nodes.map((node) => store.leases.claim(runId, node)));
  expect(claims.filter(Boolean)).toEqual([{ epoch: 2, recovered: true }]);
  expect([
    await append(),
    await append({ settles: { owner: 'o', status: 'done', inboxRead: 0, tokensUsed: 9 } }),
  ]).toEqual(['fenced', 'fenced']);
  expect([await logged(), (await store.usage.standing('o')).tokensUsed]).toEqual([[], 0]);
});

test('a fenced append fails alone, and a repeated one is harmless', async () => {
  const { append, newRun, logged } = await storeWithRun();
  const other = await newRun();
  expect(await Promise.all([append({ runId: other, epoch: 7 }), append(), append()])).toEqual([
    'fenced',
    'written',
    'written',
  ]);
  expect(await logged()).toEqual(['a']);
});

test('a run settles only with its inbox read, and is charged once', async () => {
  const { store, runId, append } = await storeWithRun();
  const undo = (key) => store.inbox.post({ id: runId, owner: 'o' }, [{ item: { type: 'undo' }, key }]);
  await undo('first');
  const settle = (inboxRead, more) =>
    append({ settles: { owner: 'o', status: 'paused', inboxRead, tokensUsed: 9, wakeAt: 1 }, ...more });
  expect([await settle(0), await settle(1), await settle(1)]).toEqual(['unread_inbox', 'written', 'written']);
  expect(await settle(1, { entries: [note('of a driver that was replaced')] })).toBe('fenced');
  expect([(await store.usage.standing('o')).tokensUsed, await store.runs.overdue()]).toEqual([9, [runId]]);
  await undo('second');
  expect(await store.leases.claim(runId, 'second')).toEqual({ epoch: 3, recovered: false });
});

test('postings that race keep their places, and a refused one takes none', async () => {
  const { store, runId } = await storeWithRun();
  const post = (n, key) =>
    store.inbox.post({ id: runId, owner: 'o' }, [{ item: { type: 'resume', message: `${n}` }, key }]);
  const results = await Promise.allSettled(Array.from({ length: 20 }, (_, n) => post(n, n % 2 ? 'same' : `${n}`)));
  expect(results.flatMap(({ value }) => value ?? []).sort((a, b) => a - b)).toEqual([
    1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11,
  ]);
  expect(await store.inbox.read(runId, 0)).toHaveLength(11);
});

test('any text comes back as it went in', async () => {
  const { append, logged } = await storeWithRun();
  const texts = ['\u0000', '\\u0000', '\ud83c', "'; DROP TABLE log; -- ? $1", '🌍'.repeat(100_000)];
  await append({ entries: texts.map(note) });
  expect(await logged()).toEqual(texts);
});
