import { expect, onTestFinished, test, vi } from 'vitest';
import { Feeds } from '../../../src/live/feeds.ts';
import { Journal } from '../../../src/live/journal.ts';
import { openStore } from '../../../src/store/store.ts';
import { commitSoon, nextTurn } from '../../../src/support/event-loop.ts';
import { newId } from '../../../src/support/ids.ts';
import { Memory } from '../../../src/support/memory.ts';
import { ALWAYS_START, start } from '../../helpers/log.js';

/** Makes the event loop seem busy or idle, and stops the timers. */
async function loadEventLoop(isBusy) {
  const spy = vi.spyOn(performance, 'eventLoopUtilization');
  spy.mockImplementation(() => ({ active: isBusy ? performance.now() * 1e6 : 0 }));
  while (spy.mock.calls.length === 0) await new Promise(commitSoon);
  vi.useFakeTimers({ toFake: ['setTimeout'] });
  onTestFinished(() => {
    vi.runOnlyPendingTimers();
    vi.useRealTimers();
    spy.mockRestore();
  });
}

test.each([
  ['on a busy node with several runs, entries after the first step wait and share a row', true, true, [1, 2]],
  ['on a node with time to spare, no entry waits', false, true, [1, 1, 1]],
  ['a run that has its node to itself never waits', true, false, [1, 1, 1]],
])('%s', async (_, isBusy, hasCompany, rowSizes) => {
  const store = await openStore('sqlite::memory:', 10_000);
  onTestFinished(() => store.close());
  const [id, first] = [newId(), start()];
  await store.runs.create({ id, node: 'node', start: first, reserves: 0 }, ALWAYS_START);
  const feed = new Feeds(store, new Memory(2 ** 30)).adopt(id, first);
  const options = { store: store.runs, epoch: 1, patienceMs: 0, hasCompany: () => hasCompany, onFailure() {} };
  const journal = new Journal(feed, options);

  await loadEventLoop(isBusy);
  for (const content of ['first', 'second', 'third']) {
    journal.append({ type: 'notice', code: 'retry', content });
    for (let turn = 0; turn < 5; turn++) await nextTurn();
  }
  vi.runOnlyPendingTimers();
  await journal.commit();

  const { rows } = await store.runs.readLog(id, 1);
  expect(rows.map((entries) => entries.length)).toEqual(rowSizes);
});
