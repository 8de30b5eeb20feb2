import { withoutRefused } from '../agents/roles-in-history.ts';
import type { Observers } from '../hooks/observe.ts';
import type { Claim } from '../store/lease-store.ts';
import { patiently } from '../store/patiently.ts';
import type { Store } from '../store/store.ts';
import type { Entry, Outcome, RunFailure, Settlement } from './entries.ts';
import type { Feed } from './feed.ts';
import { Journal, RunLost } from './journal.ts';
import type { KeptMessage } from './messages.ts';
import { compacted, openCalls, type RunState } from './state.ts';

/** A run that this process has claimed: what the loop works with. */
export class ActiveRun {
  readonly feed: Feed;
  readonly state: RunState;
  readonly claim: Claim;
  /** The run is being handed over: no model call and no tool may start. */
  leaving = false;
  private readonly store: Store;
  private readonly observers: Observers;
  private readonly journal: Journal;
  private readonly interrupts = new Set<() => void>();
  /** The conversation before this run. */
  private earlier: KeptMessage[] = [];
  private onPost = () => {};
  private settling = false;
  /** A stop that came while the run was settling. */
  private lateStop: Outcome | undefined;
  /** Why this process has given the run up. */
  private lost: { error: unknown } | undefined;

  constructor(feed: Feed, claim: Claim, { store, observers }: { store: Store; observers: Observers }) {
    this.observers = observers;
    this.feed = feed;
    this.state = feed.state;
    this.claim = claim;
    this.store = store;
    this.journal = new Journal(feed, {
      store: store.runs,
      epoch: claim.epoch,
      patienceMs: store.patienceMs,
      onFailure: (error) => this.abandon(error),
    });
  }

  /** Whatever is under way should stop, and nothing new should start. */
  get interrupted(): boolean {
    return this.lost !== undefined || this.state.stopping !== undefined;
  }

  /** Calls the listener when the run is interrupted. Returns the way to stop listening. */
  onInterrupt(listener: () => void): () => void {
    this.interrupts.add(listener);
    if (this.interrupted) listener();
    return () => this.interrupts.delete(listener);
  }

  /** Waits for the work, but not past an interrupt. */
  unlessInterrupted<T>(work: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const stopListening = this.onInterrupt(() => resolve(undefined));
      work.then(resolve, reject).finally(stopListening);
    });
  }

  append(entry: Entry): void {
    if (this.lost) return;
    this.journal.append(entry);
    this.observers.applied(this.state, entry);
    if (this.state.stopping) this.interrupt();
    if (this.leaving && entry.type === 'call.finished') this.handOver();
  }

  /** Interrupts the run, which then ends this way unless it was already stopping. */
  stop(outcome: Outcome): void {
    if (this.settling) this.lateStop = outcome;
    else this.append({ type: 'run.stopping', outcome });
  }

  fail(failure: RunFailure): void {
    this.stop({ failure });
  }

  commit(options?: { durable?: boolean }): Promise<void> {
    return this.journal.commit(options);
  }

  /** False if the inbox had news, which the state then holds. */
  async settle(entry: Settlement): Promise<boolean> {
    this.settling = true;
    if (await this.journal.settle(entry)) {
      this.observers.applied(this.state, entry);
      return true;
    }
    this.settling = false;
    if (this.lateStop) this.stop(this.lateStop);
    await this.readInbox();
    return false;
  }

  async readInbox(): Promise<void> {
    const from = this.state.inboxRead;
    const items = await this.read(() => this.store.inbox.read(this.state.id, from));
    // A settlement finds these items for itself.
    if (this.settling) return;
    for (const item of items.slice(this.state.inboxRead - from)) this.append({ type: 'inbox.read', item });
    this.onPost();
  }

  /** Resolves when the inbox has next been read. Only the latest caller hears of it. */
  nextPost(): Promise<void> {
    return new Promise((resolve) => {
      this.onPost = resolve;
    });
  }

  async loadHistory(): Promise<void> {
    const { id, spec } = this.state;
    const stored = await this.read(() => this.store.conversations.historyBefore(id));
    this.earlier = withoutRefused(stored, spec.refusedRoles ?? []);
  }

  /** The messages so far, as the model is to read them. */
  history(): KeptMessage[] {
    return compacted(this.state, this.wholeHistory());
  }

  /** Also those that this run has summarised. */
  wholeHistory(): KeptMessage[] {
    return [...this.earlier, ...this.state.input, ...this.state.messages];
  }

  /** Gives the run up as soon as that costs nothing but a repeat: when no tool with a side effect is running. */
  handOver(): void {
    this.leaving = true;
    if (openCalls(this.state).some(({ started }) => started && !started.repeatable)) return;
    const leave = () => this.abandon();
    this.commit().then(leave, leave);
  }

  /** Stops all work and all writing. The run stays as the store has it, for whoever claims it next. */
  abandon(error: unknown = new RunLost()): void {
    this.lost ??= { error };
    this.journal.close();
    this.interrupt();
  }

  throwIfLost(): void {
    if (this.lost) throw this.lost.error;
  }

  /** Waits out an outage as the journal does, but not once the run has been given up. */
  private read<T>(work: () => Promise<T>): Promise<T> {
    return patiently(this.store.patienceMs, () => (this.lost ? Promise.reject(new RunLost()) : work()));
  }

  private interrupt(): void {
    const listeners = [...this.interrupts];
    this.interrupts.clear();
    for (const listener of listeners) listener();
  }
}
