import type { Step } from '../protocol/events.ts';
import { whenConvenient } from '../support/turn.ts';
import type { RunFailure } from './entries.ts';
import type { RunState } from './state.ts';
import { withStreamedText } from './steps.ts';

export interface FeedKeeper {
  forget(feed: Feed): void;
  /** A run that this process does not drive has gained its first listener. */
  onFollowed(feed: Feed): void;
}

/** A run in memory: the one place where its writer leaves what its readers pick up. */
export class Feed {
  readonly state: RunState;
  /** How many rows of the log, and how many of `state.changes`, are in the store. Readers see no further. */
  rows = 1;
  committed = 0;
  /** The text of each open step, in the pieces in which it came: one string would be copied on every read. */
  readonly drafts = new Map<number, string[]>();
  /** Whether this process writes the run. If not, the feed follows the store. */
  driven = false;
  /** Whether the run still waits for its turn in a conversation. */
  queued = false;
  /** How many items its inbox is known to have had. */
  posted = 0;
  /** Set when the state can no longer be trusted. Readers report the failure if there is one, and leave. */
  broken: { failure?: RunFailure } | undefined;

  private readonly listeners = new Set<() => void>();
  private readonly keeper: FeedKeeper;
  private holders = 0;
  private waking = false;

  constructor(state: RunState, keeper: FeedKeeper) {
    this.state = state;
    this.keeper = keeper;
  }

  /** The run has ended, or is at a pause that nothing has been posted to. */
  get standsStill(): boolean {
    const { ended, paused, inboxRead } = this.state;
    return ended !== undefined || (paused !== undefined && inboxRead >= this.posted);
  }

  notePosted(count: number): void {
    this.posted = Math.max(this.posted, count);
  }

  /** A feed stays in memory for as long as anyone holds it. */
  hold(): void {
    this.holders++;
  }

  release(): void {
    if (--this.holders === 0) this.keeper.forget(this);
  }

  listen(listener: () => void): void {
    const first = this.listeners.size === 0;
    this.listeners.add(listener);
    if (first && !this.driven) this.keeper.onFollowed(this);
  }

  unlisten(listener: () => void): void {
    this.listeners.delete(listener);
  }

  /** However often this is called during one read of a socket, listeners wake once: that is what merges deltas. */
  wake(): void {
    if (this.waking) return;
    this.waking = true;
    whenConvenient(this.wakeNow);
  }

  readonly wakeNow = (): void => {
    this.waking = false;
    for (const listener of this.listeners) listener();
  };

  break(failure?: RunFailure): void {
    this.broken ??= { failure };
    this.keeper.forget(this);
    // Not held back under load: a server that is stopping is about to close the readers' sockets.
    process.nextTick(this.wakeNow);
  }

  /** The steps as they stand, open ones with their text so far. */
  steps(): Step[] {
    return this.state.steps.map((step) => {
      const draft = this.drafts.get(step.index);
      return draft && step.status === 'streaming' ? withStreamedText(step, draft.join('')) : step;
    });
  }
}
