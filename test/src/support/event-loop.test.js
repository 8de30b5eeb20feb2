import { setImmediate as nextImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { afterIo, isBacklogged, nextTurn, noteConnection } from '../../../src/support/event-loop.ts';

test('a flood of tasks is done in order, over several turns', async () => {
  const done = [];
  const numbers = Array.from({ length: 2000 }, (_, at) => at);
  for (const number of numbers) afterIo(() => done.push(number));
  expect(isBacklogged()).toBe(true);
  await nextImmediate();
  expect(done.length).toBeLessThan(500);
  await nextTurn();
  expect([done, isBacklogged()]).toEqual([numbers, false]);
});

test.each([
  ['until a turn brings none', 0, 100],
  ['but not for long', 5, 4],
])('tasks stand back for new connections, %s', async (_, msPerTurn, turnsWaited) => {
  let turns = 0;
  const now = vi.spyOn(performance, 'now').mockImplementation(() => turns * msPerTurn);
  onTestFinished(() => now.mockRestore());
  const waited = new Promise((resolve) => afterIo(() => resolve(turns)));
  for (; turns < 100; turns++) {
    noteConnection();
    await nextImmediate();
  }
  expect(await waited).toBe(turnsWaited);
  await nextTurn();
});

test('a task that throws holds up no other', async () => {
  let turn;
  const immediate = vi.spyOn(globalThis, 'setImmediate').mockImplementationOnce((run) => {
    turn = run;
  });
  onTestFinished(() => immediate.mockRestore());
  afterIo(() => {
    throw new Error('Broken');
  });
  const next = new Promise((resolve) => afterIo(() => resolve('done')));
  expect(turn).toThrow('Broken');
  expect(await next).toBe('done');
});
