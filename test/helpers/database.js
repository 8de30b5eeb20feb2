import { randomUUID } from 'node:crypto';
import { inject } from 'vitest';

/** One statement, or several, on a PostgreSQL connection of their own. */
export async function query(url, statement) {
  const { Client } = await import('pg');
  const client = new Client(url);
  await client.connect();
  return (await client.query(statement).finally(() => client.end())).rows;
}

/**
 * The address of an empty store: a schema of its own where the suite runs on PostgreSQL, and otherwise SQLite.
 * An application has a table in that schema, so a statement fails unless each of its tables has been renamed.
 */
export async function emptyDatabase() {
  const url = inject('postgresUrl');
  if (!url) return 'sqlite::memory:';
  const schema = `test_${randomUUID().replaceAll('-', '')}`;
  await query(url, `CREATE SCHEMA ${schema}; CREATE TABLE ${schema}.customers ()`);
  return `${url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`;
}
