// Turns a store with a few real runs into one with very many. The database makes the copies itself, without indexes,
// and builds those afterwards. Really running a million would take hours.
import pg from 'pg';
import { COUNTS } from '../../dist/src/log/booking.js';
import { ALL, levelFor, SPANS } from '../../dist/src/store/ledger-rows.js';
import { connectToSqlite } from '../../dist/src/store/sqlite/driver.js';

export const DAYS = 90;
const TURNS = 5;
const WORKERS = 2;
const RUNS_PER_OWNER = 100;
/** The oldest runs, which are copies of the rare template. */
export const RARE_RUNS = 20;

const FINEST = levelFor(SPANS.moment, { byOwner: true, byModel: true });

/** What is copied. */
const REAL_ROWS = {
  // A list looks only at where a log ends. Its entries would take gigabytes, and no query here would touch them.
  log: `SELECT owner, MAX(position) AS position, '[]' AS entries FROM log JOIN runs ON id = run_id GROUP BY owner`,
  messages: `SELECT messages.* FROM messages JOIN runs ON runs.id = run_id WHERE owner = '"template-0"'`,
  runs: 'SELECT * FROM runs',
  conversations: 'SELECT * FROM conversations',
  ledger: `SELECT * FROM ledger WHERE level = ${FINEST.id}`,
};

/**
 * Each template is the only run of the owner `template-N`, from 0, and the last is the rare one. Returns the owners
 * with their numbers of runs, the busiest first.
 */
export async function fillStore(url, { runs, templates }) {
  const database = url.startsWith('sqlite:') ? sqlite(url) : await postgres(url);
  const { all } = database;
  const together = (statements) => Promise.all(statements.map(all));
  const indexes = await all(database.indexes);
  for (const { name } of indexes) await all(`DROP INDEX ${name}`);
  const scratch = {
    ...Object.fromEntries(Object.entries(REAL_ROWS).map(([table, rows]) => [`real_${table}`, rows])),
    copies: copies(runs, templates),
    hours: HOURS,
  };
  for (const [name, rows] of Object.entries(scratch)) await all(`CREATE ${database.scratch} TABLE ${name} AS ${rows}`);
  const columnsOf = {};
  for (const table of Object.keys(REAL_ROWS)) {
    columnsOf[table] = Object.keys((await all(`SELECT * FROM ${table} LIMIT 1`))[0]);
    await all(`DELETE FROM ${table}`);
  }
  const inserts = ROWS.map(({ table, values, source }) => {
    const columns = columnsOf[table];
    return `INSERT INTO ${table} (${columns}) SELECT ${columns.map((column) => values[column] ?? `real.${column}`)}
       FROM copies CROSS JOIN real_${table} AS real WHERE ${source}`;
  });
  await together([ledgerRows(), ...inserts]);
  await together(indexes.map(({ definition }) => definition));
  await together(Object.keys(scratch).map((name) => `DROP TABLE ${name}`));
  const owners = await all('SELECT owner, COUNT(*) AS runs FROM runs GROUP BY owner ORDER BY 2 DESC, 1');
  await database.finish();
  return owners.map(({ owner, runs }) => ({ owner: JSON.parse(owner), runs: Number(runs) }));
}

/** Shaped like an id, and in the order of the number. */
const idOf = (number, kind) => `(substr(CAST(10000000000 + ${number} AS TEXT), 2) || '${kind.padEnd(16, '0')}')`;

/** Spreads numbers evenly over 0 to 9,999, in another way for each factor. */
const scattered = (number, factor) => `(${number} * ${factor} % 1000003 * 10000 / 1000003)`;

/** From 0 to below `count`, where the low ones come up most: the first hundredth has a tenth of all. */
const skewed = (even, count) => `(${even} * ${even} * ${count} / 100000000)`;

/** What sets each copy apart. A conversation's turns have one owner and one template. */
function copies(runs, templates) {
  const start = Date.now() - DAYS * SPANS.day;
  const chat = `(n / ${TURNS})`;
  const template = skewed(scattered(chat, 414_214), templates - 1);
  return `WITH RECURSIVE numbers (n) AS (SELECT CAST(0 AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ${runs})
    SELECT ${idOf('n', 'R')} AS id, ${idOf('n - 1', 'R')} AS previous, ${idOf(chat, 'C')} AS chat, n % ${TURNS} AS turn,
      ${start} + n * ${Math.floor((DAYS * SPANS.day) / runs)} AS at,
      '"user-' || ${skewed(scattered(chat, 618_034), runs / RUNS_PER_OWNER)} || '"' AS owner,
      '"template-' || CASE WHEN n < ${RARE_RUNS} THEN ${templates - 1} ELSE ${template} END || '"' AS template,
      CASE n % 101 WHEN 0 THEN -1 WHEN 1 THEN 1 WHEN 2 THEN 1 END AS score
    FROM numbers`;
}

