import { AsyncLocalStorage } from 'node:async_hooks';
import type { Logger } from 'pino';
import { clock, type Timer } from './clock.ts';

// An error that is thrown by a timer or a listener has no caller to catch it, and would end the process.

/**
 * Before Node 24, tracing slows down every promise of the process a little.
 * So it starts with the first traced work, and stops when there has been none for this long.
 */
const LINGER_MS = 60_000;

const traces = new AsyncLocalStorage<Trace | undefined>();
let open = 0;
let switchOff: Timer | undefined;

/** Catches the errors that nothing else does, of what some work has set going. All others end the process as ever. */
export class Trace {
  /** A connection that the work has opened may keep this for long, so it must hold nothing large. */
  readonly #log: Logger;
  #onError: ((error: unknown) => void) | undefined;

  constructor(log: Logger, onError: (error: unknown) => void) {
    this.#log = log;
    this.#onError = onError;
    if (open++ === 0 && !switchOff) process.on('uncaughtExceptionMonitor', onUncaught);
    clock.cancel(switchOff);
  }

  run<T>(work: () => T): T {
    return traces.run(this, work);
  }

  handle(error: unknown): void {
    this.#log.error({ err: error }, 'uncaught error');
    this.#onError?.(error);
  }

  /** The work is over. Errors from what it has left behind are only logged. */
  close(): void {
    this.#onError = undefined;
    if (--open === 0) switchOff = clock.after(LINGER_MS, stopTracing).unref();
  }
}

/** For our own code, where traced work calls it. */
export const untraced = <T>(work: () => T): T => (open > 0 ? traces.run(undefined, work) : work());

/** For a listener of `unhandledRejection`, which keeps such errors from `onUncaught`. False if the error has no trace. */
export function handleStrayError(error: unknown): boolean {
  const trace = traces.getStore();
  if (trace) traces.run(undefined, () => trace.handle(error));
  return trace !== undefined;
}

/** A monitor changes nothing by itself. Node looks for listeners only after it, so one can be added for this error alone. */
function onUncaught(error: unknown): void {
  if (handleStrayError(error)) process.once('uncaughtException', () => {});
}

function stopTracing(): void {
  switchOff = undefined;
  traces.disable();
  process.off('uncaughtExceptionMonitor', onUncaught);
}
