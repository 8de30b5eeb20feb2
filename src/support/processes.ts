import { type ChildProcess, fork } from 'node:child_process';
import { clock, type Timer } from './clock.ts';
import { messageOf } from './errors.ts';
import type { Reply, Request } from './process-jobs.ts';
import { Semaphore } from './semaphore.ts';
import { untilAborted } from './timers.ts';

export interface ProcessLimits {
  atOnce: number;
  /** Counted from when a process has the job's whole input, so that waiting in line costs a job nothing. */
  timeoutMs: number;
  heapMb: number;
  /** For each WebAssembly module. */
  wasmMb: number;
}

/** Its message is a predicate, such as "took more than 20 s". */
export class ProcessFailure extends Error {}

const IDLE_MS = 10_000;
const WASM_PAGES_PER_MB = 16;

/**
 * Runs jobs in child processes, a few at a time. Unlike a thread's, their WebAssembly memory can be limited.
 * A process takes one job after another, and ends when it has had none for a while. The script calls `serveJobs`.
 */
export class Processes<Job, Result> {
  readonly #script: URL;
  readonly #limits: ProcessLimits;
  readonly #places: Semaphore;
  readonly #idle = new Map<Child<Job, Result>, Timer>();

  constructor(script: URL, limits: ProcessLimits) {
    this.#script = script;
    this.#limits = limits;
    this.#places = new Semaphore(limits.atOnce);
  }

  /** The input is read only once the job has its process, and no faster than that takes it. */
  async run(job: Job, input: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<Result> {
    const permit = this.#places.acquire();
    let child: Child<Job, Result> | undefined;
    let isReusable = false;
    try {
      await untilAborted(permit.granted, signal);
      child = this.#wake() ?? new Child(this.#script, this.#limits);
      const { answer, isSpent } = await untilAborted(child.ask(job, input, this.#limits.timeoutMs), signal);
      isReusable = !isSpent;
      return answer;
    } finally {
      if (child && isReusable) this.#rest(child);
      else child?.kill();
      permit.release();
    }
  }

  #rest(child: Child<Job, Result>): void {
    child.keepParentAlive(false);
    const retire = () => {
      this.#idle.delete(child);
      child.kill();
    };
    this.#idle.set(child, clock.after(IDLE_MS, retire).unref());
  }

  #wake(): Child<Job, Result> | undefined {
    for (const [child, timer] of this.#idle) {
      clock.cancel(timer);
      this.#idle.delete(child);
      if (child.hasEnded) continue;
      child.keepParentAlive(true);
      return child;
    }
    return undefined;
  }
}

class Child<Job, Result> {
  readonly #process: ChildProcess;
  readonly #ended = new AbortController();

  constructor(script: URL, { heapMb, wasmMb }: ProcessLimits) {
    try {
      // The server's variables and Node flags are none of the job's business.
      this.#process = fork(script, {
        execArgv: [`--max-old-space-size=${heapMb}`, `--wasm-max-mem-pages=${wasmMb * WASM_PAGES_PER_MB}`],
        env: {},
        stdio: ['pipe', 'ignore', 'ignore', 'ipc'],
        serialization: 'advanced',
      });
    } catch (error) {
      throw new ProcessFailure(`failed (${messageOf(error)})`);
    }
    this.#process.on('error', (error) => this.#fail(`failed (${error.message})`));
    this.#process.on('exit', (code, signal) => this.#fail(`failed (${signal ?? `exit code ${code}`})`));
  }

  get hasEnded(): boolean {
    return this.#ended.signal.aborted;
  }

  async ask(job: Job, input: AsyncIterable<Uint8Array>, timeoutMs: number): Promise<Reply<Result>> {
    for await (const piece of input) await this.#send({ piece });
    const timer = clock.after(timeoutMs, () => this.#fail(`took more than ${timeoutMs / 1000} s`));
    try {
      const reply = new Promise<Reply<Result>>((resolve) => this.#process.once('message', resolve));
      await this.#send({ job });
      return await untilAborted(reply, this.#ended.signal);
    } finally {
      clock.cancel(timer);
    }
  }

  keepParentAlive(keeps: boolean): void {
    for (const handle of [this.#process, this.#process.channel]) handle?.[keeps ? 'ref' : 'unref']();
  }

  kill(): void {
    this.#process.kill('SIGKILL');
  }

  #send(request: Request<Job>): Promise<void> {
    // A send fails only if the process is gone, and its end says why.
    const sent = new Promise<void>((resolve) => this.#process.send?.(request, (error) => error || resolve()));
    return untilAborted(sent, this.#ended.signal);
  }

  #fail(predicate: string): void {
    this.#ended.abort(new ProcessFailure(predicate));
  }
}
