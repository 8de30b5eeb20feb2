/** Node's timers fire at once beyond this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** Rejects if the work has not settled in time. The work itself goes on. */
export function withinTime<T>(work: T | Promise<T>, ms: number): T | Promise<T> {
  if (!(work instanceof Promise)) return work;
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(new Error(`No answer came within ${ms} ms.`)), ms);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
