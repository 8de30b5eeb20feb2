import { isObject } from '../support/json.ts';

const MAX_TIMEOUT_MS = 366 * 24 * 3_600_000;

/** How a tool ends that has left its result to a callback. */
export class Deferral {
  readonly timeoutMs: number | undefined;

  constructor(options: unknown = {}) {
    if (!isObject(options) || Object.keys(options).some((name) => name !== 'timeoutMs'))
      throw new TypeError('defer: its only option is timeoutMs, as in defer({ timeoutMs: 60000 }).');
    const { timeoutMs } = options;
    if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS))
      throw new RangeError(
        `defer: timeoutMs must be a number above 0, and at most ${MAX_TIMEOUT_MS}, which is a year.`,
      );
    this.timeoutMs = timeoutMs;
  }
}
