import { clock } from '../support/clock.ts';
import { type Database, encodeOwner, type Sql, StoreError, type Value } from './database.ts';
import { dropExpiredHolds, releaseRun } from './file-holds.ts';
import { type Booked, bookFromLog } from './ledger-queue.ts';
import { NOBODY } from './ledger-rows.ts';
import { TABLES_OF_A_RUN } from './migrations.ts';
import type { Signals } from './signals.ts';
import { leaveTombstone } from './tombstones.ts';
import type { Locks, Transactions } from './transactions.ts';
import { treeOf } from './tree-store.ts';

/** Of one transaction. Small enough that streams go on between two, and that a nearly full disk has room for one. */
const BATCH_BYTES = 512 * 1024;
export const BATCH_ROWS = 100;
/** What deleting a row writes, however little it holds. */
const ROW_BYTES = 1024;
const PUT_OFF_MS = 5000;

type Kind = 'conversation' | 'run' | 'content';

const MESSAGES = { table: 'messages', belongsTo: 'conversation', key: 'id', bulk: 'body' };

/** The rows of each kind that can be large: `belongsTo` has the id of what was deleted, and `key` tells its rows apart. */
const BULK: Record<Kind, (typeof MESSAGES)[]> = {
  conversation: [MESSAGES],
  run: [
    MESSAGES,
    { table: 'log', belongsTo: 'run_id', key: 'position', bulk: 'entries' },
    { table: 'inbox', belongsTo: 'run_id', key: 'position', bulk: 'item' },
  ],
  content: [{ table: 'file_pieces', belongsTo: 'content_id', key: 'position', bulk: 'bytes' }],
};

const SMALL_TABLES_OF_A_RUN = TABLES_OF_A_RUN.filter((name) => !BULK.run.some(({ table }) => table === name));

/** It has a `booked_epoch` only while it is a run whose log has more than the ledger does. */
type Item = Omit<Booked, 'booked_epoch'> & { kind: Kind; booked_epoch: number | null; category: string | null };

interface Batch {
  bytesLeft: number;
  deletedRuns: string[];
  /** The item whose row was by itself larger than a batch. */
  large?: string;
}

/** What has been deleted is out of sight at once, and is erased from here in small steps, by any node. */
export class Trash {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;

