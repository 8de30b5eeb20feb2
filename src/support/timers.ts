import { clock, type Timer } from './clock.ts';

/** Node's timers fire at once beyond this. */
export const MAX_TIMER_MS = 2 ** 31 - 1;

/** With `ref: false` the wait does not keep the process alive. */
export function sleep(ms: number, { ref = true, signal }: { ref?: boolean; signal?: AbortSignal } = {}): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => {
      clock.cancel(timer);
      reject(signal?.reason);
    };
    const timer = clock.after(ms, () => {
      signal?.removeEventListener('abort', abort);
      resolve();
    });
    signal?.addEventListener('abort', abort);
    if (!ref) timer.unref();
  });
}

/** `await` also waits for these: a query builder, or the promise of another library or realm. */
const isThenable = <T>(value: T | PromiseLike<T>): value is PromiseLike<T> =>
  typeof (value as Partial<PromiseLike<T>> | null | undefined)?.then === 'function';

/** Rejects if the work has not settled in time. The work itself goes on. */
export function withinTime<T>(work: Promise<T>, ms: number): Promise<T>;
export function withinTime<T>(work: T | PromiseLike<T>, ms: number): T | Promise<T>;
export function withinTime<T>(work: T | PromiseLike<T>, ms: number): T | Promise<T> {
  if (!isThenable(work)) return work;
  const settling = Promise.resolve(work);
  return finishesWithin(settling, ms).then((isInTime) => {
    if (!isInTime) throw new Error(`No answer came within ${ms} ms.`);
    return settling;
  });
}

/** For a wait whose running out is no error: false if the work is still going. */
export async function finishesWithin(work: Promise<unknown>, ms: number): Promise<boolean> {
  let timer: Timer | undefined;
  const late = new Promise<boolean>((resolve) => {
    timer = clock.after(ms, () => resolve(false));
  });
  return Promise.race([work.then(() => true), late]).finally(() => clock.cancel(timer));
}

export function abortAfter(ms: number): AbortSignal {
  const controller = new AbortController();
  clock.after(ms, () => controller.abort(new Error(`it took over ${ms} ms`))).unref();
  return controller.signal;
}

/** The wait before a retry, counted from 0. It doubles each time. */
export const backoff = (retry: number, firstMs: number, maxMs: number): number => Math.min(firstMs * 2 ** retry, maxMs);

/** Runs a task now and then again and again, with a rest in between that keeps no process alive. The task must not reject. */
export function repeat(task: () => Promise<void>, restMs: number): { stop(): Promise<void> } {
  let timer: Timer | undefined;
  let stopped = false;
  const go = async (): Promise<void> => {
    await task();
    if (stopped) return;
    timer = clock.after(restMs, () => {
      current = go();
    });
    timer.unref();
  };
  let current = go();
  return {
    stop() {
      stopped = true;
      clock.cancel(timer);
      return current;
    },
  };
}

/** Rejects as soon as the signal fires. The work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    if (signal.aborted) abort();
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
