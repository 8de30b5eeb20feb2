import type { Logged } from '../log/entries.ts';
import type { Mail } from '../log/mail.ts';
import type { Settling } from '../log/settling.ts';
import { type RunStatus, runStatusSchema } from '../protocol/events.ts';
import type { RunListing } from '../protocol/resources.ts';
import { clock } from '../support/clock.ts';
import { type Admission, type AdmissionRule, admit, labelledRuns, locksOf, type NewRun } from './admission.ts';
import { encodeCategory } from './categories.ts';
import { noteSignInWaits } from './connection-store.ts';
import { ABOVE_ALL_IDS, type Database, encodeOwner, type Sql } from './database.ts';
import { type Booked, book } from './ledger-queue.ts';
import { encodeListing, writeListing } from './listing-store.ts';
import type { Outbox } from './outbox.ts';
import type { Signal, Signals } from './signals.ts';
import type { Locks, Transactions } from './transactions.ts';
import { deliver, lockTree } from './tree-store.ts';
import { endTurn, lockConversationOf } from './turns.ts';
import { addUsage } from './usage-store.ts';

/** Entries that were made together are one row of the log. */
export interface Append {
  runId: string;
  epoch: number;
  row: number;
  entries: Logged[];
  /** With this, the append also ends the claim, provided that the inbox holds nothing unread. */
  settles?: Settling;
  /** How the run stands after these entries, where its log has grown too large to read for a list. */
  listing?: RunListing;
  /** For other runs of its tree. */
  mail?: Mail;
}

export type AppendResult = 'written' | 'fenced' | 'unread_inbox';

interface Settled {
  result: AppendResult;
  /** The run whose turn it now is in the conversation. */
  next?: string;
  signals?: Signal[];
}

type SettlingRow = Booked & { inbox_count: number; charged: number; parent_run_id: string | null };

export interface StoredLog {
  rows: Logged[][];
  queued: boolean;
  posted: number;
}

export interface RunFilter {
  owner: string;
  statuses: readonly RunStatus[];
  /** The conversation's key. */
  conversation?: string;
  /** Only ids below this. */
  before?: string;
  limit: number;
}

/** Runs and their logs. */
export class RunStore {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;
  readonly #outbox: Outbox;

