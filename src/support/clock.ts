export interface Timer {
  /** Lets the process exit while the timer is pending. */
  unref(): Timer;
}

export interface Clock {
  /** Milliseconds since 1970, for what is stored or shown. It can jump. */
  now(): number;
  /** Milliseconds from no moment in particular, for durations. It never goes back. */
  monotonic(): number;
  after(ms: number, task: () => void): Timer;
  every(ms: number, task: () => void): Timer;
  cancel(timer: Timer | undefined): void;
}

/** Where all time comes from. */
export let clock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  after: (ms, task) => setTimeout(task, ms),
  every: (ms, task) => setInterval(task, ms),
  cancel: (timer) => clearTimeout(timer as NodeJS.Timeout | undefined),
};

/** For tests. Returns the clock that was in use. */
export function replaceClock(replacement: Clock): Clock {
  const replaced = clock;
  clock = replacement;
  return replaced;
}