  constructor(database: Database, transactions: Transactions, signals: Signals) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
  }

  /** Erases all of one owner's, and waits for nobody else's. What is left of an erased owner has `null`. */
  async empty(owner: string | null): Promise<void> {
    try {
      while (await this.#emptySome(owner));
    } catch (error) {
      // The delete itself is stored, so its caller must not be told to try again. Housekeeping does the rest.
      if (!(error instanceof StoreError)) throw error;
    }
    await this.#database.scrub();
  }

  /** Erases anyone's, for as long as `mayGoOn` says. */
  async tidy(mayGoOn: () => boolean): Promise<void> {
    if (!(await this.#isDue())) return;
    while ((await this.#emptySome()) && mayGoOn());
    await this.#database.scrub();
  }

  /** False when there was nothing to erase. */
  async #emptySome(name?: string | null): Promise<boolean> {
    const owner = name === null ? NOBODY : name === undefined ? undefined : encodeOwner(name);
    const locks: Locks = { owner: name ?? undefined, row: ['trash', owner ?? ''] };
    const batch: Batch = { bytesLeft: BATCH_BYTES, deletedRuns: [] };
    try {
      const isBusy = await this.#transactions.repeatable(locks, (sql) => eraseBatch(sql, batch, owner));
      for (const runId of batch.deletedRuns) this.#signals.send({ type: 'deleted', runId });
      // Gives back the room that the batch has taken in SQLite's write-ahead log.
      if (batch.bytesLeft <= 0) await this.#database.scrub();
      return isBusy;
    } catch (error) {
      if (!(error instanceof StoreError && !error.transient && batch.large)) throw error;
      // The disk has no room for erasing that row, and may have once the rest has gone.
      await this.#database.run('UPDATE trash SET due_at = ? WHERE id = ?', clock.now() + PUT_OFF_MS, batch.large);
      await this.#database.scrub();
      return true;
    }
  }

  /** A plain read, since it is asked often and mostly finds nothing. */
  async #isDue(): Promise<boolean> {
    const now = clock.now();
    const due = await this.#database.all(
      'SELECT 1 WHERE EXISTS (SELECT 1 FROM trash WHERE due_at <= ?) OR EXISTS (SELECT 1 FROM file_holds WHERE expires_at <= ?)',
      now,
      now,
    );
    return due.length > 0;
  }
}

export async function discardConversation(sql: Sql, key: string): Promise<void> {
  await sql.run(
    `INSERT INTO trash (id, kind, owner, due_at) SELECT key, 'conversation', owner, 0 FROM conversations WHERE key = ? ${sql.forUpdate}`,
    key,
  );
  await sql.run('DELETE FROM conversations WHERE key = ?', key);
}

/** Each with its descendants, until about a batch of runs has gone. Returns the ids of those. */
export async function discardRuns(sql: Sql, roots: { id: string }[]): Promise<string[]> {
  const gone: string[] = [];
  for (const root of roots) {
    if (gone.length >= BATCH_ROWS) break;
    // The root first: without it, its tree can get no more runs.
    await discardRun(sql, root.id);
    await leaveTombstone(sql, root.id);
    const tree = await treeOf(sql, root.id);
    for (const { id } of tree) await discardRun(sql, id);
    gone.push(root.id, ...tree.map(({ id }) => id));
  }
  return gone;
}

async function discardRun(sql: Sql, id: string): Promise<void> {
  await sql.run(
    `INSERT INTO trash (id, kind, owner, due_at, booked_epoch, booked_calls, category)
     SELECT id, 'run', owner, 0, NULLIF(booked_epoch, epoch), booked_calls, category FROM runs WHERE id = ? ${sql.forUpdate}`,
    id,
  );
  // The run's own row first: without it, no append can add to what is deleted next.
  await sql.run('DELETE FROM runs WHERE id = ?', id);
  for (const table of SMALL_TABLES_OF_A_RUN) await sql.run(`DELETE FROM ${table} WHERE run_id = ?`, id);
  await releaseRun(sql, id);
}

/** False when there was nothing to erase. */
async function eraseBatch(sql: Sql, batch: Batch, owner: string | undefined): Promise<boolean> {
  // A transaction may be run again.
  batch.bytesLeft = BATCH_BYTES;
  const holds = await dropExpiredHolds(sql, BATCH_ROWS, owner);
  const items = await sql.all<Item>(
    `SELECT id, kind, owner, booked_epoch, booked_calls, category FROM trash
     WHERE due_at <= ? ${owner ? 'AND owner = ?' : ''} ORDER BY id LIMIT ? ${sql.forUpdate}`,
    clock.now(),
    ...(owner ? [owner] : []),
    BATCH_ROWS,
  );
  for (const { id, kind, booked_epoch, ...run } of items) {
    if (booked_epoch !== null) {
      await bookFromLog(sql, { id, booked_epoch, ...run });
      await sql.run('UPDATE trash SET booked_epoch = NULL WHERE id = ?', id);
    }
    if (!(await erase(sql, batch, id, kind))) break;
    await sql.run('DELETE FROM trash WHERE id = ?', id);
  }
  return holds + items.length > 0;
}

/** As much of one item as the batch has room for. True when nothing of it is left. */
async function erase(sql: Sql, batch: Batch, id: string, kind: Kind): Promise<boolean> {
  if (kind === 'conversation') {
    const runs = await sql.all<{ id: string }>('SELECT id FROM runs WHERE conversation = ? LIMIT ?', id, BATCH_ROWS);
    batch.deletedRuns.push(...(await discardRuns(sql, runs)));
    if (runs.length > 0) return false;
  }
  for (const { table, belongsTo, key, bulk } of BULK[kind]) {
    const rows = await sql.all<{ key: Value; bytes: number }>(
      `SELECT ${key} AS key, octet_length(${bulk}) AS bytes FROM ${table} WHERE ${belongsTo} = ? LIMIT ?`,
      id,
      BATCH_ROWS,
    );
    for (const row of rows) {
      if (batch.bytesLeft <= 0) return false;
      if (row.bytes > BATCH_BYTES) batch.large = id;
      batch.bytesLeft -= row.bytes + ROW_BYTES;
      await sql.run(`DELETE FROM ${table} WHERE ${belongsTo} = ? AND ${key} = ?`, id, row.key);
    }
    if (rows.length === BATCH_ROWS) return false;
  }
  return true;
}
