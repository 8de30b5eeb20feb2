import { onTestFinished } from 'vitest';
import { replaceClock } from '../../src/support/clock.ts';

export const MINUTE = 60_000;

/**
 * Gives the servers in this process a clock that `advance` moves ahead, until the test ends. It also runs by itself,
 * because sockets need it to. So give a limit that is under test minutes, which no busy machine uses up by accident.
 */
export function testClock() {
  const timers = new Set();
  let skipped = 0;
  let setBy = 0;
  const monotonic = () => performance.now() + skipped;

  function arm(timer) {
    clearTimeout(timer.handle);
    timer.handle = setTimeout(fire, Math.max(0, timer.dueAt - monotonic()), timer);
    if (!timer.keepsAlive) timer.handle.unref();
  }

  function cancel(timer) {
    clearTimeout(timer?.handle);
    timers.delete(timer);
  }

  function fire(timer) {
    if (timer.period) arm(Object.assign(timer, { dueAt: monotonic() + timer.period }));
    else cancel(timer);
    timer.task();
  }

  function schedule(ms, task, period) {
    const timer = { dueAt: monotonic() + ms, task, period, keepsAlive: true };
    timer.unref = () => {
      timer.keepsAlive = false;
      timer.handle.unref();
      return timer;
    };
    timers.add(timer);
    arm(timer);
    return timer;
  }

  const real = replaceClock({
    now: () => Date.now() + Math.round(skipped) + setBy,
    monotonic,
    after: (ms, task) => schedule(ms, task),
    every: (ms, task) => schedule(ms, task, ms),
    // A timer may be older than this clock.
    cancel: (timer) => (timer?.task ? cancel(timer) : real.cancel(timer)),
  });
  onTestFinished(() => {
    for (const timer of timers) cancel(timer);
    replaceClock(real);
  });

  return {
    /** Sets the date and time ahead or back, as an operator can. No time passes. */
    set(ms) {
      setBy += ms;
    },
    /** Time passes and no timer fires, as for a process that is stopped. */
    freeze(ms) {
      skipped += ms;
      for (const timer of timers) timer.dueAt += ms;
    },
    /** Fires the timers that fall due, in their order. */
    advance(ms) {
      const end = skipped + ms;
      for (;;) {
        const [next] = [...timers].sort((a, b) => a.dueAt - b.dueAt);
        const needed = next ? next.dueAt - performance.now() : Infinity;
        if (needed > end) break;
        skipped = Math.max(skipped, needed);
        fire(next);
      }
      skipped = end;
      for (const timer of timers) arm(timer);
    },
  };
}
