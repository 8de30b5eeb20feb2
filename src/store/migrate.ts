import { ConfigError } from '../support/errors.ts';
import type { Database, Sql } from './database.ts';
import { MIGRATIONS } from './migrations.ts';

/**
 * A release refuses a database whose `migrations` table has a version that it does not know. Migrations after this
 * one only add, so they are recorded in `additive_migrations`, and earlier releases go on working beside later ones.
 */
const LAST_BREAKING = 5;

export function migrate(database: Database, migrations = MIGRATIONS): Promise<void> {
  return database.transaction(async (sql) => {
    await database.beginMigration(sql);
    const required = await latestIn(sql, 'migrations');
    if (required > migrations.length) {
      throw new ConfigError(
        `The database has version ${required}, from a newer release; this one reads up to ${migrations.length}.`,
      );
    }
    const applied = Math.max(required, await latestIn(sql, 'additive_migrations'));
    for (const [at, migration] of migrations.slice(applied).entries()) {
      const version = applied + at + 1;
      for (const statement of migration.split(';')) await sql.run(database.definition(statement));
      const record = version > LAST_BREAKING ? 'additive_migrations' : 'migrations';
      await sql.run(`INSERT INTO ${record} (version) VALUES (?)`, version);
    }
  });
}

async function latestIn(sql: Sql, record: string): Promise<number> {
  await sql.run(`CREATE TABLE IF NOT EXISTS ${record} (version INTEGER PRIMARY KEY)`);
  const [latest] = await sql.all<{ version: number | null }>(`SELECT max(version) AS version FROM ${record}`);
  return latest?.version ?? 0;
}
