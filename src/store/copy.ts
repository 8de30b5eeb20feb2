import { ConfigError } from '../support/errors.ts';
import type { OpenOptions, Sql, Value } from './database.ts';
import { MIGRATIONS, TABLES } from './migrations.ts';
import { closeDatabase, openDatabase } from './open.ts';
import { connectToStore } from './sqlite/file.ts';

/** So much is in memory at once, or one row if that is larger. */
const PAGE = { rows: 100, bytes: 4 * 2 ** 20 };
/** No node takes part, so this only keeps the one long transaction from being timed out. */
const LEASE_MS = 600_000;

/** Copies a SQLite store into an empty one, all or nothing. Returns how many rows each table had. */
export async function copyStore(
  path: string,
  toUrl: string,
  options: Omit<OpenOptions, 'leaseMs'> = {},
): Promise<Record<string, number>> {
  // Opening it in the usual way would make a store in a file that has none.
  connectToStore(path).close();
  const from = await openDatabase(`sqlite:${path}`, 'The source', { ...options, leaseMs: LEASE_MS });
  try {
    if (from.found > MIGRATIONS.length)
      throw new ConfigError('The source is from a newer release, and may hold more than this one would copy.');
    await checkUnused(from.database);
    const to = await openDatabase(toUrl, 'The target', { ...options, leaseMs: LEASE_MS });
    return await to.database.transaction((sql) => copyTables(from.database, sql)).finally(() => closeDatabase(to));
  } finally {
    await closeDatabase(from);
  }
}

async function checkUnused(source: Sql): Promise<void> {
  if (await hasRows(source, 'nodes WHERE lease_until > now_ms()'))
    throw new ConfigError('A server is using the source. Stop it first.');
}

async function copyTables(from: Sql, to: Sql): Promise<Record<string, number>> {
  const counts: Record<string, number> = {};
  // A server that was only tried on the target has made these, and signed nothing with them.
  await to.run('DELETE FROM signing_keys');
  for (const [table, { key }] of Object.entries(TABLES)) {
    if (await hasRows(to, table)) throw new ConfigError('The target already holds data. Nothing was copied.');
    counts[table] = 0;
    for await (const rows of pagesOf(from, table, key)) counts[table] += await insert(to, table, rows);
  }
  // One may have been started meanwhile.
  await checkUnused(from);
  return counts;
}

type Row = Record<string, Value>;

/** A table's rows, in the order of its key. SQLite tells a value's size without reading it. */
export async function* pagesOf(sql: Sql, table: string, key: string[]): AsyncGenerator<Row[]> {
  const [sample] = await sql.all<Row>(`SELECT * FROM ${table} LIMIT 1`);
  if (!sample) return;
  const size = Object.keys(sample).map((column) => `coalesce(octet_length(${column}), 0)`);
  for (let last: Value[] = []; ; ) {
    const after = last.length > 0 ? `WHERE (${key.join()}) > ${slots(key.length)}` : '';
    const next = `FROM ${table} ${after} ORDER BY ${key.join()} LIMIT ?`;
    const sizes = await sql.all<{ bytes: number }>(`SELECT ${size.join(' + ')} AS bytes ${next}`, ...last, PAGE.rows);
    let room = PAGE.bytes;
    const fitting = sizes.filter(({ bytes }) => {
      room -= bytes;
      return room >= 0;
    });
    const rows = await sql.all<Row>(`SELECT * ${next}`, ...last, Math.max(1, fitting.length));
    const final = rows.at(-1);
    if (!final) return;
    yield rows;
    last = key.map((column) => final[column] ?? null);
  }
}

function insert(sql: Sql, table: string, rows: Row[]): Promise<number> {
  const columns = Object.keys(rows[0] ?? {});
  return sql.run(
    `INSERT INTO ${table} (${columns.join()}) VALUES ${rows.map(() => slots(columns.length)).join()}`,
    ...rows.flatMap(Object.values),
  );
}

const slots = (count: number) => `(${Array(count).fill('?').join()})`;

const hasRows = async (sql: Sql, source: string) => (await sql.all(`SELECT 1 FROM ${source} LIMIT 1`)).length > 0;
