import { patiently } from '../store/patiently.ts';
import type { Append, AppendResult, RunStore } from '../store/run-store.ts';
import { atEndOfTurn } from '../support/turn.ts';
import type { Entry, Logged, Settlement } from './entries.ts';
import type { Feed } from './feed.ts';
import { apply } from './fold.ts';
import { settlingOf } from './settling.ts';

/** This process may no longer write the run: another has claimed it, or it is being handed over. */
export class RunLost extends Error {}

export interface JournalOptions {
  store: RunStore;
  epoch: number;
  /** How long to keep trying a store that is locked or out of reach. */
  patienceMs: number;
  onFailure(error: unknown): void;
}

/** One row of the log in the making. */
interface Row {
  entries: Logged[];
  settlement?: Logged<Settlement>;
  /** False where the settlement was turned down. */
  written: Promise<boolean>;
}

/**
 * A run's one writer. An entry changes the state at once, so that the loop never waits for the disk
 * unless it asks to; readers see the change only when the store has it.
 */
export class Journal {
  private readonly feed: Feed;
  private readonly options: JournalOptions;
  private nextRow: Row | undefined;
  /** Each row waits for the one before, so once one has failed, all later ones do. */
  private lastWritten: Promise<unknown> = Promise.resolve();
  private closed = false;

  constructor(feed: Feed, options: JournalOptions) {
    this.feed = feed;
    this.options = options;
  }

  append(entry: Entry): void {
    if (this.closed) return;
    const logged = stamp(entry);
    apply(this.feed.state, logged);
    this.row().entries.push(logged);
  }

  /** Resolves when all that was appended is in the store; with `durable`, when it would outlast a power cut. */
  async commit({ durable = false } = {}): Promise<void> {
    await this.lastWritten;
    if (durable) await this.options.store.sync();
    if (this.closed) throw new RunLost();
  }

  /** Writes the driver's last entry, unless something has reached the inbox: then it returns false. */
  settle(entry: Settlement): Promise<boolean> {
    const row = this.row();
    row.settlement = stamp(entry);
    return row.written;
  }

  /** Nothing more is written, not even what has been appended. */
  close(): void {
    this.closed = true;
  }

  private row(): Row {
    if (this.nextRow) return this.nextRow;
    const writeAtEndOfTurn = () => new Promise<boolean>((resolve) => atEndOfTurn(() => resolve(this.write(row))));
    const row: Row = { entries: [], written: this.lastWritten.then(writeAtEndOfTurn) };
    row.written.catch(this.options.onFailure);
    this.lastWritten = row.written;
    this.nextRow = row;
    return row;
  }

  private async write({ entries, settlement }: Row): Promise<boolean> {
    this.nextRow = undefined;
    const { feed } = this;
    const { state } = feed;
    const changes = state.changes.length;
    const append: Append = { runId: state.id, epoch: this.options.epoch, row: feed.rows, entries };
    if (settlement) {
      const settles = settlingOf(state, settlement);
      if ((await this.send({ ...append, entries: [...entries, settlement], settles })) === 'written') {
        apply(state, settlement);
        this.closed = true;
        this.publish(state.changes.length);
        return true;
      }
    }
    if (entries.length > 0) {
      await this.send(append);
      this.publish(changes);
    }
    return false;
  }

  private async send(append: Append): Promise<AppendResult> {
    const { store, patienceMs } = this.options;
    const result = await patiently(patienceMs, async () => (this.closed ? 'fenced' : store.append(append)));
    if (result === 'fenced') throw new RunLost();
    return result;
  }

  private publish(changes: number): void {
    this.feed.rows++;
    this.feed.committed = changes;
    this.feed.wakeNow();
  }
}

function stamp<Kind extends Entry>(entry: Kind): Logged<Kind> {
  return Object.assign(entry, { at: Date.now() });
}
