import { Worker } from 'node:worker_threads';

/** A job's input comes in pieces, and the job itself comes last. */
export type Request<Job> = { piece: Uint8Array } | { job: Job };

/** A process that is spent is given no more jobs. */
export type Reply<Result> = { answer: Result; isSpent: boolean };

/** WebAssembly never gives memory back, so a process that has grown is replaced. */
const MAX_KEPT_BYTES = 250 * 1024 * 1024;

/** Nothing is ever written to stdin, so the read ends only when the parent does. */
const END_WITH_PARENT = `try { require('node:fs').readSync(0, Buffer.alloc(1)); } finally { process.kill(process.pid, 'SIGKILL'); }`;

let isBroken = false;

/** For a job that has an answer, but has left a library in a state that the next job must not meet. */
export function retireProcess(): void {
  isBroken = true;
}

/** The main function of a script that `Processes` runs. If `work` throws, the process ends and the job fails. */
export function serveJobs<Job, Result>(work: (job: Job, input: Buffer) => Promise<Result>): void {
  const pieces: Uint8Array[] = [];
  process.on('message', async (request: Request<Job>) => {
    if ('piece' in request) return void pieces.push(request.piece);
    const answer = await work(request.job, Buffer.concat(pieces.splice(0)));
    const isSpent = isBroken || process.memoryUsage.rss() > MAX_KEPT_BYTES;
    process.send?.({ answer, isSpent } satisfies Reply<Result>);
  });
  // On a thread, because a job may hold this one for hours, with no parent left to end it.
  new Worker(END_WITH_PARENT, { eval: true, execArgv: [] });
  // A terminal and systemd signal the whole group, and the parent may still need its answer while it shuts down.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
}
