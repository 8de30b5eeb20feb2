import { randomUUID } from 'node:crypto';
import { inject } from 'vitest';

/** The address of an empty store: a schema of its own where the suite runs on PostgreSQL, and otherwise SQLite. */
export async function emptyDatabase() {
  const url = inject('postgresUrl');
  if (!url) return 'sqlite::memory:';
  const { Client } = await import('pg');
  const schema = `test_${randomUUID().replaceAll('-', '')}`;
  const client = new Client(url);
  await client.connect();
  await client.query(`CREATE SCHEMA ${schema}`);
  await client.end();
  return `${url}?options=${encodeURIComponent(`-c search_path=${schema}`)}`;
}
