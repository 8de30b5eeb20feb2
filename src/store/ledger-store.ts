import { COUNTS, type Counts } from '../log/booking.ts';
import type { Dimension } from '../protocol/usage.ts';
import { clock } from '../support/clock.ts';
import { nextTurn } from '../support/event-loop.ts';
import { type Database, decodeOwner, encodeOwner, type Sql, StoreError, type Value } from './database.ts';
import { backfillSome, IS_UNBOOKED } from './ledger-queue.ts';
import {
  ALL,
  addRows,
  encodeName,
  type LedgerRow,
  type Level,
  levelFor,
  NOBODY,
  rowsOf,
  SPANS,
} from './ledger-rows.ts';
import type { Locks, Transactions } from './transactions.ts';

// SQLite works on the main thread, so each of these is as much as one statement or transaction may take on.
const BOOKINGS_PER_BATCH = 32;
const ROWS_PER_BATCH = 200;
const ROWS_PER_PAGE = 1000;
const BACKFILL_MS = 200;

/** How many of the busiest days are searched for leaders, and how many owners are taken from each. */
const LEADERS = { days: 40, each: 20 };

const LOCKS: Locks = { row: ['ledger'] };

/** `null` stands for erased owners, and for runs without an agent. */
export type Names = Partial<Record<Dimension, string | null>>;

export interface Selection extends Pick<Names, 'owner'> {
  from: number;
  /** Not included. */
  to: number;
  agent?: string;
  model?: string;
}

/** `start` is a time within the hour or the day. */
export type Sum = Names & Counts & { start?: number };

type Group = Dimension | 'hour' | 'day';

/** What has been used, by whom and when. Nothing is ever taken out of it. */
export class LedgerStore {
  readonly #database: Database;
  readonly #transactions: Transactions;

  constructor(database: Database, transactions: Transactions) {
    this.#database = database;
    this.#transactions = transactions;
  }

  /** So that a report has every run that had paused or ended when it was asked for, or else says that it has not. */
  async catchUp(): Promise<{ backfilling?: true }> {
    try {
      const isComplete = await this.backfill();
      await this.sumQueue();
      if (isComplete) return {};
    } catch (error) {
      // Reports and exports must work on a full disk too.
      if (!(error instanceof StoreError)) throw error;
    }
    return { backfilling: true };
  }

  /** Spends a moment on runs that have settled unbooked. True once none is left. */
  async backfill(): Promise<boolean> {
    const deadline = clock.monotonic() + BACKFILL_MS;
    const anyLeft = `SELECT 1 FROM runs WHERE ${IS_UNBOOKED} ORDER BY created_at DESC LIMIT 1`;
    for (let batches = 0; (await this.#database.all(anyLeft)).length > 0; batches++) {
      if (batches > 0 && clock.monotonic() > deadline) return false;
      await this.#transactions.repeatable(LOCKS, backfillSome);
    }
    return true;
  }

  /** Adds all that is queued to the sums. Any number of nodes may do it at once. */
  async sumQueue(): Promise<void> {
    for (let isFull = true; isFull; ) {
      const batch = await this.#database.all<{ id: string }>(
        'SELECT id FROM ledger_queue ORDER BY id LIMIT ?',
        BOOKINGS_PER_BATCH,
      );
      const last = batch.at(-1);
      if (last) await this.#transactions.repeatable(LOCKS, (sql) => sumUpTo(sql, last.id));
      isFull = batch.length === BOOKINGS_PER_BATCH;
    }
  }

  /** The sums for a selection, in pages. The same group may come up in several, and must be added up. */
  async *sums(selection: Selection, groups: Group[]): AsyncGenerator<Sum[]> {
    const needs = (dimension: Dimension) => selection[dimension] !== undefined || groups.includes(dimension);
    const detail = { byOwner: needs('owner'), byModel: needs('agent') || needs('model') };
    const spans = [SPANS.day, SPANS.hour, SPANS.moment].slice(groups.includes('hour') ? 1 : 0);
    const columns = [...new Set(groups.map((group) => (group === 'hour' || group === 'day' ? 'start' : group)))].sort();
    for (const { span, from, to } of piecesOf(selection.from, selection.to, spans))
      yield* this.#pages(levelFor(span, detail), { ...selection, from, to }, columns);
  }

