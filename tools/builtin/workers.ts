import { once } from 'node:events';
import { type ResourceLimits, Worker } from 'node:worker_threads';

export class WorkerTimeout extends Error {}

/**
 * Runs work that must not hold up the event loop, a few jobs at a time. Each job has a thread of its own,
 * so it can be ended at any point and leaves nothing behind. The script reads `workerData` and posts one message.
 */
export class Workers<Job, Answer> {
  private readonly script: URL;
  private readonly resourceLimits: ResourceLimits;
  private readonly waiting = new Set<() => void>();
  private free: number;

  constructor(script: URL, atOnce: number, resourceLimits: ResourceLimits) {
    this.script = script;
    this.free = atOnce;
    this.resourceLimits = resourceLimits;
  }

  /** `timeoutMs` counts from the job's turn. */
  async run(job: Job, timeoutMs: number, signal: AbortSignal): Promise<Answer> {
    await this.takeTurn(signal);
    const timeout = AbortSignal.timeout(timeoutMs);
    let worker: Worker | undefined;
    try {
      // The server's variables and Node flags are none of the job's business.
      worker = new Worker(this.script, { workerData: job, resourceLimits: this.resourceLimits, env: {}, execArgv: [] });
      // An error that comes after the wait below has ended would otherwise end the process.
      worker.on('error', () => {});
      const answered = once(worker, 'message', { signal: AbortSignal.any([signal, timeout]) });
      worker.unref();
      return (await answered)[0];
    } catch (error) {
      throw timeout.aborted ? new WorkerTimeout() : error;
    } finally {
      await worker?.terminate();
      this.passTurn();
    }
  }

  private async takeTurn(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.free > 0) {
      this.free--;
      return;
    }
    await new Promise<void>((resolve, reject) => {
      this.waiting.add(resolve);
      signal.addEventListener('abort', () => this.waiting.delete(resolve) && reject(signal.reason), { once: true });
    });
  }

  private passTurn(): void {
    const [next] = this.waiting;
    if (next) {
      this.waiting.delete(next);
      next();
    } else this.free++;
  }
}
