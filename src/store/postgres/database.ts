import pg from 'pg';
import { type Database, LockBusy, type Sql, StoreError, type Value } from '../database.ts';
import type { DatabaseCatalog, Rename } from '../table-names.ts';
import { Sockets } from './sockets.ts';

const POOL_SIZE = 10;
const MAX_TRIES = 5;
/** Any number will do, as long as every node uses the same one. */
const MIGRATION_LOCK = 7_305_202_612;
/** An index on a large table takes its time. */
const MIGRATION: Limits = { idleMs: 60_000, queryMs: 3_600_000 };
/** While a migration waits for a table, such as behind a backup, the nodes that are serving wait behind it. */
const MIGRATION_LOCK_WAIT_MS = 2000;
/** A key that another transaction has just taken, or a deadlock: another try will go differently. */
const LOST_A_RACE = /^(23505|40P01|40001)$/;
const NOW_MS = '(extract(epoch FROM statement_timestamp()) * 1000)::bigint';

const NUMBERS: number[] = [pg.types.builtins.INT8, pg.types.builtins.NUMERIC];
const TYPES = {
  getTypeParser: (type: number) => (NUMBERS.includes(type) ? Number : pg.types.getTypeParser(type)),
} as pg.CustomTypesConfig;

export interface Server {
  options: pg.ClientConfig;
  /** A pooler may give each transaction to another session, so nothing can be left in one. */
  isPooled: boolean;
  schema: string;
}

interface Limits {
  /** How long a transaction may keep its locks while it sends nothing. */
  idleMs: number;
  queryMs?: number;
  lockWaitMs?: number;
}

export class PostgresDatabase implements Database {
  readonly forUpdate = 'FOR UPDATE';
  /** Long enough for a restart or a failover. */
  readonly outageMs = 30_000;
  readonly #server: Server;
  readonly #limits: Limits;
  readonly #sockets = new Sockets();
  readonly #pool: pg.Pool;
  readonly #queries = new Map<string, pg.QueryConfig>();
  #rename: Rename | undefined;

  constructor(server: Server, leaseMs: number, size = POOL_SIZE) {
    this.#server = server;
    // A node that freezes inside a transaction must lose its locks before it loses its lease.
    this.#limits = { idleMs: Math.max(250, Math.round(leaseMs / 2)) };
    this.#pool = new pg.Pool({ ...server.options, types: TYPES, stream: this.#sockets.create, max: size });
    // A connection that breaks fails its own queries. Unheard, its event would end the process.
    this.#pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  }

  async all<Row>(statement: string, ...values: Value[]): Promise<Row[]> {
    return (await this.#query(this.#pool, statement, values)).rows;
  }

  async run(statement: string, ...values: Value[]): Promise<number> {
    return (await this.#query(this.#pool, statement, values)).rowCount ?? 0;
  }

  async transaction<T>(work: (sql: Sql) => Promise<T>, limits: Partial<Limits> = {}): Promise<T> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#tryTransaction(work, { ...this.#limits, ...limits });
      } catch (error) {
        if (!(error instanceof pg.DatabaseError && LOST_A_RACE.test(error.code ?? '') && tries < MAX_TRIES))
          throw error;
      }
    }
  }

  catalog(sql: Sql): Promise<DatabaseCatalog> {
    return catalogOf(sql, this.#server.schema);
  }

  migration<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    const { schema } = this.#server;
    return this.transaction(async (sql) => {
      await sql.all('SELECT pg_advisory_xact_lock(?)', MIGRATION_LOCK);
      await sql.run(`SET LOCAL statement_timeout = 0; SET LOCAL lock_timeout = ${MIGRATION_LOCK_WAIT_MS}`);
      // `IF NOT EXISTS` would take the right to create one even where it exists.
      const [exists] = await sql.all('SELECT 1 FROM pg_namespace WHERE nspname = ?', schema);
      if (!exists) await sql.run(`CREATE SCHEMA ${pg.escapeIdentifier(schema)}`);
      return work(sql);
    }, MIGRATION);
  }

  useNames(rename: Rename): void {
    this.#rename = rename;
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

  /** The server makes its own, in the background. */
  async checkpoint(): Promise<void> {}

  /** Deleted rows leave the files when PostgreSQL next vacuums. */
  async scrub(): Promise<void> {}

  close(): Promise<void> {
    return this.#sockets.closeAfter(this.#pool.end());
  }

  async #tryTransaction<T>(work: (sql: Sql) => Promise<T>, { idleMs, queryMs, lockWaitMs }: Limits): Promise<T> {
    const client = await this.#pool.connect().catch(explain);
    const sql: Sql = {
      forUpdate: this.forUpdate,
      all: async (statement, ...values) => (await this.#query(client, statement, values, queryMs)).rows,
      run: async (statement, ...values) => (await this.#query(client, statement, values, queryMs)).rowCount ?? 0,
    };
    let broken = false;
    try {
      // Set for each transaction: a pooler keeps no setting, and a shared database may have other defaults.
      const begin = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${idleMs}`;
      await sql.run(lockWaitMs ? `${begin}; SET LOCAL lock_timeout = ${lockWaitMs}` : begin);
      const result = await work(sql);
      await sql.run('COMMIT');
      return result;
    } catch (error) {
      broken =
        (error instanceof StoreError && !(error instanceof LockBusy)) ||
        (await sql.run('ROLLBACK').then(
          () => false,
          () => true,
        ));
      throw error;
    } finally {
      client.release(broken);
    }
  }

  #query(on: pg.Pool | pg.PoolClient, statement: string, values: Value[], timeoutMs?: number): Promise<pg.QueryResult> {
    const query = { ...this.#translate(statement, values.length > 0), values, query_timeout: timeoutMs };
    return on.query(query).catch(explain);
  }

  #translate(statement: string, hasValues: boolean): pg.QueryConfig {
    const known = this.#queries.get(statement);
    if (known) return known;
    let count = 0;
    const text = (hasValues ? statement.replaceAll('?', () => `$${++count}`) : statement).replaceAll(
      'now_ms()',
      NOW_MS,
    );
    if (!this.#rename) return { text };
    // A statement with a name is prepared once in each session.
    const name = hasValues && !this.#server.isPooled ? `s${this.#queries.size}` : undefined;
    const query = { name, text: this.#rename(text) };
    this.#queries.set(statement, query);
    return query;
  }
}

export async function catalogOf(sql: Pick<Sql, 'all'>, schema: string): Promise<DatabaseCatalog> {
  const rows = await sql.all<{ name: string; is_index: boolean }>(
    `SELECT relname AS name, relkind IN ('i', 'I') AS is_index
     FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = ${pg.escapeLiteral(schema)}`,
  );
  const names = (indexes: boolean) => rows.filter(({ is_index }) => is_index === indexes).map(({ name }) => name);
  return { schema: pg.escapeIdentifier(schema), tables: names(false), indexes: names(true) };
}

/** An error that is about the database rather than the statement becomes a `StoreError`. */
function explain(cause: unknown): never {
  const code = cause instanceof pg.DatabaseError ? (cause.code ?? '') : undefined;
  if (code === '53100') throw new StoreError("The database's disk is full.", { transient: false, cause });
  if (code === '55P03') throw new LockBusy(cause);
  if (code === undefined || /^(08|25P03|25006|28|3D|53|57|58)/.test(code)) {
    throw new StoreError('The database cannot be reached.', { transient: true, cause });
  }
  throw cause;
}
