import { once } from 'node:events';
import { type ResourceLimits, Worker } from 'node:worker_threads';
import { Semaphore } from './semaphore.ts';
import { abortAfter, untilAborted } from './timers.ts';

export class WorkerTimeout extends Error {}

/**
 * Runs work that must not hold up the event loop, a few jobs at a time. Each job has a thread of its own,
 * so it can be ended at any point and leaves nothing behind. The script reads `workerData` and posts one message.
 */
export class Workers<Job, Result> {
  readonly #script: URL;
  readonly #resourceLimits: ResourceLimits;
  readonly #threads: Semaphore;

  constructor(script: URL, atOnce: number, resourceLimits: ResourceLimits) {
    this.#script = script;
    this.#threads = new Semaphore(atOnce);
    this.#resourceLimits = resourceLimits;
  }

  /** `timeoutMs` counts from when the job gets its thread. */
  async run(job: Job, timeoutMs: number, signal: AbortSignal): Promise<Result> {
    const permit = this.#threads.acquire();
    try {
      await untilAborted(permit.granted, signal);
      return await this.#runOnThread(job, timeoutMs, signal);
    } finally {
      permit.release();
    }
  }

  async #runOnThread(job: Job, timeoutMs: number, signal: AbortSignal): Promise<Result> {
    const timeout = abortAfter(timeoutMs);
    let worker: Worker | undefined;
    try {
      // The server's variables and Node flags are none of the job's business.
      worker = new Worker(this.#script, {
        workerData: job,
        resourceLimits: this.#resourceLimits,
        env: {},
        execArgv: [],
      });
      // An error that comes after the wait below has ended would otherwise end the process.
      worker.on('error', () => {});
      const answered = once(worker, 'message', { signal: AbortSignal.any([signal, timeout]) });
      worker.unref();
      return (await answered)[0];
    } catch (error) {
      throw timeout.aborted ? new WorkerTimeout() : error;
    } finally {
      await worker?.terminate();
    }
  }
}
