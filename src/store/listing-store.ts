import type { StoredStatus } from '../log/settling.ts';
import type { RunListing } from '../protocol/resources.ts';
import { ABOVE_ALL_IDS, type Database, type Sql, StoreError } from './database.ts';
import { withFeedback } from './feedback-store.ts';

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
    const [run] = await this.#database.all<{
      status: StoredStatus;
      listing: string | null;
      feedback: string | null;
      last: number;
    }>(
      'SELECT status, listing, feedback, (SELECT max(position) FROM log WHERE run_id = id) AS last FROM runs WHERE id = ?',
      runId,
    );
    const kept: KeptListing | undefined = run?.listing ? JSON.parse(run.listing) : undefined;
    if (!run || kept?.rows !== run.last + 1) return undefined;
    const listing = withFeedback(kept.listing, run.feedback);
    // A run leaves a pause or a queue before its log says so.
    return run.status === 'running' ? { ...listing, status: 'running', stop_reason: undefined } : listing;
  }

  /** Ids of the runs, anyone's, that stand still and may wait for an approval. The newest come first. */
  async awaitingApproval(limit: number, before = ABOVE_ALL_IDS): Promise<string[]> {
    // Apart from the order, or a planner would walk all runs by their id.
    const rows = await this.#database.all<{ id: string }>(
      `WITH asking AS MATERIALIZED (
         SELECT id FROM runs WHERE wake_at > 0 AND parent_run_id IS NULL
         AND (listing IS NULL OR listing LIKE '%"kind":"approval"%')
       ) SELECT id FROM asking WHERE id < ? ORDER BY id DESC LIMIT ?`,
      before,
      limit,
    );
    return rows.map(({ id }) => id);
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
