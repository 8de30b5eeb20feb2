import { clock } from '../support/clock.ts';
import { type Database, decodeOwner, encodeOwner, type Sql } from './database.ts';
import { removeFile } from './file-holds.ts';
import { disownSome } from './ledger-store.ts';
import { TABLES } from './migrations.ts';
import type { Signals } from './signals.ts';
import type { Locks, Transactions } from './transactions.ts';
import { BATCH_ROWS, discardConversation, discardRuns, type Trash } from './trash.ts';

/** The request has this long to stop the owner's runs in good order. Then any node goes on, in case it has died. */
const HEAD_START_MS = 10_000;

/** The tables whose rows belong to an owner, and to none of their runs, conversations or files. */
const OWN_TABLES = ['sign_ins', 'connections', 'definitions', 'denials', 'webhooks'];
const USAGE_TABLES = ['daily_usage', 'owners'];

interface Step {
  isLast: boolean;
  deletedRuns: string[];
}

/**
 * Deletes all that an owner has, in small transactions. The wish is stored first, so a crash only delays it.
 * What the owner starts meanwhile goes too, or else stays whole, if it comes too late for the last transaction.
 */
export class OwnerEraser {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;
  readonly #trash: Trash;

  constructor(database: Database, transactions: Transactions, signals: Signals, trash: Trash) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
    this.#trash = trash;
  }

  async begin(owner: string, { withUsage }: { withUsage: boolean }): Promise<void> {
    await this.#transactions.repeatable(locksOf(owner), (sql) =>
      sql.run(
        `INSERT INTO erasures (owner, with_usage, due_at) VALUES (?, ?, ?)
         ON CONFLICT (owner) DO UPDATE SET with_usage = erasures.with_usage | excluded.with_usage`,
        encodeOwner(owner),
        Number(withUsage),
        clock.now() + HEAD_START_MS,
      ),
    );
  }

  async finish(owner: string): Promise<void> {
    for (let isLast = false; !isLast; await this.#trash.empty(owner)) isLast = await this.#step(owner);
    await this.#trash.empty(null);
  }

  /** One step of an erasure that is overdue. False when there is none. */
  async continueOverdue(): Promise<boolean> {
    const [overdue] = await this.#database.all<{ owner: string }>(
      'SELECT owner FROM erasures WHERE due_at <= ? ORDER BY due_at LIMIT 1',
      clock.now(),
    );
    if (overdue) await this.#step(decodeOwner(overdue.owner));
    return overdue !== undefined;
  }

  /** True when nothing is left but what the trash has. */
  async #step(owner: string): Promise<boolean> {
    const { isLast, deletedRuns } = await this.#transactions.commit<Step>(locksOf(owner), async (sql, inDoubt) => {
      // After a lost reply, the runs of the earlier try may be gone already.
      const deletedRuns = [...(inDoubt?.deletedRuns ?? [])];
      return { isLast: await eraseSome(sql, encodeOwner(owner), deletedRuns), deletedRuns };
    });
    for (const runId of deletedRuns) this.#signals.send({ type: 'deleted', runId });
    return isLast;
  }
}

const locksOf = (owner: string): Locks => ({ owner, row: ['erasures', owner] });

/** Goes from kind to kind, and stops at the first that has filled a batch. True if none has. */
async function eraseSome(sql: Sql, owner: string, deletedRuns: string[]): Promise<boolean> {
  const [erasure] = await sql.all<{ with_usage: number }>(
    `SELECT with_usage FROM erasures WHERE owner = ? ${sql.forUpdate}`,
    owner,
  );
  // Another node has finished it, so whatever the owner has now is new.
  if (!erasure) return true;
  const some = (source: string) => sql.all<{ id: string }>(`SELECT ${source} LIMIT ${BATCH_ROWS}`, owner);

  const conversations = await some('key AS id FROM conversations WHERE owner = ?');
  for (const { id } of conversations) await discardConversation(sql, id);
  if (conversations.length === BATCH_ROWS) return false;

  // A conversation that has only just begun keeps its run, or it would be busy for ever.
  const roots = await some(
    `id FROM runs WHERE owner = ? AND parent_run_id IS NULL
     AND (SELECT 1 FROM conversations WHERE key = runs.conversation) IS NULL`,
  );
  const gone = await discardRuns(sql, roots);
  deletedRuns.push(...gone);
  if (gone.length >= BATCH_ROWS) return false;

  const files = await some('id FROM files WHERE owner = ?');
  for (const { id } of files) await removeFile(sql, id);
  if (files.length === BATCH_ROWS) return false;

  for (const table of erasure.with_usage ? [...OWN_TABLES, ...USAGE_TABLES] : OWN_TABLES) {
    const key = TABLES[table]?.key.join(', ');
    const batch = `SELECT ${key} FROM ${table} WHERE owner = ? LIMIT ${BATCH_ROWS}`;
    if ((await sql.run(`DELETE FROM ${table} WHERE (${key}) IN (${batch})`, owner)) === BATCH_ROWS) return false;
  }
  if (erasure.with_usage && (await disownSome(sql, owner))) return false;
  // Uploads that are under way.
  await sql.run('UPDATE trash SET due_at = 0 WHERE owner = ? AND due_at > 0', owner);
  await sql.run('DELETE FROM erasures WHERE owner = ?', owner);
  return true;
}
