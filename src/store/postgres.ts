import pg from 'pg';
import { type Database, type Sql, StoreError, type Value } from './database.ts';

const POOL_SIZE = 10;
const CONNECT_TIMEOUT_MS = 5000;
const QUERY_TIMEOUT_MS = 60_000;
const MAX_TRIES = 5;
/** Any number will do, as long as every node uses the same one. */
const MIGRATION_LOCK = 7_305_202_612;
/** A key that another transaction has just taken, or a deadlock: another try will go differently. */
const LOST_A_RACE = /^(23505|40P01|40001)$/;

const NUMBERS: number[] = [pg.types.builtins.INT8, pg.types.builtins.NUMERIC];

export function connectionOptions(url: string, leaseMs: number): pg.PoolConfig {
  return {
    connectionString: url,
    application_name: 'stepstream',
    keepAlive: true,
    connectionTimeoutMillis: CONNECT_TIMEOUT_MS,
    query_timeout: QUERY_TIMEOUT_MS,
    // A node that freezes inside a transaction must lose its locks before it loses its lease.
    idle_in_transaction_session_timeout: Math.max(250, Math.round(leaseMs / 2)),
    types: {
      getTypeParser: (type: number) => (NUMBERS.includes(type) ? Number : pg.types.getTypeParser(type)),
    } as pg.CustomTypesConfig,
  };
}

export class PostgresDatabase implements Database {
  readonly forUpdate = 'FOR UPDATE';
  /** Long enough for a restart or a failover. */
  readonly outageMs = 30_000;
  readonly #pool: pg.Pool;
  readonly #prepared = new Map<string, { name: string; text: string }>();

  constructor(options: pg.PoolConfig, size = POOL_SIZE) {
    this.#pool = new pg.Pool({ ...options, max: size });
    // A connection that breaks fails its own queries. Unheard, its event would end the process.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  async all<Row>(statement: string, ...values: Value[]): Promise<Row[]> {
    return (await this.#query(this.#pool, statement, values)).rows;
  }

  async run(statement: string, ...values: Value[]): Promise<number> {
    return (await this.#query(this.#pool, statement, values)).rowCount ?? 0;
  }

  async transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#tryTransaction(work);
      } catch (error) {
        if (!(error instanceof pg.DatabaseError && LOST_A_RACE.test(error.code ?? '') && tries < MAX_TRIES))
          throw error;
      }
    }
  }

  async beginMigration(sql: Sql): Promise<void> {
    await sql.all('SELECT pg_advisory_xact_lock(?)', MIGRATION_LOCK);
    const [clock] = await sql.all<{ found: string | null }>(`SELECT to_regproc('now_ms')::text AS found`);
    if (clock?.found) return;
    await sql.run(`CREATE FUNCTION now_ms() RETURNS bigint STABLE LANGUAGE sql
      AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint'`);
  }

  /** Text sorts by its bytes, as it does in SQLite. */
  definition(statement: string): string {
    return statement
      .replace(' WITHOUT ROWID', '')
      .replaceAll(' TEXT', ' TEXT COLLATE "C"')
      .replaceAll(' BLOB', ' BYTEA');
  }

  /** Every commit is synced already. */
  async sync(): Promise<void> {}

  /** Deleted rows leave the files when PostgreSQL next vacuums. */
  async scrub(): Promise<void> {}

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #tryTransaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const client = await this.#pool.connect().catch(explain);
    const sql: Sql = {
      forUpdate: this.forUpdate,
      all: async (statement, ...values) => (await this.#query(client, statement, values)).rows,
      run: async (statement, ...values) => (await this.#query(client, statement, values)).rowCount ?? 0,
    };
    let broken = false;
    try {
      await sql.run('BEGIN');
      const result = await work(sql);
      await sql.run('COMMIT');
      return result;
    } catch (error) {
      broken =
        error instanceof StoreError ||
        (await sql.run('ROLLBACK').then(
          () => false,
          () => true,
        ));
      throw error;
    } finally {
      client.release(broken);
    }
  }

  #query(on: pg.Pool | pg.PoolClient, statement: string, values: Value[]): Promise<pg.QueryResult> {
    if (values.length === 0) return on.query(statement).catch(explain);
    let prepared = this.#prepared.get(statement);
    if (!prepared) {
      let count = 0;
      prepared = { name: `s${this.#prepared.size}`, text: statement.replaceAll('?', () => `$${++count}`) };
      this.#prepared.set(statement, prepared);
    }
    return on.query({ ...prepared, values }).catch(explain);
  }
}

/** An error that is about the database rather than the statement becomes a `StoreError`. */
function explain(cause: unknown): never {
  const code = cause instanceof pg.DatabaseError ? (cause.code ?? '') : undefined;
  if (code === '53100') throw new StoreError("The database's disk is full.", { transient: false, cause });
  if (code === undefined || /^(08|25P03|25006|28|3D|53|55P03|57|58)/.test(code)) {
    throw new StoreError('The database cannot be reached.', { transient: true, cause });
  }
  throw cause;
}
