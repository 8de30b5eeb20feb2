import { Refusal } from '../protocol/refusal.ts';
import type { Database, Sql } from './database.ts';
import { patiently } from './patiently.ts';

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;

/** Per owner, across all nodes. 0 is no limit. */
export interface Quotas {
  runsPerMinute: number;
  concurrentRuns: number;
  tokensPerDay: number;
}

export interface Standing {
  tokensUsed: number;
  /** Set aside for model calls that are under way. */
  tokensReserved: number;
  activeRuns: number;
  /** When the day's count starts afresh: midnight UTC. */
  resetsAt: number;
}

const today = () => Math.floor(Date.now() / DAY_MS);

/** What each owner has used. `owner` is JSON text throughout, as the tables have it. */
export class QuotaStore {
  private readonly database: Database;
  private readonly patienceMs: number;

  constructor(database: Database, patienceMs: number) {
    this.database = database;
    this.patienceMs = patienceMs;
  }

  standing(owner: string): Promise<Standing> {
    return standingOf(this.database, JSON.stringify(owner));
  }

  /**
   * Charges what a run has `used` so far, and replaces its reservation with `wanted`. A reservation is granted
   * while anything is left, so the limit is overshot by one call at most. `held`: what is left is reserved for others.
   */
  reserve(
    run: { id: string; owner: string; epoch: number; used: number },
    wanted: number,
    limit: number,
  ): Promise<'granted' | 'held' | 'spent'> {
    const owner = JSON.stringify(run.owner);
    const replace = async (sql: Sql) => {
      await lockOwner(sql, owner);
      await charge(sql, run.id, run.epoch, run.used);
      if (wanted === 0) return 'granted';
      const { tokensUsed, tokensReserved } = await standingOf(sql, owner);
      if (tokensUsed + tokensReserved >= limit) return tokensUsed >= limit ? 'spent' : 'held';
      await sql.run('UPDATE runs SET reserved = ? WHERE id = ? AND epoch = ?', wanted, run.id, run.epoch);
      return 'granted';
    };
    return patiently(this.patienceMs, () => this.database.transaction(replace));
  }

  async forgetPastDays(): Promise<void> {
    await this.database.run('DELETE FROM daily_usage WHERE day < ?', today());
    await this.database.run('DELETE FROM owners WHERE minute_start < now_ms() - ?', DAY_MS);
  }
}

/** Adds to the day's count what has not yet been charged of a run's total, and drops its reservation. Safe to repeat. */
async function charge(sql: Sql, runId: string, epoch: number, total: number): Promise<void> {
  const [run] = await sql.all<{ owner: string; charged: number }>(
    `SELECT owner, charged FROM runs WHERE id = ? AND epoch = ? ${sql.forUpdate}`,
    runId,
    epoch,
  );
  if (!run) return;
  await sql.run('UPDATE runs SET charged = ?, reserved = 0 WHERE id = ?', Math.max(total, run.charged), runId);
  await addUsage(sql, run.owner, total - run.charged);
}

export async function addUsage(sql: Sql, owner: string, tokens: number): Promise<void> {
  if (tokens <= 0) return;
  await sql.run(
    `INSERT INTO daily_usage (owner, day, tokens) VALUES (?, ?, ?)
     ON CONFLICT (owner, day) DO UPDATE SET tokens = daily_usage.tokens + excluded.tokens`,
    owner,
    today(),
    tokens,
  );
}

interface Minute {
  minute_start: number;
  minute_runs: number;
  now: number;
}

/** Makes an owner's requests take turns, across nodes. It comes before any other lock. */
export async function lockOwner(sql: Sql, owner: string): Promise<Minute> {
  const [row] = await sql.all<Minute>(
    `SELECT minute_start, minute_runs, now_ms() AS now FROM owners WHERE owner = ? ${sql.forUpdate}`,
    owner,
  );
  if (row) return row;
  await sql.run(
    'INSERT INTO owners (owner, minute_start, minute_runs) VALUES (?, now_ms(), 0) ON CONFLICT (owner) DO NOTHING',
    owner,
  );
  return lockOwner(sql, owner);
}

/** Refuses a run that would pass a limit. Otherwise returns the way to count it. */
export async function checkQuotas(
  sql: Sql,
  owner: string,
  minute: Minute,
  quotas: Quotas,
  addsRun: boolean,
): Promise<() => Promise<unknown>> {
  const refuse = (message: string, waitMs: number) =>
    new Refusal('limit_reached', message, { retry_after: Math.max(1, Math.ceil(waitMs / 1000)) });
  const { now } = minute;
  const [start, runs] = now - minute.minute_start < MINUTE_MS ? [minute.minute_start, minute.minute_runs] : [now, 0];
  if (runs >= (quotas.runsPerMinute || Infinity))
    throw refuse(`At most ${quotas.runsPerMinute} runs may start in a minute.`, start + MINUTE_MS - now);
  if (addsRun && (quotas.concurrentRuns || quotas.tokensPerDay)) {
    const { activeRuns, tokensUsed, tokensReserved, resetsAt } = await standingOf(sql, owner);
    const tokens = quotas.tokensPerDay || Infinity;
    if (tokensUsed >= tokens) throw refuse(`Today's ${tokens} tokens are spent.`, resetsAt - now);
    if (tokensUsed + tokensReserved >= tokens)
      throw refuse("What is left of today's tokens is set aside for runs under way.", 0);
    if (activeRuns >= (quotas.concurrentRuns || Infinity))
      throw refuse(`At most ${quotas.concurrentRuns} runs may go at once.`, 0);
  }
  return () => sql.run('UPDATE owners SET minute_start = ?, minute_runs = ? WHERE owner = ?', start, runs + 1, owner);
}

async function standingOf(sql: Sql, owner: string): Promise<Standing> {
  const [row] = await sql.all<{ active: number; reserved: number | null; used: number | null }>(
    `SELECT COUNT(*) AS active, SUM(reserved) AS reserved, (SELECT tokens FROM daily_usage WHERE owner = ? AND day = ?) AS used
     FROM runs WHERE owner = ? AND status IN ('queued', 'running')`,
    owner,
    today(),
    owner,
  );
  return {
    activeRuns: row?.active ?? 0,
    tokensReserved: row?.reserved ?? 0,
    tokensUsed: row?.used ?? 0,
    resetsAt: (today() + 1) * DAY_MS,
  };
}
