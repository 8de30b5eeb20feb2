import { expect, onTestFinished, test, vi } from 'vitest';
import { claimOn } from '../../../src/store/lease-store.ts';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { Strays } from '../../../src/worker/strays.ts';
import { MINUTE } from '../../helpers/clock.js';
import { storeOfAnotherNode } from '../../helpers/other-node.js';
import { scriptedModel, serve } from '../../helpers/world.js';

/** The node `other`, which is alive, and holds every run that is added. */
async function livingNode() {
  const { store, addRun } = await storeOfAnotherNode();
  const { leases } = store;
  await leases.take('other', MINUTE);
  const driven = new Set();
  const strays = new Strays(leases, { node: 'other' }, (id) => driven.has(id));
  const held = async () => [...(await leases.heldBy('other')).keys()].sort();
  async function claimAgain() {
    const [run] = await leases.unheld('other', { limit: 1 });
    expect(await leases.claim(run, 'other', claimOn(run))).toBe(true);
  }
  return { leases, addRun, driven, strays, held, claimAgain };
}

test('a run that is claimed and dropped again before its release is answered is released again', async () => {
  const { leases, addRun, strays, held, claimAgain } = await livingNode();
  const id = await addRun();
  const release = leases.release.bind(leases);
  vi.spyOn(leases, 'release').mockImplementationOnce(async (...given) => {
    await release(...given);
    await claimAgain();
    strays.add(id, 'hand-over');
  });
  strays.add(id, 'hand-over');
  await strays.release();
  await strays.release();
  expect(await held()).toEqual([]);
});

test('a run is not released while it is being taken again', async () => {
  const { addRun, strays, held } = await livingNode();
  const id = await addRun();
  strays.add(id, 'hand-over');
  await strays.whileTaking(id, () => strays.release());
  expect(await held()).toEqual([id]);
  await strays.release();
  expect(await held()).toEqual([]);
});

test('a search frees no run that is driven or being taken', async () => {
  const { addRun, driven, strays, held } = await livingNode();
  const [busy, coming] = [await addRun(), await addRun(), await addRun()];
  driven.add(busy);
  await strays.whileTaking(coming, () => strays.search());
  expect(await held()).toEqual([busy, coming]);
  await strays.search();
  expect(await held()).toEqual([busy]);
});

test('nor one that has been claimed anew since the search began', async () => {
  const { leases, addRun, strays, held, claimAgain } = await livingNode();
  const id = await addRun();
  const before = await leases.heldBy('other');
  await leases.release(id, 'other', 'hand-over');
  await claimAgain();
  vi.spyOn(leases, 'heldBy').mockResolvedValueOnce(before);
  await strays.search();
  expect(await held()).toEqual([id]);
});

test('a run goes on when its claim reaches the store long after the node has given up on it', async () => {
  const { url, store, addRun } = await storeOfAnotherNode();
  await store.leases.take('other', 60 * MINUTE);
  const id = await addRun();
  const api = await serve(await scriptedModel([{ text: 'ok' }]), { env: { DATABASE_URL: url, LEASE_MS: '1000' } });
  const opened = await openDatabase(url, 'DATABASE_URL', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  await opened.database.run(`UPDATE runs SET node = (SELECT id FROM nodes WHERE id <> 'other'), epoch = 2`);
  expect((await (await api.follow(id)).end()).content).toBe('ok');
});
