import type { Entry, Logged, RunFailure, RunStart } from '../log/entries.ts';
import { apply } from '../log/fold.ts';
import { initialState, type RunState } from '../log/state.ts';
import { recordOf, statusAfter } from '../log/views.ts';
import type { RunStatus, Step } from '../protocol/events.ts';
import type { RunRecord } from '../protocol/resources.ts';
import { withStreamedText } from '../protocol/stream.ts';
import type { StoredLog } from '../store/run-store.ts';
import { flushSoon } from '../support/event-loop.ts';
import { type Hold, MEGABYTE, type Memory, weightOf } from '../support/memory.ts';

/** A log of this weight is read in a few milliseconds. A heavier one pays for a listing with each of its rows. */
const LARGE_BYTES = MEGABYTE;

export interface FeedKeeper {
  forget(feed: Feed): void;
  /** A run that this process does not drive has gained its first listener. */
  onFollowed(feed: Feed): void;
}

/** So that each piece is weighed once. */
const draftWeights = new WeakMap<string[], { pieces: number; bytes: number }>();

/** A run in memory: the one place where its writer leaves what its readers pick up. */
export class Feed {
  readonly state: RunState;
  /** What the run's entries take of the node's memory. */
  readonly size: Hold;
  /** What its drafts took when they were last weighed. */
  readonly draftSize: Hold;
  #rows = 1;
  #committed = 0;
  readonly #drafts = new Map<number, string[]>();
  #isDriven = false;
  /** Whether the run still waits for its turn in a conversation. */
  #isQueued = false;
  #posted = 0;
  #broken: { failure?: RunFailure } | undefined;
  #isDeleted = false;
  readonly #listeners = new Set<() => void>();
  readonly #keeper: FeedKeeper;
  #holders = 0;
  #isReleased = false;
  #waking = false;

  constructor(id: string, start: Logged<RunStart>, memory: Memory, keeper: FeedKeeper) {
    this.state = initialState(id, start);
    this.size = memory.hold(weightOf(start));
    this.draftSize = memory.hold();
    this.#keeper = keeper;
  }

  /** How many rows of the log are in the store. */
  get rows(): number {
    return this.#rows;
  }

  /** How many of `state.changes` are in the store. Readers see no further. */
  get committed(): number {
    return this.#committed;
  }

  /** The text of each open step, in the pieces in which it came: one string would be copied on every read. */
  get drafts(): ReadonlyMap<number, readonly string[]> {
    return this.#drafts;
  }

  /** Too large to read just for a line in a list. */
  get isLarge(): boolean {
    return this.size.bytes > LARGE_BYTES;
  }

  /** Whether this process writes the run. If not, the feed follows the store. */
  get isDriven(): boolean {
    return this.#isDriven;
  }

  /** How many items its inbox is known to have had. */
  get posted(): number {
    return this.#posted;
  }

  /** Set when the state can no longer be trusted. Readers report the failure if there is one, and leave. */
  get broken(): { readonly failure?: RunFailure } | undefined {
    return this.#broken;
  }

  get isDeleted(): boolean {
    return this.#isDeleted;
  }

