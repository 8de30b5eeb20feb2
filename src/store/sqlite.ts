import { mkdirSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { atEndOfTurn } from '../support/turn.ts';
import { type Database, type Sql, StoreError, type Value } from './database.ts';

const LOCK_WAIT_MS = 3000;
const LOCK_RETRY_MS = 10;

interface Job {
  work(sql: Sql): Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** All the transactions of one turn of the event loop share one commit. */
export class SqliteDatabase implements Database {
  readonly forUpdate = '';
  readonly outageMs = 0;
  private readonly connection: Sqlite.Database;
  private readonly statements = new Map<string, Sqlite.Statement<Value[]>>();
  private queue: Job[] = [];
  private committing = false;
  private writes = 0;
  private wal: Promise<FileHandle> | undefined;

  constructor(path: string) {
    if (path !== ':memory:') mkdirSync(dirname(path), { recursive: true });
    this.connection = new Sqlite(path);
    this.connection.function('now_ms', () => Date.now());
    this.connection.pragma('journal_mode = WAL');
    // A commit outlasts a crash of the process; `sync` makes it outlast a power cut.
    this.connection.pragma('synchronous = NORMAL');
    this.connection.pragma('secure_delete = ON');
    // SQLite's own wait for a lock would stop every stream, so `begin` waits instead.
    this.connection.pragma('busy_timeout = 0');
  }

  async all<Row>(statement: string, ...values: Value[]): Promise<Row[]> {
    // There is one connection, and a read must not see what is not yet committed.
    while (this.connection.inTransaction) await new Promise<void>(atEndOfTurn);
    try {
      return this.prepare(statement).all(...values) as Row[];
    } catch (error) {
      throw explain(error);
    }
  }

  run(statement: string, ...values: Value[]): Promise<number> {
    return this.transaction((sql) => sql.run(statement, ...values));
  }

  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.queue.push({ work, resolve, reject }) === 1 && !this.committing) atEndOfTurn(this.commitQueue);
    });
  }

  /** Every transaction here has the database to itself. */
  async beginMigration(): Promise<void> {}

  definition(statement: string): string {
    return statement;
  }

  /** Syncs the write-ahead log from outside, off the main thread. SQLite keeps no lock on that file. */
  async sync(): Promise<void> {
    if (this.connection.memory) return;
    try {
      this.wal ??= this.openWal();
      await (await this.wal).datasync();
    } catch (cause) {
      throw new StoreError('The database cannot be written to disk.', { passing: false, cause });
    }
  }

  /** Deleted rows are overwritten in the database, but older copies of their pages stay in the write-ahead log. */
  async scrub(): Promise<void> {
    await this.all('PRAGMA wal_checkpoint(TRUNCATE)');
  }

  async close(): Promise<void> {
    while (this.committing || this.queue.length > 0) await sleep(1);
    await this.wal?.then((file) => file.close());
    this.connection.close();
  }

  private async openWal(): Promise<FileHandle> {
    const [main] = await this.all<{ file: string }>('PRAGMA database_list');
    return open(`${main?.file}-wal`, 'r+');
  }

  private readonly commitQueue = async (): Promise<void> => {
    const jobs = new Set(this.queue);
    this.queue = [];
    this.committing = true;
    try {
      while (jobs.size > 0) await this.commit(jobs);
    } catch (error) {
      for (const job of jobs) job.reject(explain(error));
    }
    this.committing = false;
    if (this.queue.length > 0) atEndOfTurn(this.commitQueue);
  };

  /** Empties the list, unless a job fails half-way: then the others are left in it, to go again without that one. */
  private async commit(jobs: Set<Job>): Promise<void> {
    await this.begin();
    const results = new Map<Job, unknown>();
    try {
      for (const job of jobs) {
        const writesBefore = this.writes;
        try {
          results.set(job, await job.work(this.inTransaction));
        } catch (error) {
          jobs.delete(job);
          job.reject(explain(error));
          if (this.writes > writesBefore || !this.connection.inTransaction) return;
        }
      }
      this.prepare('COMMIT').run();
    } finally {
      if (this.connection.inTransaction) this.prepare('ROLLBACK').run();
    }
    jobs.clear();
    for (const [job, result] of results) job.resolve(result);
  }

  private async begin(): Promise<void> {
    for (const deadline = Date.now() + LOCK_WAIT_MS; ; await sleep(LOCK_RETRY_MS)) {
      try {
        this.prepare('BEGIN IMMEDIATE').run();
        return;
      } catch (error) {
        if (!isLocked(error) || Date.now() > deadline) throw error;
      }
    }
  }

  private readonly inTransaction: Sql = {
    forUpdate: '',
    all: async <Row>(statement: string, ...values: Value[]) => this.prepare(statement).all(...values) as Row[],
    run: async (statement, ...values) => {
      this.writes++;
      return this.prepare(statement).run(...values).changes;
    },
  };

  private prepare(text: string): Sqlite.Statement<Value[]> {
    let statement = this.statements.get(text);
    if (!statement) {
      statement = this.connection.prepare<Value[]>(text);
      this.statements.set(text, statement);
    }
    return statement;
  }
}

const isLocked = (error: unknown) => error instanceof Sqlite.SqliteError && /^SQLITE_(BUSY|LOCKED)/.test(error.code);

function explain(cause: unknown): unknown {
  if (isLocked(cause)) return new StoreError('The database is locked by another program.', { passing: true, cause });
  if (cause instanceof Sqlite.SqliteError && /^SQLITE_(FULL|IOERR|READONLY|CANTOPEN)/.test(cause.code)) {
    return new StoreError(`The database cannot be written (${cause.message}): its disk may be full.`, {
      passing: false,
      cause,
    });
  }
  return cause;
}
