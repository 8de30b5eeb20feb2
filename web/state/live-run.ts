import type { Run, RunState } from '../../client/index.ts';
import { client, report } from './server.ts';
import { fetchForks, thread, updateLastTurn } from './thread.ts';
import type { Pending, Summary } from './turn.ts';

export type Answer = NonNullable<NonNullable<Parameters<Run['resume']>[0]>['answers']>[number];

/** Keeps the thread's last turn in step with its run. */
export class LiveRun {
  readonly #run: Run;
  readonly #unsubscribe: () => void;
  #watcher: Run | undefined;

  constructor(run: Run) {
    this.#run = run;
    this.#unsubscribe = run.subscribe((state) => this.#show(state));
  }

  /** The run goes on without the page. */
  leave(): void {
    this.#unsubscribe();
    this.#watcher?.close();
    this.#run.close();
  }

  stop(): void {
    this.#run.stop().catch(report);
  }

  /** Answers a call, or with none takes the next step. */
  async resume(answer?: Answer): Promise<void> {
    updateLastTurn({ notUndone: undefined });
    await this.#run.resume({ answers: answer && [answer], background: true });
    this.#run.reconnect();
  }

  async undo(): Promise<void> {
    const effects = await this.#run.undo();
    updateLastTurn({ notUndone: effects.map(({ name }) => name) });
  }

  #show({ steps, connection, done, error }: RunState): void {
    this.#watcher?.close();
    thread.set({ isReconnecting: connection === 'reconnecting' });
    // A run that is joined starts with no steps, and the stored ones are already on screen.
    if (steps.length > 0) updateLastTurn({ steps });
    if (done?.stop_reason === 'paused') this.#pause(done, done.pending ?? []);
    else if (done) this.#end(done);
    else if (!error) updateLastTurn({ phase: 'running' });
    else if ('run_id' in error.details && !error.status) this.#end(error.details as unknown as Summary, error.message);
    else if (error.status === 404) this.#end(undefined, error.message);
    else report(error, () => this.#run.reconnect());
  }

  #pause(summary: Summary & { run_id: string }, pending: Pending[]): void {
    updateLastTurn({ phase: 'paused', summary, pending });
    if (!pending.some(({ kind, role, question }) => kind === 'callback' || role || question !== undefined)) return;
    // The wait may be ended elsewhere. A stream that waits tells of that, but not of the next pause, so it only watches.
    const watcher = client.follow(summary.run_id, { wait: true });
    this.#watcher = watcher;
    const unsubscribe = watcher.subscribe(({ steps }) => {
      if (!steps.some(({ id, status }) => status !== 'waiting' && pending.some(({ step_id }) => step_id === id)))
        return;
      unsubscribe();
      this.#run.reconnect();
    });
  }

  #end(summary: Summary | undefined, failure?: string): void {
    updateLastTurn({ phase: 'ended', summary, failure, pending: [] });
    const { id, turns } = thread.value;
    const last = turns.at(-1);
    const isPlainReply = last?.request && !last.request.parent_message_id;
    if (!id || isPlainReply) return;
    fetchForks(id).then((forks) => thread.value.id === id && !thread.value.leaf && thread.set({ forks }), report);
  }
}