  /** The run has ended, or is at a pause that nothing has been posted to. */
  get isIdle(): boolean {
    const { ended, paused, inboxRead } = this.state;
    return ended !== undefined || (paused !== undefined && inboxRead >= this.#posted);
  }

  get status(): RunStatus {
    if (this.state.ended) return statusAfter(this.state.ended.outcome);
    if (this.#isQueued) return 'queued';
    return this.isIdle ? 'paused' : 'running';
  }

  /** This process has claimed the run, and holds the feed until `stopDriving`. */
  startDriving(): void {
    this.hold();
    this.#isDriven = true;
    this.#isQueued = false;
    this.#drafts.clear();
  }

  stopDriving(): void {
    this.#isDriven = false;
    this.release();
  }

  /** The state is about to take these entries in. */
  grow(entries: Entry | Entry[]): void {
    // A read of the store may outlast the feed's last holder, and then nobody would give this back.
    if (!this.#isReleased) this.size.resize(this.size.bytes + weightOf(entries));
  }

  weighDrafts(): void {
    let bytes = 0;
    for (const draft of this.#drafts.values()) {
      const weighed = draftWeights.get(draft) ?? { pieces: 0, bytes: 0 };
      draftWeights.set(draft, weighed);
      for (; weighed.pieces < draft.length; weighed.pieces++) weighed.bytes += weightOf(draft[weighed.pieces]);
      bytes += weighed.bytes;
    }
    this.draftSize.resize(bytes);
  }

  /** The driver has stored one more row, and with it the changes up to this count. */
  commit(changes: number): void {
    this.#rows++;
    this.#committed = changes;
    this.#wakeNow();
  }

  /** Takes in the store's rows from `from` on. Another read may have got in first, so those that it has are skipped. */
  absorb({ rows, queued, posted }: StoredLog, from: number): void {
    this.notePosted(posted);
    if (this.#isDriven || this.#broken) return;
    for (const entries of rows.slice(this.#rows - from)) {
      this.grow(entries);
      for (const entry of entries) apply(this.state, entry);
      this.#rows++;
    }
    for (const step of this.#drafts.keys()) if (this.#hasClosed(step)) this.#drafts.delete(step);
    this.#isQueued = queued;
    this.#committed = this.state.changes.length;
    this.wake();
  }

  notePosted(count: number): void {
    this.#posted = Math.max(this.#posted, count);
  }

  /** Whether the step as it stands is in the store. */
  isStored(step: number): boolean {
    const current = this.state.steps[step];
    return current !== undefined && !this.state.changes.includes(current, this.#committed);
  }

  /**
   * The draft for the one writer of a step's text to push to, before it calls `wake`. None once the step has closed.
   * Text from another node may come before the entry that opens its step.
   */
  openDraft(step: number): string[] | undefined {
    if (!this.#drafts.has(step) && !this.#hasClosed(step)) this.#drafts.set(step, []);
    return this.#drafts.get(step);
  }

  closeDraft(step: number): void {
    this.#drafts.delete(step);
  }

  /** A feed stays in memory for as long as anyone holds it. */
  hold(): void {
    this.#holders++;
  }

  release(): void {
    if (--this.#holders > 0) return;
    this.#isReleased = true;
    this.size.resize(0);
    this.draftSize.resize(0);
    this.#keeper.forget(this);
  }

  listen(listener: () => void): void {
    const first = this.#listeners.size === 0;
    this.#listeners.add(listener);
    if (first && !this.#isDriven) this.#keeper.onFollowed(this);
  }

  unlisten(listener: () => void): void {
    this.#listeners.delete(listener);
  }

  /** However often this is called during one read of a socket, listeners wake once: that is what merges deltas. */
  wake(): void {
    if (this.#waking) return;
    this.#waking = true;
    flushSoon(this.#wakeNow);
  }

  break(failure?: RunFailure): void {
    this.#broken ??= { failure };
    this.#keeper.forget(this);
    // Not held back under load: a server that is stopping is about to close the readers' sockets.
    process.nextTick(this.#wakeNow);
  }

  /** Readers get no more of a deleted run, not even what they are behind by. */
  markDeleted(): void {
    this.#isDeleted = true;
    this.break();
  }

  /** The steps as they stand, open ones with their text so far. */
  steps(): Step[] {
    return this.state.steps.map((step) => {
      const draft = this.#drafts.get(step.index);
      return draft && step.status === 'streaming' ? withStreamedText(step, draft.join('')) : step;
    });
  }

  record(): RunRecord {
    return recordOf(this.state, this.status, this.steps());
  }

  #hasClosed(step: number): boolean {
    return (this.state.steps[step]?.status ?? 'streaming') !== 'streaming';
  }

  readonly #wakeNow = (): void => {
    this.#waking = false;
    for (const listener of this.#listeners) listener();
  };
}
