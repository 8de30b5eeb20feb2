import { clock } from '../support/clock.ts';
import { sleep } from '../support/timers.ts';
import type { Bus, Signal } from './signals.ts';
import type { DatabaseCatalog, Rename } from './table-names.ts';

export type Value = string | number | Uint8Array | null;

/** Statements are written once for both databases, with `?` for parameters and `now_ms()` for the database's clock. */
export interface Sql {
  /** Locks the rows that a SELECT reads until its transaction ends. Empty where there is only one writer at a time. */
  readonly forUpdate: string;
  all<Row>(statement: string, ...values: Value[]): Promise<Row[]>;
  /** Returns how many rows it changed. */
  run(statement: string, ...values: Value[]): Promise<number>;
}

export interface Database extends Sql {
  /** How long it may be out of reach in the ordinary course of things. */
  readonly outageMs: number;
  catalog(sql: Sql): Promise<DatabaseCatalog>;
  /** A transaction that may take long, and that only one node is in at a time. */
  migration<T>(work: (sql: Sql) => Promise<T>): Promise<T>;
  /** From now on, every statement goes through this. */
  useNames(rename: Rename): void;
  /** A statement of a migration, which is written for SQLite, in this database's own words. */
  definition(statement: string): string;
  /**
   * The work may be run more than once, so it must touch nothing but the database. It has committed when this resolves.
   * It fails with `LockBusy` once it has waited `lockWaitMs` for a row.
   */
  transaction<T>(work: (sql: Sql) => Promise<T>, limits?: { lockWaitMs?: number }): Promise<T>;
  /** Resolves when everything committed so far would outlast a power cut. */
  sync(): Promise<void>;
  /** Catches up on large writes, which would otherwise pile up and stall a later commit. It never fails. */
  checkpoint(): Promise<void>;
  /**
   * Removes what has been deleted from the database's own files too, as far as it can. It neither waits for other
   * programs nor fails: what cannot be done now is tried again until it has been.
   */
  scrub(): Promise<void>;
  /** Does not wait for a database that has fallen silent. */
  close(): Promise<void>;
}

export interface OpenOptions {
  leaseMs: number;
  /** How long to keep trying a database that is slow, locked or not up yet. */
  waitMs?: number;
  logger?: { warn(message: string): void };
}

export interface Opened {
  database: Database;
  /** The same database, for renewing leases. */
  forLeases: Database;
  /** The version that it had before it was migrated. */
  found: number;
  startBus?(receive: (signal: Signal) => void): Bus;
}

/** The database cannot be used just now. The message is fit for callers. */
export class StoreError extends Error {
  /** Whether trying again soon may help. */
  readonly transient: boolean;

  constructor(message: string, options: { transient: boolean; cause: unknown }) {
    super(message, options);
    this.transient = options.transient;
  }
}

/** A transaction has given up waiting for a lock, and has been rolled back. */
export class LockBusy extends StoreError {
  constructor(cause: unknown) {
    super('The database is locked by another node or program.', { transient: true, cause });
  }
}

/** Whether the database is locked or out of reach, so that another try may help. */
export const isOutage = (error: unknown): error is StoreError => error instanceof StoreError && error.transient;

/** Sorts after every id, so a list that is newest first starts from it. */
export const ABOVE_ALL_IDS = 'Z';

/** An owner as every table has it. Names are JSON text, like all that people write, so any name can be stored. */
export const encodeOwner = (owner: string): string => JSON.stringify(owner);

export const decodeOwner = (column: string): string => JSON.parse(column);

const RETRY_INTERVAL_MS = 200;

/** Keeps trying a store that is locked or out of reach. The work must be safe to repeat when its outcome is unknown. */
export async function retryWhileUnavailable<T>(patienceMs: number, work: () => Promise<T>): Promise<T> {
  for (const deadline = clock.monotonic() + patienceMs; ; await sleep(RETRY_INTERVAL_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!(isOutage(error) && clock.monotonic() < deadline)) throw error;
    }
  }
}
