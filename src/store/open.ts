import { clock } from '../support/clock.ts';
import { ConfigError, causeOf } from '../support/errors.ts';
import { backoff, sleep } from '../support/timers.ts';
import type { Opened, OpenOptions } from './database.ts';
import { isOutage, StoreError } from './database.ts';
import { migrate } from './migrate.ts';

const FIRST_RETRY_MS = 200;
const MAX_RETRY_MS = 2000;

export const isPostgres = (url: string): boolean => /^postgres(ql)?:/.test(url);

export const sqlitePathOf = (url: string): string => url.replace(/^sqlite:(\/\/)?/, '');

/** Connects and migrates. `setting` is what to call the address in an error, which never shows it: it may hold a password. */
export async function openDatabase(url: string, setting: string, options: OpenOptions): Promise<Opened> {
  const { waitMs = 0, logger } = options;
  const deadline = clock.monotonic() + waitMs;
  for (let retry = 0; ; retry++) {
    try {
      return await tryToOpen(url, options);
    } catch (error) {
      const cause = causeOf(error instanceof StoreError ? error.cause : error);
      if (!(isOutage(error) && clock.monotonic() < deadline))
        throw new ConfigError(`${setting}: the database cannot be opened: ${cause}`);
      if (retry === 0) logger?.warn(`${setting}: waiting up to ${waitMs / 1000} s for the database: ${cause}`);
      await sleep(backoff(retry, FIRST_RETRY_MS, MAX_RETRY_MS));
    }
  }
}

export async function closeDatabase({ database, forLeases }: Opened): Promise<void> {
  await Promise.all([...new Set([database, forLeases])].map((each) => each.close()));
}

async function tryToOpen(url: string, options: OpenOptions): Promise<Opened> {
  const opened = isPostgres(url)
    ? await (await import('./postgres/open.ts')).openPostgres(url, options)
    : await openSqlite(sqlitePathOf(url));
  try {
    // So far it may only have been read. One that is locked, or still a replica, is not ready.
    await opened.forLeases.transaction((sql) => sql.run('DELETE FROM nodes WHERE id IS NULL'));
    return opened;
  } catch (error) {
    await closeDatabase(opened);
    throw error;
  }
}

async function openSqlite(path: string): Promise<Opened> {
  const { SqliteDatabase } = await import('./sqlite/database.ts');
  const database = new SqliteDatabase(path);
  try {
    const { found, rename } = await migrate(database);
    database.useNames(rename);
    // The last process may have ended before its own scrub could succeed.
    await database.scrub();
    return { database, forLeases: database, found };
  } catch (error) {
    await database.close();
    throw error;
  }
}
