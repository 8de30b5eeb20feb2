import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { ConfigError, messageOf } from '../../support/errors.ts';
import { type DatabaseCatalog, holdsStore } from '../table-names.ts';
import { type Connection, connectToSqlite } from './driver.ts';

// A SQLite store as a file: making one, telling one, and copying one.

export const CATALOG = `SELECT name, type FROM sqlite_master WHERE name NOT GLOB 'sqlite_*'`;

export function catalogOf(rows: unknown[]): DatabaseCatalog {
  const names = (...types: string[]) =>
    (rows as { name: string; type: string }[]).filter(({ type }) => types.includes(type)).map(({ name }) => name);
  return { tables: names('table', 'view'), indexes: names('index') };
}

/** Conversations are private. SQLite gives the files beside a database the mode of the database. */
export function createPrivateFile(path: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, '', { flag: 'a', mode: 0o600 });
}

/** Opens a store as it is: nothing is created, and nothing migrated. */
export function connectToStore(path: string): Connection {
  if (!existsSync(path)) throw new ConfigError(`There is no SQLite file at ${path}.`);
  let connection: Connection | undefined;
  try {
    connection = connectToSqlite(path);
    connection.exec('PRAGMA busy_timeout = 5000');
    if (!holdsStore(catalogOf(connection.prepare(CATALOG).all()))) throw new Error('it has none of the tables');
    return connection;
  } catch (error) {
    connection?.close();
    throw new ConfigError(`${path} cannot be read as a Stepstream store: ${messageOf(error)}.`);
  }
}

/** Copies a store as it is at one moment, while servers go on using it. The target appears whole, or not at all. */
export async function backUp(path: string, target: string): Promise<void> {
  if (existsSync(target)) throw new ConfigError(`${target} exists already. Name a new file.`);
  const connection = connectToStore(path);
  const partial = `${target}.${process.pid}.partial`;
  try {
    createPrivateFile(partial);
    connection.prepare('VACUUM INTO ?').run(partial);
    const file = await open(partial, 'r+');
    await file.sync().finally(() => file.close());
    renameSync(partial, target);
  } catch (error) {
    if (existsSync(partial)) rmSync(partial);
    throw new ConfigError(`${target} cannot be written: ${messageOf(error)}.`);
  } finally {
    connection.close();
  }
}
