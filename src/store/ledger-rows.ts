import { addCounts, COUNTS, type Counts, noCounts } from '../log/booking.ts';
import { shortName } from './categories.ts';
import type { Sql } from './database.ts';
import type { Booking } from './ledger-queue.ts';

// The ledger has each booking several times over, in sums of different sizes. So the work of a question depends on
// the length of its answer, and not on how many runs there have been.

export const SPANS = { moment: 1, hour: 3_600_000, day: 86_400_000 };

/** One size of sum: over how long it goes, and what it tells apart. The ids are stored. */
export interface Level {
  id: number;
  span: number;
  byOwner: boolean;
  /** And by agent. */
  byModel: boolean;
}

/** The coarser come first. */
const LEVELS: Level[] = [
  { id: 6, span: SPANS.day, byOwner: false, byModel: true },
  { id: 5, span: SPANS.hour, byOwner: false, byModel: true },
  { id: 4, span: SPANS.day, byOwner: true, byModel: false },
  { id: 3, span: SPANS.hour, byOwner: true, byModel: false },
  { id: 2, span: SPANS.day, byOwner: true, byModel: true },
  { id: 1, span: SPANS.hour, byOwner: true, byModel: true },
  { id: 0, span: SPANS.moment, byOwner: true, byModel: true },
];

/** The one with the fewest rows that tells apart what is needed. */
export const levelFor = (span: number, { byOwner, byModel }: Pick<Level, 'byOwner' | 'byModel'>): Level =>
  LEVELS.find((level) => level.span === span && level.byOwner >= byOwner && level.byModel >= byModel) as Level;

/** In place of the names that a level does not tell apart. Names are JSON text, so this is none. */
export const ALL = '*';
/** In place of an erased owner, and of no agent. */
export const NOBODY = 'null';

export const encodeName = (name: string | undefined): string =>
  name === undefined ? NOBODY : JSON.stringify(shortName(name));

export interface LedgerRow extends Counts {
  owner: string;
  level: number;
  start: number;
  agent: string;
  model: string;
}

const KEY = ['owner', 'level', 'start', 'agent', 'model'] as const;
const COLUMNS = [...KEY, ...COUNTS];
/** Powers of two make up any number of rows with few statements to prepare. */
const ROWS_PER_STATEMENT = [64, 32, 16, 8, 4, 2, 1];
const MAX_COUNT = 1e10;

/** Whatever a log has must fit its column and overflow no sum, or the queue would stop at it for good. */
function storable(name: keyof Counts, given: unknown): number {
  const amount = Math.max(0, Math.min(Number(given) || 0, MAX_COUNT));
  return name === 'cost' ? amount : Math.round(amount);
}

/** What these bookings add to the ledger, with one row for each key. */
export function rowsOf(bookings: (Booking & { owner: string })[]): LedgerRow[] {
  const rows = new Map<string, LedgerRow>();
  for (const { owner, at, lines } of bookings) {
    for (const line of lines) {
      const counts = noCounts();
      for (const name of COUNTS) counts[name] = storable(name, line.counts[name]);
      const names = { agent: encodeName(line.agent), model: encodeName(line.model) };
      for (const { id, span, byOwner, byModel } of LEVELS) {
        const { agent, model } = byModel ? names : { agent: ALL, model: ALL };
        const place = { owner: byOwner ? owner : ALL, level: id, start: at - (at % span), agent, model };
        const key = `${place.owner} ${id} ${place.start} ${agent} ${model}`;
        const row = rows.get(key);
        if (row) addCounts(row, counts);
        else rows.set(key, Object.assign(place, counts));
      }
    }
  }
  // In one order on every node, so that two transactions cannot wait for each other.
  return [...rows.keys()].sort().map((key) => rows.get(key) as LedgerRow);
}

const STATEMENTS = ROWS_PER_STATEMENT.map((size) => ({
  size,
  text: `INSERT INTO ledger (${COLUMNS.join()}) VALUES ${Array(size)
    .fill(`(${COLUMNS.map(() => '?').join()})`)
    .join()}
    ON CONFLICT (${KEY.join()}) DO UPDATE SET ${COUNTS.map((name) => `${name} = ledger.${name} + excluded.${name}`).join()}`,
}));

/** No two of the rows may have the same key. */
export async function addRows(sql: Sql, rows: LedgerRow[]): Promise<void> {
  let done = 0;
  for (const { size, text } of STATEMENTS) {
    for (; rows.length - done >= size; done += size)
      await sql.run(text, ...rows.slice(done, done + size).flatMap((row) => COLUMNS.map((column) => row[column])));
  }
}
