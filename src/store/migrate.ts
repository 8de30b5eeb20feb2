import { ConfigError } from '../support/errors.ts';
import type { Database, Sql } from './database.ts';
import { MIGRATIONS } from './migrations.ts';
import { type DatabaseCatalog, holdsStore, nameIn, prefixed, type Rename, renamer } from './table-names.ts';

/**
 * A release refuses a database whose `migrations` table has a version that it does not know. Migrations after this
 * one only add, so they are recorded in `additive_migrations`, and earlier releases go on working beside later ones.
 */
const LAST_BREAKING = 5;
const RECORDS = ['migrations', 'additive_migrations'];

export interface Migrated {
  /** The version that the database had before: 0 if it held no store. A later release's is above this one's. */
  found: number;
  rename: Rename;
}

/** A database that is up to date is only read, so that takes no right to create tables. */
export async function migrate(database: Database, migrations = MIGRATIONS): Promise<Migrated> {
  const found = await versionOf(database, await database.catalog(database), migrations);
  if (found < migrations.length) await database.migration((sql) => applyMissing(database, sql, migrations));
  const catalog = await database.catalog(database);
  return { found, rename: renamer(namesIn(catalog, migrations), catalog.schema) };
}

async function versionOf(sql: Sql, catalog: DatabaseCatalog, migrations: string[]): Promise<number> {
  if (!holdsStore(catalog)) return 0;
  const rename = renamer(namesIn(catalog, []), catalog.schema);
  const latestIn = async (record: string) => {
    if (!catalog.tables.includes(nameIn(catalog, record))) return 0;
    const [latest] = await sql.all<{ version: number | null }>(rename(`SELECT max(version) AS version FROM ${record}`));
    return latest?.version ?? 0;
  };
  const required = await latestIn('migrations');
  if (required > migrations.length)
    throw new ConfigError(
      `it has version ${required}, from a newer release; this one reads up to ${migrations.length}`,
    );
  return Math.max(required, await latestIn('additive_migrations'));
}

async function applyMissing(database: Database, sql: Sql, migrations: string[]): Promise<void> {
  // Another node may have been quicker.
  const catalog = await database.catalog(sql);
  const applied = await versionOf(sql, catalog, migrations);
  const names = applied > 0 ? namesIn(catalog, migrations.slice(0, applied)) : new Map<string, string>();
  const isShared = catalog.tables.some((table) => ![...names.values()].includes(table));
  const records = RECORDS.filter((record) => !catalog.tables.includes(names.get(record) ?? ''));
  for (const name of [...records, ...createdBy(migrations.slice(applied))])
    names.set(name, isShared ? prefixed(name) : name);

  const rename = renamer(names, catalog.schema);
  const run = (statement: string) => sql.run(rename(database.definition(statement)));
  for (const record of records) await run(`CREATE TABLE ${record} (version INTEGER PRIMARY KEY)`);
  for (const [at, migration] of migrations.slice(applied).entries()) {
    const version = applied + at + 1;
    for (const statement of migration.split(';')) await run(statement);
    const record = version > LAST_BREAKING ? 'additive_migrations' : 'migrations';
    await run(`INSERT INTO ${record} (version) VALUES (${version})`);
  }
}

/** What the tables and indexes are called in a store that has had these migrations. */
const namesIn = (catalog: DatabaseCatalog, migrations: string[]) =>
  new Map([...RECORDS, ...createdBy(migrations)].map((name) => [name, nameIn(catalog, name)]));

const createdBy = (migrations: string[]): string[] =>
  migrations.join(';').match(/(?<=\bCREATE (?:TABLE|INDEX|UNIQUE INDEX) )\w+/g) ?? [];
