import { randomBytes } from 'node:crypto';
import { ConnectionStore } from './connection-store.ts';
import { ConversationStore } from './conversation-store.ts';
import type { Database, OpenOptions } from './database.ts';
import { DefinitionStore } from './definition-store.ts';
import { DenialStore } from './denial-store.ts';
import { Eraser } from './eraser.ts';
import { FeedbackStore } from './feedback-store.ts';
import { FileStore } from './file-store.ts';
import { InboxStore } from './inbox-store.ts';
import { InlineStore } from './inline-store.ts';
import { LeaseStore } from './lease-store.ts';
import { LedgerStore } from './ledger-store.ts';
import { ListingStore } from './listing-store.ts';
import { closeDatabase, openDatabase } from './open.ts';
import { Outbox } from './outbox.ts';
import { OwnerEraser } from './owner-eraser.ts';
import { ReadTokenStore } from './read-token-store.ts';
import { RequestStore } from './request-store.ts';
import { RunIndex } from './run-index.ts';
import { RunStore } from './run-store.ts';
import { Signals } from './signals.ts';
import { SizeStore } from './size-store.ts';
import { Transactions } from './transactions.ts';
import { Trash } from './trash.ts';
import { TreeStore } from './tree-store.ts';
import { UsageStore } from './usage-store.ts';

export interface Store {
  runs: RunStore;
  listings: ListingStore;
  runIndex: RunIndex;
  feedback: FeedbackStore;
  ledger: LedgerStore;
  inbox: InboxStore;
  outbox: Outbox;
  requests: RequestStore;
  definitions: DefinitionStore;
  denials: DenialStore;
  leases: LeaseStore;
  sizes: SizeStore;
  trees: TreeStore;
  conversations: ConversationStore;
  usage: UsageStore;
  readTokens: ReadTokenStore;
  connections: ConnectionStore;
  files: FileStore;
  inline: InlineStore;
  eraser: Eraser;
  ownerEraser: OwnerEraser;
  trash: Trash;
  signals: Signals;
  /** How long a running run bears with a database that it cannot reach. */
  patienceMs: number;
  signingKey(name: string): Promise<string>;
  close(): Promise<void>;
}

export async function openStore(
  url: string,
  leaseMs: number,
  options: Omit<OpenOptions, 'leaseMs'> = {},
): Promise<Store> {
  const opened = await openDatabase(url, 'DATABASE_URL', { ...options, leaseMs });
  const { database, forLeases } = opened;
  const signals = new Signals();
  signals.bus = opened.startBus?.(signals.receive);
  const patienceMs = Math.max(leaseMs, database.outageMs);
  const transactions = new Transactions(database, patienceMs);
  const trash = new Trash(database, transactions, signals);
  const connections = new ConnectionStore(database, patienceMs);
  const outbox = new Outbox(database);
  return {
    runs: new RunStore(database, transactions, signals, outbox),
    listings: new ListingStore(database),
    runIndex: new RunIndex(database),
    feedback: new FeedbackStore(database),
    ledger: new LedgerStore(database, transactions),
    inbox: new InboxStore(database, transactions, signals),
    outbox,
    requests: new RequestStore(database),
    definitions: new DefinitionStore(database),
    denials: new DenialStore(database),
    leases: new LeaseStore(database, forLeases),
    sizes: new SizeStore(database),
    trees: new TreeStore(database),
    conversations: new ConversationStore(database, transactions),
    usage: new UsageStore(database, transactions, patienceMs),
    readTokens: new ReadTokenStore(database),
    connections,
    files: new FileStore(database, transactions, trash),
    inline: new InlineStore(database, transactions),
    eraser: new Eraser(database, transactions, signals, trash),
    ownerEraser: new OwnerEraser(database, transactions, signals, trash),
    trash,
    signals,
    patienceMs,
    signingKey: (name) => signingKey(database, name),
    async close() {
      await connections.finishRenewals();
      await Promise.all([signals.bus?.close(), closeDatabase(opened)]);
    },
  };
}

/** A random key that all nodes share. The first to ask makes it, so no operator has to. */
async function signingKey(database: Database, name: string): Promise<string> {
  const [stored] = await database.all<{ secret: string }>('SELECT secret FROM signing_keys WHERE name = ?', name);
  if (stored) return stored.secret;
  const secret = randomBytes(32).toString('base64url');
  await database.run('INSERT INTO signing_keys (name, secret) VALUES (?, ?) ON CONFLICT DO NOTHING', name, secret);
  return signingKey(database, name);
}
