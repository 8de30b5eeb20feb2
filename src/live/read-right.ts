import type { RunState } from '../log/state.ts';
import { type Refusal, unauthorized } from '../protocol/refusal.ts';
import { clock, type Timer } from '../support/clock.ts';
import { MAX_TIMER_MS } from '../support/timers.ts';
import type { Feed } from './feed.ts';
import { noSuchRun } from './feeds.ts';

/** What someone other than a run's owner may do, as the run stands. */
export interface Guest {
  mayRead(state: RunState): boolean;
  /** Whether they may stay through this pause. */
  mayWait(state: RunState): boolean;
}

export interface RightOptions {
  /** When the reader's credential expires. */
  until?: number;
  guest?: Guest;
}

/** A reader's right to read. It is asked before every event, because a stream outlasts the check that opened it. */
export class ReadRight {
  readonly #feed: Feed;
  readonly #guest: Guest | undefined;
  #until: number | undefined;
  readonly #timer: Timer | undefined;

  constructor(feed: Feed, { until, guest }: RightOptions, onExpiry: () => void) {
    this.#feed = feed;
    this.#guest = guest;
    this.#until = until;
    if (until === undefined) return;
    this.#timer = clock.after(Math.min(Math.max(0, until - clock.now()), MAX_TIMER_MS), () => {
      // A timer can be a little ahead of the clock.
      this.#until = -Infinity;
      onExpiry();
    });
  }

  get mayWait(): boolean {
    return this.#guest?.mayWait(this.#feed.state) ?? true;
  }

  /** Nothing, while the right holds. */
  refusal(): Refusal | undefined {
    const { state, isDeleted } = this.#feed;
    if (isDeleted || this.#guest?.mayRead(state) === false) return noSuchRun(state.id);
    if (this.#until === undefined || clock.now() < this.#until) return undefined;
    return unauthorized('The token has expired. The run goes on: follow it with a new one.');
  }

  release(): void {
    clock.cancel(this.#timer);
  }
}
