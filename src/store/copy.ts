import { ConfigError } from '../support/errors.ts';
import type { Sql, Value } from './database.ts';
import { TABLES } from './migrations.ts';
import { openDatabase } from './store.ts';

const PAGE = 100;
/** No node takes part, so this only keeps the one long transaction from being timed out. */
const LEASE_MS = 600_000;

/** Copies one store into an empty one, all or nothing. Returns how many rows each table had. */
export async function copyStore(fromUrl: string, toUrl: string): Promise<Record<string, number>> {
  const from = await openDatabase(fromUrl, LEASE_MS, 'The source');
  try {
    if (await hasRows(from, 'nodes WHERE lease_until > now_ms()'))
      throw new ConfigError('A server is using the source. Stop it first.');
    const to = await openDatabase(toUrl, LEASE_MS, 'The target');
    return await to.transaction((sql) => copyTables(from, sql)).finally(() => to.close());
  } finally {
    await from.close();
  }
}

async function copyTables(from: Sql, to: Sql): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  for (const [table, { key }] of Object.entries(TABLES)) {
    if (await hasRows(to, table)) throw new ConfigError('The target already holds data. Nothing was copied.');
    counts[table] = await copyTable(from, to, table, key);
  }
  return counts;
}

async function copyTable(from: Sql, to: Sql, table: string, key: string[]): Promise<number> {
  const slots = (count: number) => `(${Array(count).fill('?').join()})`;
  let copied = 0;
  for (let last: Value[] = []; ; ) {
    const rest = last.length > 0 ? `WHERE (${key.join()}) > ${slots(key.length)}` : '';
    const rows = await from.all<Record<string, Value>>(
      `SELECT * FROM ${table} ${rest} ORDER BY ${key.join()} LIMIT ${PAGE}`,
      ...last,
    );
    const final = rows.at(-1);
    if (!final) return copied;
    const columns = Object.keys(final);
    copied += await to.run(
      `INSERT INTO ${table} (${columns.join()}) VALUES ${rows.map(() => slots(columns.length)).join()}`,
      ...rows.flatMap(Object.values),
    );
    last = key.map((column) => final[column] ?? null);
  }
}

const hasRows = async (sql: Sql, source: string) => (await sql.all(`SELECT 1 FROM ${source} LIMIT 1`)).length > 0;
