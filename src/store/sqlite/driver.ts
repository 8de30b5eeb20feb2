import { createRequire } from 'node:module';

// The part of `node:sqlite` that the store uses.

export interface Statement {
  all(...values: unknown[]): unknown[];
  run(...values: unknown[]): { changes: number };
}

export interface Connection {
  readonly isTransaction: boolean;
  prepare(sql: string): Statement;
  exec(sql: string): void;
  function(name: string, implementation: () => number): void;
  close(): void;
}

// Node 20 has no SQLite, and Node 22 has it as an experiment. The package has the same API, and comes prebuilt.
const DRIVER = Number.parseInt(process.versions.node, 10) >= 24 ? 'node:sqlite' : '@photostructure/sqlite';

export function connectToSqlite(path: string): Connection {
  const { DatabaseSync }: { DatabaseSync: new (path: string) => Connection } = createRequire(import.meta.url)(DRIVER);
  return new DatabaseSync(path);
}
