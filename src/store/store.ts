import { ConfigError, causeOf } from '../support/errors.ts';
import { ConversationStore } from './conversation-store.ts';
import { type Database, StoreError } from './database.ts';
import { Eraser } from './eraser.ts';
import { InboxStore } from './inbox-store.ts';
import { LeaseStore } from './lease-store.ts';
import { migrate } from './migrate.ts';
import { ReadTokenStore } from './read-token-store.ts';
import { RunStore } from './run-store.ts';
import { Signals } from './signals.ts';
import { SizeStore } from './size-store.ts';
import { Transactions } from './transactions.ts';
import { UsageStore } from './usage-store.ts';

export interface Store {
  runs: RunStore;
  inbox: InboxStore;
  leases: LeaseStore;
  sizes: SizeStore;
  conversations: ConversationStore;
  usage: UsageStore;
  readTokens: ReadTokenStore;
  eraser: Eraser;
  signals: Signals;
  /** How long a running run bears with a database that it cannot reach. */
  patienceMs: number;
  close(): Promise<void>;
}

export const isPostgres = (url: string): boolean => /^postgres(ql)?:/.test(url);

export const sqlitePathOf = (url: string): string => url.replace(/^sqlite:(\/\/)?/, '');

export async function openStore(url: string, leaseMs: number): Promise<Store> {
  const database = await openDatabase(url, leaseMs, 'DATABASE_URL');
  const signals = new Signals();
  const patienceMs = Math.max(leaseMs, database.outageMs);
  let forLeases = database;
  if (isPostgres(url)) {
    const [{ connectionOptions, PostgresDatabase }, { PostgresBus }] = await Promise.all([
      import('./postgres.ts'),
      import('./postgres-bus.ts'),
    ]);
    signals.bus = new PostgresBus(connectionOptions(url, leaseMs), signals.receive);
    // A connection of its own, so that a lease never waits in line behind the work that it protects.
    forLeases = new PostgresDatabase(connectionOptions(url, leaseMs), 1);
  }
  const transactions = new Transactions(database, patienceMs);
  return {
    runs: new RunStore(database, transactions, signals),
    inbox: new InboxStore(database, transactions, signals),
    leases: new LeaseStore(database, forLeases),
    sizes: new SizeStore(database),
    conversations: new ConversationStore(database, transactions),
    usage: new UsageStore(database, transactions, patienceMs),
    readTokens: new ReadTokenStore(database),
    eraser: new Eraser(database, transactions, signals),
    signals,
    patienceMs,
    async close() {
      await signals.bus?.close();
      for (const each of new Set([database, forLeases])) await each.close();
    },
  };
}

/** Connects and migrates. `setting` is what to call the address in an error, which never shows it: it may hold a password. */
export async function openDatabase(url: string, leaseMs: number, setting: string): Promise<Database> {
  let database: Database | undefined;
  try {
    database = await connect(url, leaseMs);
    await migrate(database);
    return database;
  } catch (error) {
    await database?.close();
    const cause = error instanceof StoreError ? error.cause : error;
    throw new ConfigError(`${setting}: the database cannot be opened: ${causeOf(cause)}`);
  }
}

async function connect(url: string, leaseMs: number): Promise<Database> {
  if (isPostgres(url)) {
    const { connectionOptions, PostgresDatabase } = await import('./postgres.ts');
    return new PostgresDatabase(connectionOptions(url, leaseMs));
  }
  const { SqliteDatabase } = await import('./sqlite.ts');
  return new SqliteDatabase(sqlitePathOf(url));
}