  /** Owners who stood out by their tokens on the busiest days of a selection, the largest first. */
  async leaders(selection: Omit<Selection, 'owner'>): Promise<(string | null)[]> {
    const byModel = selection.agent !== undefined || selection.model !== undefined;
    const from = selection.from - (selection.from % SPANS.day);
    const to = Math.ceil(selection.to / SPANS.day) * SPANS.day;
    const days: Sum[] = [];
    for await (const page of this.sums({ ...selection, from, to }, byModel ? ['day', 'agent', 'model'] : ['day']))
      days.push(...page);
    const seen = new Map<string, number>();
    for (const { start = 0, agent, model } of days.sort((a, b) => b.tokens - a.tokens).slice(0, LEADERS.days)) {
      const rows = await this.#database.all<{ owner: string; tokens: number }>(
        `SELECT owner, tokens FROM ledger WHERE level = ${levelFor(SPANS.day, { byOwner: true, byModel }).id}
         AND start = ? AND agent = ? AND model = ? ORDER BY tokens DESC LIMIT ${LEADERS.each}`,
        start,
        ...[agent, model].map((name) => (byModel ? JSON.stringify(name) : ALL)),
      );
      for (const { owner, tokens } of rows) seen.set(owner, (seen.get(owner) ?? 0) + tokens);
    }
    return [...seen].sort(([, a], [, b]) => b - a).map(([owner]) => decodeOwner(owner));
  }

  /** Finds where a page ends before it filters, so that a filter which matches little cannot make one long. */
  async *#pages(level: Level, { from, to, owner, agent, model }: Selection, columns: string[]): AsyncGenerator<Sum[]> {
    const only = !level.byOwner ? [ALL] : owner === undefined ? [] : [owner === null ? NOBODY : encodeOwner(owner)];
    const [key, slots, rest] = only.length > 0 ? ['start', '?', []] : ['start, owner', '?, ?', ['']];
    const source = `FROM ledger WHERE level = ${level.id} ${only.length > 0 ? 'AND owner = ?' : ''}`;
    const filters = Object.entries({ agent, model }).filter(([, name]) => name !== undefined);
    const end: Value[] = [to, ...rest];
    for (let first: Value[] = [from, ...rest], sign = '>='; ; sign = '>') {
      const range = `${source} AND (${key}) ${sign} (${slots}) AND (${key})`;
      const [edge] = await this.#database.all<Record<string, Value>>(
        `SELECT ${key} ${range} < (${slots}) ORDER BY ${key} LIMIT 1 OFFSET ${ROWS_PER_PAGE}`,
        ...only,
        ...first,
        ...end,
      );
      const last = edge ? Object.values(edge) : end;
      const rows = await this.#database.all<Sum>(
        `SELECT ${[...columns, ...COUNTS.map((name) => `SUM(${name}) AS ${name}`)].join()}
         ${range} ${edge ? '<=' : '<'} (${slots}) ${filters.map(([column]) => `AND ${column} = ?`).join(' ')}
         ${columns.length > 0 ? `GROUP BY ${columns.join()}` : 'HAVING COUNT(*) > 0'}`,
        ...only,
        ...first,
        ...last,
        ...filters.map(([, name]) => encodeName(name)),
      );
      yield rows.map(withNames);
      await nextTurn();
      if (!edge) return;
      first = last;
    }
  }
}

function withNames(row: Sum): Sum {
  for (const dimension of ['owner', 'agent', 'model'] as const) {
    const column = row[dimension];
    if (column) row[dimension] = JSON.parse(column);
  }
  return row;
}

/** A period as whole spans of the first length, with shorter ones at its edges. */
function piecesOf(
  from: number,
  to: number,
  [span, ...shorter]: number[],
): { span: number; from: number; to: number }[] {
  if (span === undefined || from >= to) return [];
  const [first, last] = [Math.ceil(from / span) * span, Math.floor(to / span) * span];
  if (first >= last) return piecesOf(from, to, shorter);
  return [...piecesOf(from, first, shorter), { span, from: first, to: last }, ...piecesOf(last, to, shorter)];
}

async function sumUpTo(sql: Sql, lastId: string): Promise<void> {
  const taken = await sql.all<{ owner: string; booking: string }>(
    'DELETE FROM ledger_queue WHERE id <= ? RETURNING owner, booking',
    lastId,
  );
  await addRows(sql, rowsOf(taken.map(({ owner, booking }) => ({ owner, ...JSON.parse(booking) }))));
}

/**
 * Moves some of an owner's counts in with those of all other erased owners, which have no name. Their runs must have
 * been deleted. False when the owner has no row left.
 */
export async function disownSome(sql: Sql, owner: string): Promise<boolean> {
  // In the order in which counts travel. A deleted run is booked as it leaves the trash.
  await sql.run('UPDATE trash SET owner = ? WHERE owner = ? AND booked_epoch IS NOT NULL', NOBODY, owner);
  await sql.run('UPDATE ledger_queue SET owner = ? WHERE owner = ?', NOBODY, owner);
  const batch = await sql.all<{ level: number; start: number }>(
    'SELECT level, start FROM ledger WHERE owner = ? ORDER BY level, start LIMIT ?',
    owner,
    ROWS_PER_BATCH,
  );
  const last = batch.at(-1);
  if (!last) return false;
  const rows = await sql.all<LedgerRow>(
    'DELETE FROM ledger WHERE owner = ? AND (level, start) <= (?, ?) RETURNING *',
    owner,
    last.level,
    last.start,
  );
  await addRows(
    sql,
    rows.map((row) => ({ ...row, owner: NOBODY })),
  );
  return batch.length === ROWS_PER_BATCH;
}
