import { expect, test } from 'vitest';
import { Feeds } from '../../../src/live/feeds.ts';
import { MEGABYTE, Memory } from '../../../src/support/memory.ts';
import { storeOfAnotherNode } from '../../helpers/other-node.js';

test('rows that arrive after the last reader has left take no memory', async () => {
  const { store, addRun } = await storeOfAnotherNode();
  const runId = await addRun();
  const memory = new Memory(MEGABYTE);
  const feeds = new Feeds(store, memory);
  const followed = await feeds.use(runId, (feed) => feed);
  const entries = [{ type: 'notice', code: 'limit_reached', content: 'Late', at: 0 }];
  await store.runs.append({ runId, epoch: 1, row: 1, entries });
  await feeds.refresh(followed);
  expect(memory.used).toBe(0);
});
