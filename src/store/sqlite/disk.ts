import { statfsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { clock } from '../../support/clock.ts';
import { StoreError } from '../database.ts';
import type { Connection, Statement } from './driver.ts';

/** What one step of a delete writes. */
const RESERVE_BYTES = 1.5 * 2 ** 20;
/** The write-ahead log may take 4 MB before SQLite empties it, and the database then as much again. */
const TIGHT_BYTES = 8 * 2 ** 20;
/** More than can be written between two looks at the disk. With this much free, no transaction is measured. */
const AMPLE_BYTES = 2 ** 30;
const LOOK_EVERY_MS = 100;

/**
 * Stops the database just short of filling its disk. New pages go to the write-ahead log first, and need their room a
 * second time to leave it. A log that cannot be emptied takes no more writes, not even the delete that would help.
 */
export class DiskGuard {
  readonly #path: string;
  readonly #connection: Connection;
  readonly #pageCount: Statement;
  readonly #pageBytes: number;
  #bytesAtStart = 0;
  #bytes = 0;
  #isTight = false;
  #ampleUntil = 0;

  constructor(path: string, connection: Connection) {
    this.#path = resolve(path);
    this.#connection = connection;
    this.#pageCount = connection.prepare('PRAGMA page_count');
    this.#pageBytes = numberFrom(connection.prepare('PRAGMA page_size'));
  }

  afterBegin(): void {
    if (clock.monotonic() < this.#ampleUntil) return;
    this.#bytes = this.#bytesAtStart = this.#size();
    if (this.#largestSize() - this.#bytes < AMPLE_BYTES) return;
    this.#ampleUntil = clock.monotonic() + LOOK_EVERY_MS;
    this.#isTight = false;
  }

  /** Throws if the last piece of work in the transaction has made the database too large. */
  check(): void {
    if (clock.monotonic() < this.#ampleUntil) return;
    const before = this.#bytes;
    this.#bytes = this.#size();
    // Work that leaves pages free is a delete.
    if (this.#bytes <= before || numberFrom(this.#connection.prepare('PRAGMA freelist_count')) > 0) return;
    const spare = this.#largestSize() - this.#bytes - (this.#bytes - this.#bytesAtStart) - RESERVE_BYTES;
    this.#isTight = spare < TIGHT_BYTES;
    if (spare >= 0) return;
    const message = 'The database cannot be written: its disk is full.';
    throw new StoreError(message, { transient: false, cause: undefined });
  }

  afterEnd(): void {
    try {
      if (this.#isTight) this.#connection.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    } catch {
      // The next transaction tries again.
    }
  }

  #size(): number {
    return numberFrom(this.#pageCount) * this.#pageBytes;
  }

  /** Without a limit where the file system does not tell. */
  #largestSize(): number {
    try {
      const { blocks, bavail, bsize } = statfsSync(this.#path);
      return blocks > 0 ? statSync(this.#path).size + bavail * bsize : Infinity;
    } catch {
      return Infinity;
    }
  }
}

const numberFrom = (pragma: Statement): number => Number(Object.values(pragma.all()[0] ?? {})[0]);
