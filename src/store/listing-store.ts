import type { StoredStatus } from '../log/settling.ts';
import type { RunListing } from '../protocol/resources.ts';
import { type Database, type Sql, StoreError } from './database.ts';

/** What a list shows of a run, as it was when the run's log had this many rows. */
export interface KeptListing {
  rows: number;
  listing: RunListing;
}

/** Spares lists the reading of logs. A listing is only a copy: where it is missing or behind, the log has the truth. */
export class ListingStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async read(runId: string): Promise<RunListing | undefined> {
    const [run] = await this.#database.all<{ status: StoredStatus; listing: string | null; last: number }>(
      'SELECT status, listing, (SELECT max(position) FROM log WHERE run_id = id) AS last FROM runs WHERE id = ?',
      runId,
    );
    const kept: KeptListing | undefined = run?.listing ? JSON.parse(run.listing) : undefined;
    if (!run || kept?.rows !== run.last + 1) return undefined;
    // A run leaves a pause or a queue before its log says so.
    return run.status === 'running' ? { ...kept.listing, status: 'running', stop_reason: undefined } : kept.listing;
  }

  /** A list must work on a full disk too. */
  async write(kept: KeptListing): Promise<void> {
    await writeListing(this.#database, kept).catch((error) => {
      if (!(error instanceof StoreError)) throw error;
    });
  }
}

export async function writeListing(sql: Sql, kept: KeptListing): Promise<void> {
  await sql.run('UPDATE runs SET listing = ? WHERE id = ?', encodeListing(kept), kept.listing.id);
}

/** Messages that wait to join a run can be of any size, and are rare. */
export const encodeListing = (kept: KeptListing): string | null => (kept.listing.joining ? null : JSON.stringify(kept));
