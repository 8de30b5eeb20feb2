import type { HookRunner } from '../hooks/runner.ts';
import { isUnderWay, openCalls } from '../log/calls.ts';
import type { Entry, InternalMessage, Outcome, RunFailure, Settlement } from '../log/entries.ts';
import type { NewChild } from '../log/mail.ts';
import { withoutRefused } from '../log/refused-messages.ts';
import type { RunState } from '../log/state.ts';
import { Memo } from '../model/memo.ts';
import { retryWhileUnavailable } from '../store/database.ts';
import type { FileStore } from '../store/file-store.ts';
import type { Claim } from '../store/lease-store.ts';
import type { HistorySize } from '../store/size-store.ts';
import type { Store } from '../store/store.ts';
import { type Hold, inMegabytes, type Memory, weightOf } from '../support/memory.ts';
import { sleep } from '../support/timers.ts';
import type { Feed } from './feed.ts';
import { Journal, RunLost } from './journal.ts';

/** Of the size that a log may have, the share that is open to results in full. */
const ROOMY_SHARE = 0.75;
const ROOM_RETRY_MS = 250;

/** What a run has from the node that drives it. */
export interface Host {
  store: Store;
  hooks: HookRunner;
  memory: Memory;
  /** The runs that hold the text of files. */
  readingFiles: Set<ActiveRun>;
  drivesSeveral(): boolean;
  /** While this is pending, the run must start no tool. */
  quietFor(run: ActiveRun): Promise<void> | undefined;
}

/** A run that this process has claimed: what the loop works with. */
export class ActiveRun {
  readonly feed: Feed;
  readonly state: RunState;
  readonly claim: Claim;
  readonly #host: Host;
  readonly #store: Store;
  readonly #hooks: HookRunner;
  readonly #history: HistorySize;
  readonly #journal: Journal;
  readonly #fileText: Hold;
  readonly #interrupts = new Set<() => void>();
  #memo: { model: string; memo: Memo } | undefined;
  #earlier: InternalMessage[] = [];
  #onPost = () => {};
  #leaving = false;
  #settling = false;
  #settled = false;
  /** A stop that came while the run was settling. */
  #lateStop: Outcome | undefined;
  /** Why this process has given the run up. */
  #lost: { error: unknown } | undefined;

