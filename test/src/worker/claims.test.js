import { expect, test, vi } from 'vitest';
import { Feeds } from '../../../src/live/feeds.ts';
import { MEGABYTE, Memory } from '../../../src/support/memory.ts';
import { Capacity } from '../../../src/worker/capacity.ts';
import { Claims } from '../../../src/worker/claims.ts';
import { storeOfAnotherNode } from '../../helpers/other-node.js';

test('a run that is deleted between its claim and its loading is no error, and gives its place back', async () => {
  const { store, addRun } = await storeOfAnotherNode();
  const id = await addRun();
  await store.leases.release(id, 'other', undefined);
  await store.leases.take('this', 60_000);
  const claim = store.leases.claim.bind(store.leases);
  const claimed = vi.spyOn(store.leases, 'claim').mockImplementation(async (...args) => {
    const isClaimed = await claim(...args);
    await store.eraser.deleteRun({ id, owner: 'local', input: [] }, () => {});
    return isClaimed;
  });
  const memory = new Memory(64 * MEGABYTE);
  const capacity = new Capacity(memory, 0);
  const called = vi.fn();
  const parts = { store, memory, capacity, feeds: new Feeds(store, memory), lease: { node: 'this' }, leaseMs: 10_000 };
  const claims = new Claims({
    ...parts,
    wants: () => true,
    drive: called,
    strays: { add: called, noteTaking: () => () => {} },
    logger: { error: called },
  });
  await claims.claimRunnable(id);
  expect(claimed).toHaveResolvedWith(true);
  expect([called.mock.calls, capacity.isIdle]).toEqual([[], true]);
});
