import { clock, type Timer } from '../../support/clock.ts';
import type { Database } from '../database.ts';

const RETRY_MS = 1000;
const REST_MS = 20;
/** Pages are 4 KB. */
const PAGES_AT_ONCE = 256;
/** Free pages that stay in the file, for new rows: this many, or this share of it if that is more. */
const SPARE_PAGES = 1024;
const SPARE_SHARE = 0.1;

/**
 * Clears up after a delete. SQLite overwrites deleted rows in the database, but older copies of their pages stay in
 * the write-ahead log, and the file keeps its size.
 */
export class Scrubber {
  readonly #database: Database;
  #timer: Timer | undefined;
  #tidying: Promise<void> | undefined;
  #stopped = false;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Shrinking waits until the deletes have paused, or it would move pages that are about to go. */
  async scrub(): Promise<void> {
    await this.#emptyLog();
    this.#tidyAfter(RETRY_MS);
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    clock.cancel(this.#timer);
    await this.#tidying;
  }

  #tidyAfter(ms: number): void {
    clock.cancel(this.#timer);
    if (this.#stopped) return;
    const start = () => {
      this.#tidying = this.#tidy().catch(() => this.#tidyAfter(RETRY_MS));
    };
    this.#timer = clock.after(ms, start).unref();
  }

  async #tidy(): Promise<void> {
    if (!(await this.#emptyLog())) this.#tidyAfter(RETRY_MS);
    else if (await this.#shrink()) this.#tidyAfter(REST_MS);
  }

  /** False while another program reads or writes, or the disk is full. */
  async #emptyLog(): Promise<boolean> {
    try {
      // SQLite syncs the log too, but on the main thread. This leaves it little to wait for.
      await this.#database.sync();
      const [result] = await this.#database.all<{ busy: number }>('PRAGMA wal_checkpoint(TRUNCATE)');
      return !result?.busy;
    } catch {
      return false;
    }
  }

  /** Gives a few free pages back to the file system. False if there are none to give. */
  async #shrink(): Promise<boolean> {
    const [hasTooMany] = await this.#database.all(
      `SELECT 1 FROM pragma_auto_vacuum, pragma_freelist_count, pragma_page_count
       WHERE auto_vacuum > 0 AND freelist_count > max(?, page_count * ?)`,
      SPARE_PAGES,
      SPARE_SHARE,
    );
    if (hasTooMany) await this.#database.transaction((sql) => sql.all(`PRAGMA incremental_vacuum(${PAGES_AT_ONCE})`));
    return hasTooMany !== undefined;
  }
}
