import { clock } from '../support/clock.ts';
import { Semaphores } from '../support/semaphore.ts';
import { backoff, sleep } from '../support/timers.ts';
import { type Database, isOutage, LockBusy, retryWhileUnavailable, type Sql, StoreError } from './database.ts';

/** Fewer than the pool has. An owner's endings all add to one day's count, so more would mostly wait for that row. */
const CONNECTIONS_PER_OWNER = 4;
/** Another node's transaction is over by then, unless that node has stalled. */
const LOCK_WAIT_MS = 250;
const FIRST_REST_MS = 100;
const MAX_REST_MS = 2000;
/** In an outage, those who have waited this long do not each go on to wait for a timeout of their own. */
const LONG_WAIT_MS = 5000;

/** What a transaction may have to wait for. */
export interface Locks {
  /** Whose rows it locks. */
  owner?: string;
  /** The first row that it locks, where many requests may want that one: its table, and what tells it from the others. */
  row?: [table: string, ...key: string[]];
}

/** The reply to a commit was lost, and the database has not come back to say what became of it. */
export class CommitInDoubt extends StoreError {
  readonly runId: string | undefined;

  constructor(cause: StoreError, runId: string | undefined) {
    const advice = runId ? `Look at the run ${runId} before you send it again.` : 'Look before you send it again.';
    super(`The database was lost while it stored this request, which may still take effect. ${advice}`, {
      transient: false,
      cause,
    });
    this.runId = runId;
  }
}

/**
 * Transactions that take locks. They wait in memory, where that takes no connection from anyone else: in line behind
 * this node's own, and between short tries for what another node holds.
 */
export class Transactions {
  readonly #database: Database;
  readonly #patienceMs: number;
  readonly #rows = new Semaphores(1);
  readonly #owners = new Semaphores(CONNECTIONS_PER_OWNER);
  /** Why the transaction that ended last could not use the database. */
  #outage: StoreError | undefined;

  constructor(database: Database, patienceMs: number) {
    this.#database = database;
    this.#patienceMs = patienceMs;
  }

  /** Tries once, so after a `StoreError` the work may or may not have been committed. */
  attempt<T>({ owner, row }: Locks, work: (sql: Sql) => Promise<T>): Promise<T> {
    // With one writer there are no locks, and transactions that come together share a commit.
    if (!this.#database.forUpdate) return this.#database.transaction(work);
    const since = clock.monotonic();
    return this.#rows.use(JSON.stringify(row), () => this.#owners.use(owner, () => this.#begin(work, since)));
  }

  /**
   * Where the reply to the commit is lost, does the work again until one comes. So any error but `CommitInDoubt`
   * means that nothing was stored. The work must be safe to repeat, and is given what its last try would have returned.
   */
  async commit<T extends object>(
    locks: Locks,
    work: (sql: Sql, inDoubt: T | undefined) => Promise<T>,
    runOf?: (result: T) => string,
  ): Promise<T> {
    let inDoubt: T | undefined;
    const attempt = () =>
      this.attempt(locks, async (sql) => {
        inDoubt = await work(sql, inDoubt);
        return inDoubt;
      });
    try {
      return await attempt();
    } catch (error) {
      if (!(inDoubt && isOutage(error))) throw error;
    }
    try {
      return await retryWhileUnavailable(this.#patienceMs, attempt);
    } catch (error) {
      throw error instanceof StoreError ? new CommitInDoubt(error, runOf?.(inDoubt)) : error;
    }
  }

  /** The same, for work that comes to the same however often it is done. */
  async repeatable<T>(locks: Locks, work: (sql: Sql) => Promise<T>): Promise<T> {
    return (await this.commit(locks, async (sql) => ({ result: await work(sql) }))).result;
  }

  async #begin<T>(work: (sql: Sql) => Promise<T>, waitingSince: number): Promise<T> {
    if (this.#outage && clock.monotonic() - waitingSince > LONG_WAIT_MS) throw this.#outage;
    try {
      const result = await this.#whenUnlocked(work);
      this.#outage = undefined;
      return result;
    } catch (error) {
      this.#outage = isOutage(error) ? error : undefined;
      throw error;
    }
  }

  async #whenUnlocked<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const deadline = clock.monotonic() + this.#patienceMs;
    for (let rests = 0; ; await sleep(backoff(rests++, FIRST_REST_MS, MAX_REST_MS))) {
      try {
        return await this.#database.transaction(work, { lockWaitMs: LOCK_WAIT_MS });
      } catch (error) {
        if (!(error instanceof LockBusy && clock.monotonic() < deadline)) throw error;
      }
    }
  }
}