  constructor(feed: Feed, claim: Claim, history: HistorySize, host: Host) {
    const { store, hooks } = host;
    this.#host = host;
    this.#history = history;
    this.#fileText = host.memory.hold();
    this.#hooks = hooks;
    this.feed = feed;
    this.state = feed.state;
    this.claim = claim;
    this.#store = store;
    this.#journal = new Journal(feed, {
      store: store.runs,
      epoch: claim.epoch,
      patienceMs: store.patienceMs,
      hasCompany: host.drivesSeveral,
      onFailure: (error) => this.abandon(error),
    });
  }

  /** The conversation before this run. */
  get earlier(): InternalMessage[] {
    return this.#earlier;
  }

  /** How many messages of it are read, where it is too large. */
  get onlyLast(): number | undefined {
    return this.#history.onlyLast;
  }

  get files(): FileStore {
    return this.#store.files;
  }

  /** The run is being handed over: no model call and no tool may start. */
  get leaving(): boolean {
    return this.#leaving;
  }

  /** It has paused or ended, so its driver's work is over. */
  get settled(): boolean {
    return this.#settled;
  }

  /** Whatever is under way should stop, and nothing new should start. */
  get interrupted(): boolean {
    return this.#lost !== undefined || this.state.stopping !== undefined;
  }

  /** Calls the listener when the run is interrupted. Returns the way to stop listening. */
  onInterrupt(listener: () => void): () => void {
    this.#interrupts.add(listener);
    if (this.interrupted) listener();
    return () => this.#interrupts.delete(listener);
  }

  /** Waits for the work, but not past an interrupt. */
  unlessInterrupted<T>(work: Promise<T>): Promise<T | undefined> {
    return new Promise((resolve, reject) => {
      const stopListening = this.onInterrupt(() => resolve(undefined));
      work.then(resolve, reject).finally(stopListening);
    });
  }

  append(entry: Entry, child?: NewChild): void {
    if (this.#lost) return;
    this.#journal.append(entry, child);
    this.#hooks.observe(this.state, entry);
    if (this.state.stopping) this.#interrupt();
    else if (this.feed.size.bytes > this.#host.memory.maxLog) this.fail(tooLarge(this.#host.memory));
    // With a result just in, the run can move without losing work.
    if (entry.type === 'call.finished' && (this.#leaving || this.#mustGiveWay)) this.handOver();
  }

  /** Whether the run can keep this, and still has room to come to an end. */
  hasRoomFor(value: unknown): boolean {
    const { memory } = this.#host;
    const bytes = weightOf(value);
    return memory.hasRoomFor(bytes) && this.feed.size.bytes + bytes <= memory.maxLog * ROOMY_SHARE;
  }

  /** The most text that files may add to a prompt. Each character may take two bytes. */
  get maxFileText(): number {
    return this.#host.memory.maxInput / 2;
  }

  /** A small request can name large files. So their text counts as the run's from now on, and it waits until there is room. */
  async holdFileText(bytes: number): Promise<void> {
    const { memory, readingFiles } = this.#host;
    this.#fileText.resize(0);
    readingFiles.delete(this);
    if (bytes === 0) return;
    // One run can always go on, or the requests of those that wait could take up all that they wait for.
    while (!this.interrupted && readingFiles.size > 0 && !memory.hasRoomFor(2 * bytes))
      await this.unlessInterrupted(sleep(ROOM_RETRY_MS));
    readingFiles.add(this);
    this.#fileText.resize(2 * bytes);
  }

  /** One model's memo is of no use to another. */
  memoFor(model: string): Memo {
    if (this.#memo?.model === model) return this.#memo.memo;
    this.#memo?.memo.clear();
    this.#memo = { model, memo: new Memo(this.#host.memory) };
    return this.#memo.memo;
  }

  /** Gives back all that was held for its prompts. */
  dropPrompt(): void {
    this.#memo?.memo.clear();
    void this.holdFileText(0);
  }

  /** While this is pending, no tool may start. */
  quietPeriod(): Promise<void> | undefined {
    return this.#host.quietFor(this);
  }

  notice(code: string, content: string): void {
    this.append({ type: 'notice', code, content });
  }

  /** For what holds through a whole run, and would otherwise be said before every model call. */
  noticeOnce(code: string, content: string): void {
    if (!this.state.steps.some((step) => step.type === 'notice' && step.content === content))
      this.notice(code, content);
  }

  /** Interrupts the run, which then ends with this failure unless it was already stopping. */
  fail(failure: RunFailure): void {
    this.stop({ failure });
  }

  stop(outcome: Outcome): void {
    if (this.#settling) this.#lateStop = outcome;
    else this.append({ type: 'run.stopping', outcome });
  }

  commit(options?: { durable?: boolean }): Promise<void> {
    return this.#journal.commit(options);
  }

  /** Pauses or ends the run, unless the inbox has news: then the state takes that in, and the run goes on. */
  async settle(entry: Settlement): Promise<void> {
    this.#settling = true;
    this.#settled = await this.#journal.settle(entry);
    if (this.#settled) return this.#hooks.observe(this.state, entry);
    this.#settling = false;
    if (this.#lateStop) this.stop(this.#lateStop);
    await this.readInbox();
  }

  async readInbox(): Promise<void> {
    const from = this.state.inboxRead;
    const items = await this.read(() => this.#store.inbox.read(this.state.id, from));
    // A settlement finds these items for itself.
    if (this.#settling) return;
    try {
      for (const item of items.slice(this.state.inboxRead - from)) this.append({ type: 'inbox.read', item });
    } catch (error) {
      // A newer release may have posted the item. The state has taken in half of it.
      this.abandon(error);
    }
    this.#onPost();
  }

  /** Resolves when the inbox has next been read. Only the latest caller hears of it. */
  nextPost(): Promise<void> {
    return new Promise((resolve) => {
      this.#onPost = resolve;
    });
  }

  async loadHistory(): Promise<void> {
    const { id, spec } = this.state;
    const { onlyLast } = this;
    const stored = await this.read(() => this.#store.conversations.historyBefore(id, onlyLast));
    this.#earlier = withoutRefused(stored, spec.refusedRoles ?? []);
    if (onlyLast === undefined) return;
    const limit = inMegabytes(this.#host.memory.maxInput);
    this.noticeOnce(
      'prompt_cut',
      `The conversation is too large for this server, so the model reads only its last ${limit}.`,
    );
  }

  /** Whether the run was stopped while it waited in its conversation's queue. */
  async missedTurn(): Promise<true | undefined> {
    const { id, conversation, attempts } = this.state;
    if (!conversation || this.claim.epoch === 1 || attempts.length > 0) return undefined;
    return (await this.read(() => this.#store.conversations.hasTurn(id))) ? undefined : true;
  }

  /** Gives the run up as soon as that costs nothing but a repeat: when no tool with a side effect is running. */
  handOver(): void {
    this.#leaving = true;
    if (openCalls(this.state).some((call) => isUnderWay(call) && !call.started?.repeatable)) return;
    const leave = () => this.abandon();
    this.commit().then(leave, leave);
  }

  /** Stops all work and all writing. The run stays as the store has it, for whoever claims it next. */
  abandon(error: unknown = new RunLost()): void {
    this.#lost ??= { error };
    this.#journal.close();
    this.#interrupt();
  }

  /** The store has another epoch. That may be the work of this driver's own settlement, which finds out for itself. */
  noteClaimEnded(): void {
    if (!this.#settling) this.abandon();
  }

  throwIfLost(): void {
    if (this.#lost) throw this.#lost.error;
  }

  get #mustGiveWay(): boolean {
    return !this.state.stopping && this.#host.memory.mustGiveWay(this.feed.size);
  }

  /** Waits out an outage as the journal does, but not once the run has been given up. */
  read<T>(work: () => Promise<T>): Promise<T> {
    return retryWhileUnavailable(this.#store.patienceMs, () => (this.#lost ? Promise.reject(new RunLost()) : work()));
  }

  #interrupt(): void {
    const listeners = [...this.#interrupts];
    this.#interrupts.clear();
    for (const listener of listeners) listener();
  }
}

function tooLarge({ maxLog }: Memory): RunFailure {
  const message = `The run has grown beyond ${inMegabytes(maxLog)}, which is all the memory that this server has for one.`;
  return { code: 'too_large', message, retryable: false };
}
