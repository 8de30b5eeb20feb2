import type { Logger } from 'pino';
import { findCall } from '../../log/calls.ts';
import type { Call, RunState } from '../../log/state.ts';
import { Refusal } from '../../protocol/refusal.ts';
import { type InboxStore, replyPosting } from '../../store/inbox-store.ts';
import { clock, type Timer } from '../../support/clock.ts';
import { MAX_TIMER_MS } from '../../support/timers.ts';
import type { Execution, OpenQuestion } from './execution.ts';

export const MAX_HELD_CALLS = 1000;
/** A wait that expires ends its call. This is for one whose run has never come back. */
const GRACE_MS = 60_000;

interface Held {
  execution: Execution;
  asked: OpenQuestion;
  timer: Timer;
}

/** The tools that wait in this node's memory for an answer, while their runs may be paused. */
export class HeldCalls {
  readonly #inbox: InboxStore;
  readonly #logger: Logger;
  /** By run, and then by step. */
  readonly #runs = new Map<string, Map<number, Held>>();
  #count = 0;

  constructor(inbox: InboxStore, logger: Logger) {
    this.#inbox = inbox;
    this.#logger = logger;
  }

  get isFull(): boolean {
    return this.#count >= MAX_HELD_CALLS;
  }

  /** The call's wait must be committed. If the tool stops asking, that ends the wait. */
  hold({ id, owner }: RunState, { step, earlierWaits, wait }: Call, execution: Execution, asked: OpenQuestion): void {
    const limitMs = Math.min((wait?.expiresAt ?? 0) - clock.now() + GRACE_MS, MAX_TIMER_MS);
    const timer = clock.after(limitMs, () => this.#release(id, step)).unref();
    this.#runs.set(id, (this.#runs.get(id) ?? new Map()).set(step, { execution, asked, timer }));
    this.#count++;
    execution.watch(() => {
      if (execution.isAsking(asked)) return;
      execution.watch(undefined);
      this.#inbox.post({ id, owner }, [replyPosting({ step, earlierWaits }, { type: 'withdrawn' })]).catch((error) => {
        // A refusal means that the answer got there first.
        if (!(error instanceof Refusal)) this.#logger.warn({ err: error, run_id: id }, 'a wait could not be ended');
      });
    });
  }

  has(runId: string, step: number): boolean {
    return this.#runs.get(runId)?.has(step) ?? false;
  }

  take(runId: string, step: number): Held | undefined {
    const calls = this.#runs.get(runId);
    const held = calls?.get(step);
    if (!calls || !held) return undefined;
    calls.delete(step);
    if (calls.size === 0) this.#runs.delete(runId);
    this.#count--;
    clock.cancel(held.timer);
    held.execution.watch(undefined);
    return held;
  }

  /** Stops the tools of calls that have been given a result without them, or have been undone. */
  releaseEnded({ id, iterations }: RunState): void {
    for (const step of this.#runs.get(id)?.keys() ?? []) {
      const call = findCall(iterations.at(-1), step);
      if (!call || call.result) this.#release(id, step);
    }
  }

  releaseRun(runId: string): void {
    for (const step of this.#runs.get(runId)?.keys() ?? []) this.#release(runId, step);
  }

  close(): void {
    for (const runId of this.#runs.keys()) this.releaseRun(runId);
  }

  #release(runId: string, step: number): void {
    this.take(runId, step)?.execution.stop('cancelled', 'The call no longer waits for an answer.');
  }
}
