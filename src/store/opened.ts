import type { Database } from './database.ts';
import type { Bus, Signal } from './signals.ts';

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
