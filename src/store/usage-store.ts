import { clock } from '../support/clock.ts';
import { type Database, encodeOwner, retryWhileUnavailable, type Sql } from './database.ts';
import type { Locks, Transactions } from './transactions.ts';

const DAY_MS = 86_400_000;

export interface Standing {
  tokensUsed: number;
  /** Set aside for model calls that are under way. */
  tokensReserved: number;
  /** A tree counts as one. */
  activeRuns: number;
  /** When the day's count starts afresh: midnight UTC. */
  resetsAt: number;
}

/** How many runs an owner has started since a minute began. */
export interface Minute {
  start: number;
  runs: number;
}

/** A run as its driver has it, with the tokens that it has `used` so far. */
export interface Spender {
  id: string;
  owner: string;
  epoch: number;
  used: number;
}

/** `held`: what is left of the day's tokens is reserved for other calls. */
export type Reservation = 'granted' | 'held' | 'spent';

const today = () => Math.floor(clock.now() / DAY_MS);

/** What each owner has used. */
export class UsageStore {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #patienceMs: number;

  constructor(database: Database, transactions: Transactions, patienceMs: number) {
    this.#database = database;
    this.#transactions = transactions;
    this.#patienceMs = patienceMs;
  }

  standing(owner: string): Promise<Standing> {
    return standingOf(this.#database, owner);
  }

  /** Charges what a run has used, and replaces its reservation with `wanted` if the rule grants that. */
  reserve(run: Spender, wanted: number, rule: (standing: Standing) => Reservation): Promise<Reservation> {
    const replace = async (sql: Sql) => {
      await lockOwner(sql, run.owner);
      // The run may have gone with its owner, whose name must not come back with the lock.
      if (!(await charge(sql, run)))
        await sql.run('DELETE FROM owners WHERE owner = ? AND minute_runs = 0', encodeOwner(run.owner));
      if (wanted === 0) return 'granted';
      const reservation = rule(await standingOf(sql, run.owner));
      if (reservation === 'granted')
        await sql.run('UPDATE runs SET reserved = ? WHERE id = ? AND epoch = ?', wanted, run.id, run.epoch);
      return reservation;
    };
    const locks: Locks = { owner: run.owner, row: ['owners', run.owner] };
    return retryWhileUnavailable(this.#patienceMs, () => this.#transactions.attempt(locks, replace));
  }

  /** Replaces the owner's minute with what the rule makes of it, unless that throws. */
  changeMinute(owner: string, rule: (minute: Minute, now: number) => Minute): Promise<void> {
    return this.#transactions.attempt({ owner, row: ['owners', owner] }, async (sql) => {
      const minute = await lockOwner(sql, owner);
      await saveMinute(sql, owner, rule(minute, minute.now));
    });
  }

  async forgetPastDays(): Promise<void> {
    await this.#database.run('DELETE FROM daily_usage WHERE day < ?', today());
    await this.#database.run('DELETE FROM owners WHERE minute_start < now_ms() - ?', DAY_MS);
  }
}

/**
 * Adds to the day's count what has not yet been charged of a run's total, and drops its reservation. Safe to repeat.
 * False if the run is no longer the spender's.
 */
async function charge(sql: Sql, { id, owner, epoch, used }: Spender): Promise<boolean> {
  const [run] = await sql.all<{ charged: number }>(
    `SELECT charged FROM runs WHERE id = ? AND epoch = ? ${sql.forUpdate}`,
    id,
    epoch,
  );
  if (!run) return false;
  await sql.run('UPDATE runs SET charged = ?, reserved = 0 WHERE id = ?', Math.max(used, run.charged), id);
  await addUsage(sql, owner, used - run.charged);
  return true;
}

export async function addUsage(sql: Sql, owner: string, tokens: number): Promise<void> {
  if (tokens <= 0) return;
  await sql.run(
    `INSERT INTO daily_usage (owner, day, tokens) VALUES (?, ?, ?)
     ON CONFLICT (owner, day) DO UPDATE SET tokens = daily_usage.tokens + excluded.tokens`,
    encodeOwner(owner),
    today(),
    tokens,
  );
}

/** Lets an owner's requests through one at a time, across nodes. It comes before any other lock. */
export async function lockOwner(sql: Sql, owner: string): Promise<Minute & { now: number }> {
  const [row] = await sql.all<Minute & { now: number }>(
    `SELECT minute_start AS start, minute_runs AS runs, now_ms() AS now FROM owners WHERE owner = ? ${sql.forUpdate}`,
    encodeOwner(owner),
  );
  // The time was read before the wait for the lock, in which another node may have begun a minute.
  if (row)
    return row.start > row.now ? { ...row, ...(await sql.all<{ now: number }>('SELECT now_ms() AS now'))[0] } : row;
  await sql.run(
    'INSERT INTO owners (owner, minute_start, minute_runs) VALUES (?, now_ms(), 0) ON CONFLICT (owner) DO NOTHING',
    encodeOwner(owner),
  );
  return lockOwner(sql, owner);
}

export async function saveMinute(sql: Sql, owner: string, { start, runs }: Minute): Promise<void> {
  await sql.run('UPDATE owners SET minute_start = ?, minute_runs = ? WHERE owner = ?', start, runs, encodeOwner(owner));
}

export async function standingOf(sql: Sql, owner: string): Promise<Standing> {
  const [row] = await sql.all<{ active: number; reserved: number | null; used: number | null }>(
    `SELECT COUNT(*) - COUNT(parent_run_id) AS active, SUM(reserved) AS reserved, (SELECT tokens FROM daily_usage WHERE owner = ? AND day = ?) AS used
     FROM runs WHERE owner = ? AND status IN ('queued', 'running', 'waiting')`,
    encodeOwner(owner),
    today(),
    encodeOwner(owner),
  );
  return {
    activeRuns: row?.active ?? 0,
    tokensReserved: row?.reserved ?? 0,
    tokensUsed: row?.used ?? 0,
    resetsAt: (today() + 1) * DAY_MS,
  };
}