  constructor(database: Database, transactions: Transactions, signals: Signals, outbox: Outbox) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
    this.#outbox = outbox;
  }

  async create(run: NewRun, rule: AdmissionRule): Promise<Admission> {
    const admission = await this.#transactions.commit<Admission>(
      locksOf(run, rule),
      (sql, inDoubt) => admit(sql, run, rule, inDoubt),
      ({ runId }) => runId,
    );
    for (const signal of admission.signals) this.#signals.send(signal);
    return admission;
  }

  /** Safe to repeat when its outcome is unknown. */
  async append(append: Append): Promise<AppendResult> {
    const { runId } = append;
    const result = await this.#write(append);
    // A delete fences too, and its signal may come later or never. Readers must not be told that the run goes on.
    if (result === 'fenced' && (await this.#database.all('SELECT 1 FROM runs WHERE id = ?', runId)).length === 0)
      this.#signals.receive({ type: 'deleted', runId });
    return result;
  }

  /** `undefined` if there is no such run. */
  async readLog(runId: string, fromRow: number): Promise<StoredLog | undefined> {
    const rows = await this.#database.all<{ status: RunStatus; inbox_count: number; entries: string | null }>(
      `SELECT status, inbox_count, entries FROM runs LEFT JOIN log ON run_id = id AND position >= ?
       WHERE id = ? ORDER BY position`,
      fromRow,
      runId,
    );
    const [run] = rows;
    const log = rows.flatMap(({ entries }) => entries ?? []);
    return (
      run && {
        rows: log.map((entries) => JSON.parse(entries)),
        queued: run.status === 'queued',
        posted: run.inbox_count,
      }
    );
  }

  /** The newest ids of each status. */
  async list({ owner, statuses, conversation, before = ABOVE_ALL_IDS, limit }: RunFilter): Promise<string[]> {
    // One short index scan for each status spares every run a second index.
    const [column, value] = conversation ? ['conversation', conversation] : ['owner', encodeOwner(owner)];
    const found = await Promise.all(
      statuses
        .flatMap((status) => (status === 'running' ? [status, 'waiting'] : status))
        .map((status) =>
          this.#database.all<{ id: string }>(
            `SELECT id FROM runs WHERE ${column} = ? AND status = ? AND id < ? AND parent_run_id IS NULL ORDER BY id DESC LIMIT ?`,
            value,
            status,
            before,
            limit,
          ),
        ),
    );
    return found.flat().map(({ id }) => id);
  }

  /** Children too, the oldest first. It is one statement, so a run that changes its status cannot slip through. */
  async ofOwner(owner: string, limit: number, after = ''): Promise<string[]> {
    const statuses = [...runStatusSchema.options, 'waiting'];
    const ofStatus =
      'SELECT id FROM (SELECT id FROM runs WHERE owner = ? AND status = ? AND id > ? ORDER BY id LIMIT ?) AS few';
    const rows = await this.#database.all<{ id: string }>(
      `${statuses.map(() => ofStatus).join(' UNION ALL ')} ORDER BY id LIMIT ?`,
      ...statuses.flatMap((status) => [encodeOwner(owner), status, after, limit]),
      limit,
    );
    return rows.map(({ id }) => id);
  }

  /** The runs with this label that have not ended, the newest first. */
  async labelled(owner: string, label: string): Promise<string[]> {
    return (await labelledRuns(this.#database, owner, label)).map(({ id }) => id);
  }

  /** The newest run with this label, if it ended after that time. */
  async lastLabelled(owner: string, label: string, endedAfter: number): Promise<string | undefined> {
    const [last] = await this.#database.all<{ id: string; ended_at: number | null }>(
      'SELECT id, ended_at FROM runs WHERE owner = ? AND label = ? ORDER BY id DESC LIMIT 1',
      encodeOwner(owner),
      JSON.stringify(label),
    );
    return last && (last.ended_at ?? Infinity) > endedAfter ? last.id : undefined;
  }

  /** Takes its label from a run that has ended, and from those that ended before it. */
  async unlabel(owner: string, id: string): Promise<void> {
    await this.#database.run(
      `UPDATE runs SET label = NULL WHERE owner = ? AND id <= ? AND ended_at IS NOT NULL
       AND label = (SELECT label FROM runs WHERE id = ?)`,
      encodeOwner(owner),
      id,
      id,
    );
  }

  /** Ids of the paused runs, anyone's, that wait for one of these roles. */
  async waitingFor(
    roles: string[],
    { before = ABOVE_ALL_IDS, limit }: Pick<RunFilter, 'before' | 'limit'>,
  ): Promise<string[]> {
    const found = await Promise.all(
      roles.map((role) =>
        this.#database.all<{ run_id: string }>(
          `SELECT run_id FROM role_waits JOIN runs ON id = run_id
           WHERE role = ? AND run_id < ? AND status = 'paused' ORDER BY run_id DESC LIMIT ?`,
          JSON.stringify(role),
          before,
          limit,
        ),
      ),
    );
    return found.flat().map(({ run_id }) => run_id);
  }

  /** Paused runs whose wait is over. */
  async overdue(): Promise<string[]> {
    const rows = await this.#database.all<{ id: string }>(
      'SELECT id FROM runs WHERE wake_at <= ? LIMIT 100',
      clock.now(),
    );
    return rows.map(({ id }) => id);
  }

  sync(): Promise<void> {
    return this.#database.sync();
  }

  async #write(append: Append): Promise<AppendResult> {
    if (append.settles) return this.#settle(append, append.settles, this.#outbox.prepare(append.runId, append.settles));
    if (append.mail) return this.#appendWithMail(append, append.mail);
    // With one writer, a row and its listing share a commit. With many, no lock is held between two statements.
    if (append.listing && !this.#database.forUpdate) return this.#database.transaction((sql) => writeRow(sql, append));
    return writeRow(this.#database, append);
  }

  async #appendWithMail({ runId, epoch, row, entries, listing }: Append, mail: Mail): Promise<AppendResult> {
    const json = JSON.stringify(entries);
    const signals = await this.#transactions.attempt(locksFor(mail), async (sql) => {
      await lockTree(sql, mail);
      const held = await sql.all(`SELECT 1 FROM runs WHERE id = ? AND epoch = ? ${sql.forUpdate}`, runId, epoch);
      if (held.length === 0) return undefined;
      const statement = 'INSERT INTO log (run_id, position, entries) VALUES (?, ?, ?) ON CONFLICT DO NOTHING';
      // The row is there already where the reply to its commit was lost.
      if (!(await sql.run(statement, runId, row, json))) return [];
      if (listing) await writeListing(sql, { rows: row + 1, listing });
      return deliver(sql, { runId, row }, mail);
    });
    for (const signal of signals ?? []) this.#signals.send(signal);
    return signals ? 'written' : 'fenced';
  }

  async #settle(
    { runId, epoch, row, entries, mail }: Append,
    { owner, status, listing, inboxRead, tokensUsed, spending, roles, signIns, wakeAt, returnsHere, turn }: Settling,
    addWebhooks: ((sql: Sql) => Promise<void>) | undefined,
  ): Promise<AppendResult> {
    const json = JSON.stringify(entries);
    const { result, next, signals } = await this.#transactions.attempt<Settled>(
      { owner, ...locksFor(mail) },
      async (sql) => {
        // Always the conversation before the run, so that two transactions cannot wait for each other.
        const conversation = turn && (await lockConversationOf(sql, runId));
        if (mail) await lockTree(sql, mail);
        const [run] = await sql.all<SettlingRow>(
          `SELECT id, owner, inbox_count, charged, booked_epoch, booked_calls, parent_run_id FROM runs
           WHERE id = ? AND epoch = ? ${sql.forUpdate}`,
          runId,
          epoch,
        );
        // Settling raises the epoch, so this may be the repeat of a commit whose reply was lost.
        if (!run && (await isLogged(sql, runId, row, json)))
          return { result: 'written', next: conversation?.active_run_id ?? undefined };
        if (run?.inbox_count !== inboxRead) return { result: run ? 'unread_inbox' : 'fenced' };
        await sql.run(
          `UPDATE runs SET status = ?, home = ${returnsHere ? 'node' : 'NULL'}, node = NULL, epoch = epoch + 1,
         wake_at = ?, ended_at = ?, charged = ?, reserved = 0, listing = ?,
         booked_epoch = ?, booked_calls = ?, category = COALESCE(?, category) WHERE id = ?`,
          status,
          wakeAt ?? null,
          status === 'paused' || status === 'waiting' ? null : clock.now(),
          Math.max(tokensUsed, run.charged),
          listing ? encodeListing({ rows: row + 1, listing }) : null,
          spending ? epoch + 1 : run.booked_epoch,
          spending?.calls.length ?? run.booked_calls,
          spending ? encodeCategory(spending, run.parent_run_id !== null) : null,
          runId,
        );
        await sql.run('INSERT INTO log (run_id, position, entries) VALUES (?, ?, ?)', runId, row, json);
        if (spending) await book(sql, run, spending);
        if (roles) await noteRoles(sql, runId, roles);
        if (signIns) await noteSignInWaits(sql, runId, signIns);
        await addWebhooks?.(sql);
        const next = conversation && turn && (await endTurn(sql, conversation, runId, turn));
        const signals = mail && (await deliver(sql, { runId, row }, mail));
        await addUsage(sql, owner, tokensUsed - run.charged);
        return { result: 'written', next, signals };
      },
    );
    for (const signal of signals ?? []) this.#signals.send(signal);
    if (next) this.#signals.send({ type: 'runnable', runId: next });
    if (addWebhooks) this.#outbox.onAdded();
    return result;
  }
}

