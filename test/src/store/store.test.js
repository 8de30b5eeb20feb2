import { expect, onTestFinished, test } from 'vitest';
import { claimOn } from '../../../src/store/lease-store.ts';
import { openStore } from '../../../src/store/store.ts';
import { newId } from '../../../src/support/ids.ts';
import { emptyDatabase } from '../../helpers/database.js';
import { ALWAYS_START } from '../../helpers/log.js';

const note = (content) => ({ type: 'notice', code: 'test', content, at: 1 });

/** A store with one run, which the node `first` holds at epoch 1. */
async function storeWithRun({ leaseMs = 60_000 } = {}) {
  const store = await openStore(await emptyDatabase(), 10_000);
  onTestFinished(() => store.close());
  await store.leases.take('first', leaseMs);
  const newRun = async () => {
    const id = newId();
    const start = { type: 'run.started', format: 1, owner: 'o', spec: { model: 'p/m' }, input: [], at: 1 };
    await store.runs.create({ id, node: 'first', start, reserves: 0 }, ALWAYS_START);
    return id;
  };
  const runId = await newRun();
  const append = (fields) => store.runs.append({ runId, epoch: 1, row: 1, entries: [note('a')], ...fields });
  const logged = async () => (await store.runs.readLog(runId, 1)).rows.flat().map(({ content }) => content);
  return { store, runId, newRun, append, logged };
}

const unheldFor = (store, node) => store.leases.unheld(node, { limit: 10 });

test('a living lease is respected', async () => {
  const { store, runId } = await storeWithRun();
  await store.leases.take('second', 60_000);
  const guess = { id: runId, epoch: 1, node: 'first', crashes: 0 };
  expect([await unheldFor(store, 'second'), await store.leases.claim(guess, 'second', claimOn(guess))]).toEqual([
    [],
    false,
  ]);
});

test('of many nodes that find a lease expired, one gets the run, and the old one can write nothing', async () => {
  const { store, runId, append, logged } = await storeWithRun({ leaseMs: -1 });
  const nodes = ['a', 'b', 'c', 'd', 'e'];
  await Promise.all(nodes.map((node) => store.leases.take(node, 60_000)));
  expect(await unheldFor(store, 'a node without a lease')).toEqual([]);
  const [run] = await unheldFor(store, 'a');
  expect([run.id, claimOn(run)]).toEqual([runId, { epoch: 2, after: 'crash', crashes: 1 }]);
  const claims = await Promise.all(nodes.map((node) => store.leases.claim(run, node, claimOn(run))));
  expect(claims.filter(Boolean)).toHaveLength(1);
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
  expect(claimOn(await store.leases.runnable(runId))).toEqual({ epoch: 3, after: undefined, crashes: 0 });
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
