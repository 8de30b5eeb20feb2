import { ConfigError, messageOf } from '../support/errors.ts';
import type { Database } from './database.ts';
import { LeaseStore } from './lease-store.ts';
import { migrate } from './migrations.ts';
import { RunStore } from './run-store.ts';
import { SqliteDatabase } from './sqlite.ts';

export interface Store {
  runs: RunStore;
  leases: LeaseStore;
  close(): Promise<void>;
}

export async function openStore(url: string): Promise<Store> {
  const database = await openDatabase(url);
  return { runs: new RunStore(database), leases: new LeaseStore(database), close: () => database.close() };
}

async function openDatabase(url: string): Promise<Database> {
  let database: Database | undefined;
  try {
    database = new SqliteDatabase(url.replace(/^sqlite:(\/\/)?/, ''));
    await migrate(database);
    return database;
  } catch (error) {
    await database?.close();
    throw new ConfigError(`DATABASE_URL: the database cannot be opened: ${messageOf(error)}`, { cause: error });
  }
}