const locksFor = (mail: Mail | undefined): Locks => (mail ? { row: ['runs', mail.rootId] } : {});

async function writeRow(sql: Sql, { runId, epoch, row, entries, listing }: Append): Promise<AppendResult> {
  const written = await sql.run(
    `INSERT INTO log (run_id, position, entries)
     SELECT id, ?, ? FROM runs WHERE id = ? AND epoch = ? ${sql.forUpdate}
     ON CONFLICT (run_id, position) DO UPDATE SET entries = excluded.entries`,
    row,
    JSON.stringify(entries),
    runId,
    epoch,
  );
  if (written && listing) await writeListing(sql, { rows: row + 1, listing });
  return written ? 'written' : 'fenced';
}

async function isLogged(sql: Sql, runId: string, row: number, json: string): Promise<boolean> {
  const found = await sql.all('SELECT 1 FROM log WHERE run_id = ? AND position = ? AND entries = ?', runId, row, json);
  return found.length > 0;
}

async function noteRoles(sql: Sql, runId: string, roles: string[]): Promise<void> {
  await sql.run('DELETE FROM role_waits WHERE run_id = ?', runId);
  for (const role of roles)
    await sql.run('INSERT INTO role_waits (role, run_id) VALUES (?, ?)', JSON.stringify(role), runId);
}
