import { expect, test, vi } from 'vitest';
import { Feeds } from '../../../src/live/feeds.ts';
import { MEGABYTE, Memory } from '../../../src/support/memory.ts';
import { Capacity } from '../../../src/worker/capacity.ts';
import { Claims } from '../../../src/worker/claims.ts';
import { Strays } from '../../../src/worker/strays.ts';
import { storeOfAnotherNode } from '../../helpers/other-node.js';

/** A run that is ready to go, and a node that claims it. `beforeReply` comes between its first claim and the reply. */
async function claiming(beforeReply) {
  const { store, addRun } = await storeOfAnotherNode();
  const id = await addRun();
  await store.leases.release(id, 'other', undefined);
  await store.leases.take('this', 60_000);
  const claim = store.leases.claim.bind(store.leases);
  const claimed = vi.spyOn(store.leases, 'claim').mockImplementationOnce(async (...args) => {
    const isClaimed = await claim(...args);
    await beforeReply({ store, id, claims });
    return isClaimed;
  });
  const memory = new Memory(64 * MEGABYTE);
  const capacity = new Capacity(memory, 0);
  const [drive, error] = [vi.fn(), vi.fn()];
  const lease = { node: 'this' };
  const strays = new Strays(store.leases, lease, () => false);
  const parts = { store, memory, capacity, feeds: new Feeds(store, memory), lease, strays, leaseMs: 10_000 };
  const claims = new Claims({ ...parts, wants: () => drive.mock.calls.length === 0, drive, logger: { error } });
  await claims.claimRunnable(id);
  return { claimed, capacity, drive, error };
}

test('a run that is deleted between its claim and its loading is no error, and gives its place back', async () => {
  const { claimed, capacity, drive, error } = await claiming(({ store, id }) =>
    store.eraser.deleteRun({ id, owner: 'local', input: [] }, () => {}),
  );
  expect(claimed).toHaveResolvedWith(true);
  expect([drive.mock.calls, error.mock.calls, capacity.isIdle]).toEqual([[], [], true]);
});

test('a run that is freed while the reply to its claim is on its way does not get two drivers', async () => {
  let second;
  const { drive } = await claiming(async ({ store, id, claims }) => {
    await store.leases.release(id, 'this', undefined);
    second = claims.claimRunnable(id);
    // More writes than the second claim would need to get its run driven.
    for (let writes = 0; writes < 30; writes++) await store.leases.take('this', 60_000);
  });
  await second;
  expect(drive).toHaveBeenCalledTimes(1);
});
