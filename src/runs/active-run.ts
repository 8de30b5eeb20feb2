import type { RunStore } from '../store/run-store.ts';
import type { Entry, Settlement } from './entries.ts';
import type { Feed } from './feed.ts';
import { Journal, type JournalOptions, RunLost } from './journal.ts';
import type { RunState } from './state.ts';

/** A run that this process has claimed: what the loop works with. */
export class ActiveRun {
  readonly feed: Feed;
  readonly state: RunState;
  readonly epoch: number;
  private readonly store: RunStore;
  private readonly journal: Journal;
  private readonly interrupts = new Set<() => void>();
  private settling = false;
  /** Why this process has given the run up. */
  private lost: { error: unknown } | undefined;

  constructor(feed: Feed, options: Omit<JournalOptions, 'onFailure'>) {
    this.feed = feed;
    this.state = feed.state;
    this.epoch = options.epoch;
    this.store = options.store;
    this.journal = new Journal(feed, { ...options, onFailure: (error) => this.abandon(error) });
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
    this.journal.append(entry);
    if (this.state.stopping) this.interrupt();
  }

  commit(options?: { durable?: boolean }): Promise<void> {
    return this.journal.commit(options);
  }

  /** False if the inbox had news, which the state then holds. */
  async settle(entry: Settlement): Promise<boolean> {
    this.settling = true;
    if (await this.journal.settle(entry)) return true;
    this.settling = false;
    await this.readInbox();
    return false;
  }

  async readInbox(): Promise<void> {
    const from = this.state.inboxRead;
    const items = await this.store.readInbox(this.state.id, from);
    // A settlement finds these items for itself.
    if (this.settling) return;
    for (const item of items.slice(this.state.inboxRead - from)) this.append({ type: 'inbox.read', item });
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

  private interrupt(): void {
    const listeners = [...this.interrupts];
    this.interrupts.clear();
    for (const listener of listeners) listener();
  }
}
