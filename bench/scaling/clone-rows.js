import { connectToSqlite } from '../../dist/src/store/sqlite/driver.js';

const TABLES = ['runs', 'log', 'conversations', 'messages'];
const ID_COLUMNS = ['id', 'key', 'run_id', 'conversation', 'parent_id', 'head'];

// An id begins with its time, so a copy's id is unique and older than any real one.
// The first character stays, because in a conversation's id it is the opening quote of JSON.
const copiedValue = (column) =>
  ID_COLUMNS.includes(column) ? `printf('%.1s%06d', ${column}, copies.number) || substr(${column}, 8)` : column;

/** Makes a stopped server's database `factor` times as large, with copies of its rows under new ids. */
export function cloneRows(file, factor) {
  const database = connectToSqlite(file);
  for (const table of TABLES) {
    const columns = database
      .prepare(`PRAGMA table_info(${table})`)
      .all()
      .map(({ name }) => name);
    database.exec(`
      WITH RECURSIVE numbers(number) AS (SELECT 0 UNION ALL SELECT number + 1 FROM numbers LIMIT ${factor}),
        copies AS (SELECT number FROM numbers WHERE number > 0)
      INSERT INTO ${table} (${columns}) SELECT ${columns.map(copiedValue)} FROM copies CROSS JOIN ${table}`);
  }
  database.close();
}
