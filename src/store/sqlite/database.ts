import { existsSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { clock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import { afterIo } from '../../support/event-loop.ts';
import { isObject } from '../../support/json.ts';
import { sleep } from '../../support/timers.ts';
import { type Database, type Sql, StoreError, type Value } from '../database.ts';
import type { DatabaseCatalog, Rename } from '../table-names.ts';
import { DiskGuard } from './disk.ts';
import { type Connection, connectToSqlite, type Statement } from './driver.ts';
import { CATALOG, catalogOf, createPrivateFile } from './file.ts';
import { Scrubber } from './scrubber.ts';

const LOCK_WAIT_MS = 3000;
const LOCK_RETRY_MS = 10;
/** All that waits for a commit goes on at once, and until it has, no socket is served. */
const JOBS_PER_COMMIT = 64;
/** Twice what the write-ahead log grows to in ordinary use. */
const WAL_KEPT_BYTES = 8 * 2 ** 20;

// SQLite's primary result codes.
const LOCKED = { BUSY: 5, LOCKED: 6 };
const UNWRITABLE = { READONLY: 8, IOERR: 10, FULL: 13, CANTOPEN: 14 };

interface Job {
  work(sql: Sql): Promise<unknown>;
  resolve(value: unknown): void;
  reject(error: unknown): void;
}

/** The transactions that are asked for while the event loop reads its sockets share one commit. */
export class SqliteDatabase implements Database {
  readonly forUpdate = '';
  readonly outageMs = 0;
  readonly #connection: Connection;
  readonly #isInMemory: boolean;
  readonly #disk: DiskGuard | undefined;
  readonly #statements = new Map<string, Statement>();
  readonly #scrubber = new Scrubber(this);
  #rename: Rename | undefined;
  readonly #queue: Job[] = [];
  #committing = false;
  #writes = 0;
  #wal: Promise<FileHandle> | undefined;

  constructor(path: string) {
    this.#isInMemory = path === ':memory:';
    if (!this.#isInMemory && !existsSync(path)) createPrivateFile(path);
    this.#connection = connectToSqlite(path);
    this.#connection.function('now_ms', () => clock.now());
    try {
      configure(this.#connection);
      if (!this.#isInMemory) this.#disk = new DiskGuard(path, this.#connection);
    } catch (error) {
      this.#connection.close();
      throw explain(error);
    }
  }

  async all<Row>(statement: string, ...values: Value[]): Promise<Row[]> {
    // There is one connection, and a read must not see what is not yet committed.
    while (this.#connection.isTransaction) await new Promise<void>(afterIo);
    try {
      return this.#prepare(statement).all(...values) as Row[];
    } catch (error) {
      throw explain(error);
    }
  }

  run(statement: string, ...values: Value[]): Promise<number> {
    return this.transaction((sql) => sql.run(statement, ...values));
  }

  transaction<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.#queue.push({ work, resolve, reject }) === 1 && !this.#committing) afterIo(this.#commitQueue);
    });
  }

  async catalog(sql: Sql): Promise<DatabaseCatalog> {
    return catalogOf(await sql.all(CATALOG));
  }

  /** Every transaction here has the database to itself. */
  migration<T>(work: (sql: Sql) => Promise<T>): Promise<T> {
    return this.transaction(work);
  }

  useNames(rename: Rename): void {
    this.#rename = rename;
  }

  definition(statement: string): string {
    return statement;
  }

  /** Syncs the write-ahead log from outside, off the main thread. SQLite keeps no lock on that file. */
  async sync(): Promise<void> {
    if (this.#isInMemory) return;
    try {
      this.#wal ??= this.#openWal().catch((error) => {
        // The process may be out of file descriptors for a moment, so the next sync tries again.
        this.#wal = undefined;
        throw error;
      });
      await (await this.#wal).datasync();
    } catch (cause) {
      throw new StoreError('The database cannot be written to disk.', { transient: false, cause });
    }
  }

  /** Left to itself, SQLite copies and syncs 4 MB at a time on the main thread. */
  async checkpoint(): Promise<void> {
    try {
      await this.sync();
      await this.all('PRAGMA wal_checkpoint(PASSIVE)');
    } catch {
      // What is committed stays in the write-ahead log.
    }
  }

  scrub(): Promise<void> {
    return this.#scrubber.scrub();
  }

  async close(): Promise<void> {
    await this.#scrubber.stop();
    while (this.#committing || this.#queue.length > 0) await sleep(1);
    await this.#wal?.then((file) => file.close());
    try {
      // The prebuilt driver only lets go of the file, and empties the log into it, once its statements are collected.
      this.#connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } finally {
      this.#statements.clear();
      this.#connection.close();
    }
  }

  async #openWal(): Promise<FileHandle> {
    const [main] = await this.all<{ file: string }>('PRAGMA database_list');
    return open(`${main?.file}-wal`, 'r+');
  }

  readonly #commitQueue = async (): Promise<void> => {
    const jobs = new Set(this.#queue.splice(0, JOBS_PER_COMMIT));
    this.#committing = true;
    try {
      while (jobs.size > 0) await this.#commit(jobs);
    } catch (error) {
      for (const job of jobs) job.reject(explain(error));
    }
    this.#committing = false;
    if (this.#queue.length > 0) afterIo(this.#commitQueue);
  };

  /** Empties the list, unless a job fails half-way: then the others are left in it, to go again without that one. */
  async #commit(jobs: Set<Job>): Promise<void> {
    await this.#begin();
    const results = new Map<Job, unknown>();
    try {
      this.#disk?.afterBegin();
      for (const job of jobs) {
        const writesBefore = this.#writes;
        try {
          results.set(job, await job.work(this.#inTransaction));
          if (this.#writes > writesBefore) this.#disk?.check();
        } catch (error) {
          jobs.delete(job);
          job.reject(explain(error));
          if (this.#writes > writesBefore || !this.#connection.isTransaction) return;
        }
      }
      this.#prepare('COMMIT').run();
    } finally {
      if (this.#connection.isTransaction) this.#prepare('ROLLBACK').run();
      this.#disk?.afterEnd();
    }
    jobs.clear();
    for (const [job, result] of results) job.resolve(result);
  }

  async #begin(): Promise<void> {
    for (const deadline = clock.monotonic() + LOCK_WAIT_MS; ; await sleep(LOCK_RETRY_MS)) {
      try {
        this.#prepare('BEGIN IMMEDIATE').run();
        return;
      } catch (error) {
        if (!hasCode(error, LOCKED) || clock.monotonic() > deadline) throw error;
      }
    }
  }

  readonly #inTransaction: Sql = {
    forUpdate: '',
    all: async <Row>(statement: string, ...values: Value[]) => this.#prepare(statement).all(...values) as Row[],
    run: async (statement, ...values) => {
      this.#writes++;
      return this.#prepare(statement).run(...values).changes;
    },
  };

  #prepare(text: string): Statement {
    let statement = this.#statements.get(text);
    if (!statement) {
      statement = this.#connection.prepare(this.#rename?.(text) ?? text);
      this.#statements.set(text, statement);
    }
    return statement;
  }
}

function configure(connection: Connection): void {
  // Another process may be opening the file too.
  connection.exec('PRAGMA busy_timeout = 5000');
  // This lets a file shrink, and can only be chosen while it is empty.
  const [empty] = connection.prepare('SELECT 1 FROM pragma_page_count WHERE page_count = 0').all();
  if (empty) connection.exec('PRAGMA auto_vacuum = INCREMENTAL');
  connection.exec(`
    PRAGMA journal_mode = WAL;
    PRAGMA journal_size_limit = ${WAL_KEPT_BYTES};
    -- A commit outlasts a crash of the process. sync() makes it outlast a power cut.
    PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
    PRAGMA cache_size = -16000;
    -- From here on SQLite's own wait for a lock would stop every stream, so begin() waits instead.
    PRAGMA busy_timeout = 0`);
}

/** The low byte of an extended result code is its primary code. */
function hasCode(error: unknown, codes: Record<string, number>): boolean {
  return isObject(error) && Object.values(codes).includes(Number(error.errcode) & 0xff);
}

function explain(cause: unknown): unknown {
  if (hasCode(cause, LOCKED))
    return new StoreError('The database is locked by another program.', { transient: true, cause });
  if (!hasCode(cause, UNWRITABLE)) return cause;
  const message = `The database cannot be written (${messageOf(cause)}): its disk may be full.`;
  return new StoreError(message, { transient: false, cause });
}
