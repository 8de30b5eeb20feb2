import { ConfigError } from '../support/errors.ts';
import type { Database } from './database.ts';

// A released migration never changes: add another. Whatever a person or a model wrote is stored as JSON text,
// which is how NUL and lone surrogates come back whole.
const MIGRATIONS = [
  `CREATE TABLE runs (
     id TEXT PRIMARY KEY,
     owner TEXT NOT NULL,
     status TEXT NOT NULL,
     node TEXT,
     epoch INTEGER NOT NULL,
     inbox_count INTEGER NOT NULL DEFAULT 0,
     created_at BIGINT NOT NULL,
     ended_at BIGINT
   ) WITHOUT ROWID;
   CREATE INDEX runs_running ON runs (node, inbox_count) WHERE status = 'running';
   CREATE TABLE log (
     run_id TEXT NOT NULL,
     position INTEGER NOT NULL,
     entries TEXT NOT NULL,
     PRIMARY KEY (run_id, position)
   );
   CREATE TABLE inbox (
     run_id TEXT NOT NULL,
     position INTEGER NOT NULL,
     key TEXT,
     item TEXT NOT NULL,
     PRIMARY KEY (run_id, position)
   );
   CREATE TABLE idempotency_keys (
     owner TEXT NOT NULL,
     key TEXT NOT NULL,
     hash TEXT NOT NULL,
     run_id TEXT NOT NULL,
     PRIMARY KEY (owner, key)
   ) WITHOUT ROWID;
   CREATE TABLE nodes (
     id TEXT PRIMARY KEY,
     lease_until BIGINT NOT NULL
   ) WITHOUT ROWID`,
];

export function migrate(database: Database): Promise<void> {
  return database.transaction(async (sql) => {
    await sql.run('CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)');
    const applied = (await sql.all('SELECT version FROM migrations')).length;
    if (applied > MIGRATIONS.length) {
      throw new ConfigError(
        `The database has version ${applied}, from a newer release; this one reads up to ${MIGRATIONS.length}.`,
      );
    }
    for (const [at, migration] of MIGRATIONS.slice(applied).entries()) {
      for (const statement of migration.split(';')) await sql.run(statement);
      await sql.run('INSERT INTO migrations (version) VALUES (?)', applied + at + 1);
    }
  });
}
