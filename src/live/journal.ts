import type { Entry, Logged, Settlement } from '../log/entries.ts';
import { apply } from '../log/fold.ts';
import { type Mark, mailOf, markOf, type NewChild } from '../log/mail.ts';
import { settlingOf } from '../log/settling.ts';
import { listingOf } from '../log/views.ts';
import { retryWhileUnavailable } from '../store/database.ts';
import type { Append, AppendResult, RunStore } from '../store/run-store.ts';
import { clock } from '../support/clock.ts';
import { afterIo, commitSoon } from '../support/event-loop.ts';
import type { Feed } from './feed.ts';

/** This process may no longer write the run: another has claimed it, or it is being handed over. */
export class RunLost extends Error {}

export interface JournalOptions {
  store: RunStore;
  epoch: number;
  /** How long to keep trying a store that is locked or out of reach. */
  patienceMs: number;
  /** Whether the node drives other runs too. */
  hasCompany(): boolean;
  onFailure(error: unknown): void;
}

/** The two clocks never part by this much, unless someone has set the time. */
const CLOCK_JUMP_MS = 500;

/** One row of the log in the making. */
interface Row {
  entries: Logged[];
  /** They are created with the row, so they exist if and only if the log says so. */
  children: NewChild[];
  settlement?: Logged<Settlement>;
  /** False where the settlement was turned down. */
  written: Promise<boolean>;
}

/**
 * A run's one writer. An entry changes the state at once, so that the loop never waits for the disk
 * unless it asks to; readers see the change only when the store has it.
 */
export class Journal {
  readonly #feed: Feed;
  readonly #options: JournalOptions;
  #nextRow: Row | undefined;
  /** Each row waits for the one before, so once one has failed, all later ones do. */
  #lastWritten: Promise<unknown> = Promise.resolve();
  #mailed: Mark;
  #closed = false;
  #last: { at: number; monotonic: number } | undefined;

  constructor(feed: Feed, options: JournalOptions) {
    this.#feed = feed;
    this.#options = options;
    this.#mailed = markOf(feed.state);
  }

  append(entry: Entry, child?: NewChild): void {
    if (this.#closed) return;
    const logged = this.#stamp(entry);
    this.#feed.grow(entry);
    apply(this.#feed.state, logged);
    this.#row().entries.push(logged);
    if (child) this.#row().children.push(child);
  }

  /** Resolves when all that was appended is in the store; with `durable`, when it would outlast a power cut. */
  async commit({ durable = false } = {}): Promise<void> {
    await this.#lastWritten;
    if (durable) await this.#options.store.sync();
    if (this.#closed) throw new RunLost();
  }

  /** Writes the driver's last entry, unless something has reached the inbox: then it returns false. */
  settle(entry: Settlement): Promise<boolean> {
    const row = this.#row();
    row.settlement = this.#stamp(entry);
    return row.written;
  }

  /** Nothing more is written, not even what has been appended. */
  close(): void {
    this.#closed = true;
  }

  #stamp<Kind extends Entry>(entry: Kind): Logged<Kind> {
    const now = { at: clock.now(), monotonic: clock.monotonic() };
    const last = this.#last ?? now;
    this.#last = now;
    const elapsedMs = Math.round(now.monotonic - last.monotonic);
    const hasJumped = Math.abs(now.at - last.at - elapsedMs) > CLOCK_JUMP_MS;
    return Object.assign(entry, hasJumped ? { at: now.at, elapsedMs } : { at: now.at });
  }

  #row(): Row {
    if (this.#nextRow) return this.#nextRow;
    // On a busy node, a row waits to share its commit. The first step does not: a caller is waiting to see it.
    const schedule = this.#feed.committed > 0 && this.#options.hasCompany() ? commitSoon : afterIo;
    const writeSoon = () => new Promise<boolean>((resolve) => schedule(() => resolve(this.#write(row))));
    const row: Row = { entries: [], children: [], written: this.#lastWritten.then(writeSoon) };
    row.written.catch(this.#options.onFailure);
    this.#lastWritten = row.written;
    this.#nextRow = row;
    return row;
  }

  async #write({ entries, children, settlement }: Row): Promise<boolean> {
    this.#nextRow = undefined;
    const feed = this.#feed;
    const { state } = feed;
    const changes = state.changes.length;
    const append: Append = { runId: state.id, epoch: this.#options.epoch, row: feed.rows, entries };
    const since = this.#mailed;
    this.#mailed = markOf(state);
    append.mail = mailOf(state, since, children);
    if (feed.isLarge) append.listing = listingOf(state, 'running');
    if (settlement) {
      const settles = settlingOf(state, settlement);
      const mail = mailOf(state, since, children, settlement);
      if ((await this.#send({ ...append, entries: [...entries, settlement], settles, mail })) === 'written') {
        apply(state, settlement);
        this.#closed = true;
        feed.commit(state.changes.length);
        return true;
      }
    }
    if (entries.length > 0) {
      await this.#send(append);
      feed.commit(changes);
    }
    return false;
  }

  async #send(append: Append): Promise<AppendResult> {
    const { store, patienceMs } = this.#options;
    const result = await retryWhileUnavailable(patienceMs, async () =>
      this.#closed ? 'fenced' : store.append(append),
    );
    if (result === 'fenced') throw new RunLost();
    return result;
  }
}
