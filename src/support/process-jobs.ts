/** A job's input comes in pieces, and the job itself comes last. */
export type Request<Job> = { piece: Uint8Array } | { job: Job };

/** A process that is spent is given no more jobs. */
export type Reply<Answer> = { answer: Answer; isSpent: boolean };

/** WebAssembly never gives memory back, so a process that has grown is replaced. */
const MAX_KEPT_BYTES = 250 * 1024 * 1024;

/** The main function of a script that `Processes` runs. If `work` throws, the process ends and the job fails. */
export function serveJobs<Job, Answer>(work: (job: Job, input: Buffer) => Promise<Answer>): void {
  const pieces: Uint8Array[] = [];
  process.on('message', async (request: Request<Job>) => {
    if ('piece' in request) return void pieces.push(request.piece);
    const answer = await work(request.job, Buffer.concat(pieces.splice(0)));
    process.send?.({ answer, isSpent: process.memoryUsage.rss() > MAX_KEPT_BYTES } satisfies Reply<Answer>);
  });
  // A terminal and systemd signal the whole group, and the parent may still need its answer while it shuts down.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
}
