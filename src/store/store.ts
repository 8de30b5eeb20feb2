import { ConfigError, messageOf } from '../support/errors.ts';
import { ConversationStore } from './conversation-store.ts';
import type { Database } from './database.ts';
import { Eraser } from './eraser.ts';
import { InboxStore } from './inbox-store.ts';
import { LeaseStore } from './lease-store.ts';
import { migrate } from './migrations.ts';
import { RunStore } from './run-store.ts';
import { Signals } from './signals.ts';
import { SqliteDatabase } from './sqlite.ts';

export interface Store {
  runs: RunStore;
  inbox: InboxStore;
  leases: LeaseStore;
  conversations: ConversationStore;
  eraser: Eraser;
  signals: Signals;
  close(): Promise<void>;
}

export async function openStore(url: string): Promise<Store> {
  const database = await openDatabase(url);
  const signals = new Signals();
  return {
    runs: new RunStore(database, signals),
    inbox: new InboxStore(database, signals),
    leases: new LeaseStore(database),
    conversations: new ConversationStore(database),
    eraser: new Eraser(database, signals),
    signals,
    close: () => database.close(),
  };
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
