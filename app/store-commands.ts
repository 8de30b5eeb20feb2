import { copyStore } from '../src/store/copy.ts';
import { MIGRATIONS } from '../src/store/migrations.ts';
import { closeDatabase, isPostgres, openDatabase, sqlitePathOf } from '../src/store/open.ts';
import { backUp } from '../src/store/sqlite/file.ts';
import { ConfigError } from '../src/support/errors.ts';
import type { Settings } from './settings.ts';

/** As long as a server waits by default. */
const COPY_WAIT_MS = 30_000;

export async function migrateCommand(args: string[], settings: Settings): Promise<void> {
  if (args.length > 0) throw new ConfigError('Usage: stepstream migrate, with the address in DATABASE_URL');
  const options = { leaseMs: settings.LEASE_MS, waitMs: settings.DATABASE_WAIT_MS, logger: console };
  const opened = await openDatabase(settings.DATABASE_URL, 'DATABASE_URL', options);
  await closeDatabase(opened);
  console.log(
    opened.found < MIGRATIONS.length
      ? `Migrated the database from version ${opened.found} to ${MIGRATIONS.length}.`
      : `The database is up to date, at version ${opened.found}.`,
  );
}

export async function backupCommand([file, ...more]: string[], { DATABASE_URL }: Settings): Promise<void> {
  if (!file || file.startsWith('-') || more.length > 0) throw new ConfigError('Usage: stepstream backup FILE');
  if (isPostgres(DATABASE_URL)) throw new ConfigError('DATABASE_URL is PostgreSQL. Back that up with pg_dump.');
  const [path, target] = [sqlitePathOf(DATABASE_URL), sqlitePathOf(file)];
  await backUp(path, target);
  console.log(`Copied ${path} to ${target}.`);
}

export async function copyStoreCommand([from = '', to = '']: string[]): Promise<void> {
  if (isPostgres(from) || !isPostgres(to))
    throw new ConfigError('Usage: stepstream copy-store sqlite:PATH postgres://…');
  const counts = await copyStore(sqlitePathOf(from), to, { waitMs: COPY_WAIT_MS, logger: console });
  console.log(`Copied ${counts.runs} runs, ${counts.conversations} conversations and ${counts.messages} messages.`);
}
