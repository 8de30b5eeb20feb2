import { type Line, linesOf, noteEntry, type Spending } from '../log/booking.ts';
import type { Logged } from '../log/entries.ts';
import { clock } from '../support/clock.ts';
import { decodeCategory, encodeCategory } from './categories.ts';
import type { Sql } from './database.ts';

// To book a run is to add one row to the ledger's queue, which no other run waits for.

/** How much of a run the ledger has, as its row says. */
export interface Booked {
  id: string;
  /** Encoded. */
  owner: string;
  /** The run's epoch when it was last booked, or 0. While it is still the run's, the ledger lacks nothing. */
  booked_epoch: number;
  booked_calls: number;
}

export interface Booking {
  at: number;
  lines: Line[];
}

/** It has settled without being booked: under an earlier release, or unread. The index `runs_unbooked` has these. */
export const IS_UNBOOKED = `status <> 'queued' AND status <> 'running' AND booked_epoch <> epoch`;

const BACKFILL = { runs: 25, bytes: 512 * 1024 };
const LOG_ROWS = 8;

/** The caller's transaction must also move the run's `booked_epoch` on, or end the run's life. */
export async function book(sql: Sql, run: Booked, spending: Spending): Promise<void> {
  const lines = linesOf(spending, run.booked_epoch > 0 ? run.booked_calls : undefined);
  if (lines.length === 0) return;
  await sql.run(
    'INSERT INTO ledger_queue (id, owner, booking) VALUES (?, ?, ?)',
    `${run.id}-${run.booked_epoch}`,
    run.owner,
    JSON.stringify({ at: spending.at, lines } satisfies Booking, withoutZeros),
  );
}

const withoutZeros = (key: string, value: unknown) => (value === 0 && key !== 'at' ? undefined : value);

/** Books what a run's log has, and says how many bytes of it were read. */
export async function bookFromLog(sql: Sql, run: Booked & { category: string | null }) {
  // The first row may be large, and tells no more than the category does.
  const { agent, model = '' } = run.category ? decodeCategory(run.category) : {};
  const spending: Spending = { at: clock.now(), agent, model, calls: [] };
  let bytes = 0;
  for (let after: number | undefined = run.category ? 0 : -1; after !== undefined; ) {
    const rows: { position: number; entries: string }[] = await sql.all(
      `SELECT position, entries FROM log WHERE run_id = ? AND position > ?
       AND (entries LIKE '%"spec":{%' OR entries LIKE '%"attempt":{%' OR entries LIKE '%"run.ended"%')
       ORDER BY position LIMIT ?`,
      run.id,
      after,
      LOG_ROWS,
    );
    for (const { entries } of rows) {
      bytes += entries.length;
      for (const entry of JSON.parse(entries) as Logged[]) noteEntry(spending, entry);
    }
    after = rows[LOG_ROWS - 1]?.position;
  }
  await book(sql, run, spending);
  return { spending, bytes };
}

/** Books one small batch of the runs that have settled unbooked, the newest first. */
export async function backfillSome(sql: Sql): Promise<void> {
  const runs = await sql.all<Booked & { category: string | null; parent_run_id: string | null }>(
    `SELECT id, owner, booked_epoch, booked_calls, category, parent_run_id FROM runs WHERE ${IS_UNBOOKED}
     ORDER BY created_at DESC LIMIT ? ${sql.forUpdate}`,
    BACKFILL.runs,
  );
  let room = BACKFILL.bytes;
  for (const run of runs) {
    const { spending, bytes } = await bookFromLog(sql, run);
    await sql.run(
      'UPDATE runs SET booked_epoch = epoch, booked_calls = ?, category = ? WHERE id = ?',
      spending.calls.length,
      encodeCategory(spending, run.parent_run_id !== null),
      run.id,
    );
    room -= bytes;
    if (room <= 0) return;
  }
}