const EARLIER_ANSWER = `CASE WHEN turn > 0 THEN previous || '-1' END`;

/** For each table: which real rows a copy gets, and the columns that differ. */
const ROWS = [
  {
    table: 'runs',
    source: 'real.owner = template',
    values: {
      id: 'copies.id',
      owner: 'copies.owner',
      created_at: 'at',
      ended_at: 'at + 2000',
      conversation: 'chat',
      parent_id: EARLIER_ANSWER,
      listing: 'replace(replace(listing, real.id, copies.id), template, copies.owner)',
      score: 'copies.score',
      feedback: `'{"score":' || copies.score || '}'`,
    },
  },
  {
    table: 'log',
    source: 'real.owner = template',
    values: { run_id: 'copies.id' },
  },
  {
    table: 'conversations',
    source: `turn = ${TURNS - 1} AND real.owner = template`,
    values: {
      key: 'chat',
      owner: 'copies.owner',
      id: `'"' || chat || '"'`,
      head: `copies.id || '-1'`,
      created_at: 'at',
      updated_at: 'at',
    },
  },
  {
    table: 'messages',
    source: 'TRUE',
    values: {
      id: 'copies.id || substr(real.id, 27)',
      conversation: 'chat',
      run_id: 'copies.id',
      parent_id: `CASE WHEN real.parent_id IS NULL THEN ${EARLIER_ANSWER} ELSE copies.id || '-0' END`,
    },
  },
];

/** The coarser sums are made from these, which are a fifth as many as the copies. */
const HOURS = `SELECT owner, template, at - at % ${SPANS.hour} AS at, COUNT(*) AS times FROM copies GROUP BY 1, 2, 3`;

/** Each copy's counts, at every level at which the ledger keeps sums. */
function ledgerRows() {
  const details = [false, true].flatMap((byOwner) => [false, true].map((byModel) => ({ byOwner, byModel })));
  const levels = [SPANS.hour, SPANS.day].flatMap((span) => details.map((detail) => levelFor(span, detail)));
  const all = `CAST('${ALL}' AS TEXT)`;
  const sums = [...new Set(levels)].map(
    ({ id, span, byOwner, byModel }) =>
      `SELECT ${byOwner ? 'hours.owner' : all}, ${id}, at - at % ${span}, ${byModel ? 'agent, model' : [all, all]},
         ${COUNTS.map((name) => `SUM(times * ${name})`)}
       FROM hours CROSS JOIN real_ledger AS real WHERE real.owner = template GROUP BY 1, 3, 4, 5`,
  );
  const moments = `SELECT copies.owner, ${FINEST.id}, at, agent, model, ${COUNTS}
    FROM copies CROSS JOIN real_ledger AS real WHERE real.owner = template`;
  return `INSERT INTO ledger (owner, level, start, agent, model, ${COUNTS}) ${[moments, ...sums].join(' UNION ALL ')}`;
}

function sqlite(url) {
  const connection = connectToSqlite(url.slice('sqlite:'.length));
  connection.exec('PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000');
  connection.exec(`PRAGMA temp_store = MEMORY; PRAGMA threads = ${WORKERS}`);
  return {
    scratch: 'TEMP',
    indexes: `SELECT name, sql AS definition FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL`,
    all: async (statement) => connection.prepare(statement).all(),
    finish: () => connection.close(),
  };
}

async function postgres(url) {
  const options = '-c work_mem=512MB -c maintenance_work_mem=512MB -c jit=off';
  const pool = new pg.Pool({ connectionString: url, max: WORKERS, options });
  // Spares the filling its checkpoints.
  await pool.query(`ALTER SYSTEM SET max_wal_size = '8GB'`);
  await pool.query('SELECT pg_reload_conf()');
  return {
    scratch: 'UNLOGGED',
    indexes: `SELECT indexname AS name, indexdef AS definition FROM pg_indexes
      WHERE schemaname = 'public' AND indexdef NOT LIKE '%UNIQUE%'`,
    all: async (statement) => (await pool.query(statement)).rows,
    async finish() {
      // Or PostgreSQL would catch up on these by itself, in the middle of the measurement.
      await Promise.all(Object.keys(REAL_ROWS).map((table) => pool.query(`VACUUM ANALYZE ${table}`)));
      await pool.query('CHECKPOINT');
      await pool.end();
    },
  };
}
