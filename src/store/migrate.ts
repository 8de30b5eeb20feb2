import { ConfigError } from '../support/errors.ts';
import type { Database } from './database.ts';
import { MIGRATIONS } from './migrations.ts';

export function migrate(database: Database): Promise<void> {
  return database.transaction(async (sql) => {
    await database.beginMigration(sql);
    await sql.run('CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)');
    const [latest] = await sql.all<{ version: number }>('SELECT version FROM migrations ORDER BY version DESC LIMIT 1');
    const applied = latest?.version ?? 0;
    if (applied > MIGRATIONS.length) {
      throw new ConfigError(
        `The database has version ${applied}, from a newer release; this one reads up to ${MIGRATIONS.length}.`,
      );
    }
    for (const [at, migration] of MIGRATIONS.slice(applied).entries()) {
      for (const statement of migration.split(';')) await sql.run(database.definition(statement));
      await sql.run('INSERT INTO migrations (version) VALUES (?)', applied + at + 1);
    }
  });
}
