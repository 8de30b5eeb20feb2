import { clock } from '../support/clock.ts';
import { belowIdsSince } from '../support/ids.ts';
import { type Sql, StoreError } from './database.ts';

// A run or a file can be deleted before its maker has heard that it was stored. Its tombstone is how the maker's next
// try tells that from a commit that never happened. Only a young one needs it, and an id says when it was made.

/** Far longer than a commit is in doubt, or than the nodes' clocks differ. */
const YOUNG_MS = 24 * 3_600_000;
const SWEEP_ROWS = 10_000;

const belowYoungIds = () => belowIdsSince(clock.now() - YOUNG_MS);

/** In the transaction that deletes it. */
export async function leaveTombstone(sql: Sql, id: string): Promise<void> {
  if (id > belowYoungIds()) await sql.run('INSERT INTO tombstones (id) VALUES (?) ON CONFLICT DO NOTHING', id);
}

/** Throws where it is too late to tell, as for a node that was frozen. */
export async function hasTombstone(sql: Sql, id: string): Promise<boolean> {
  if (id < belowYoungIds())
    throw new StoreError('It is too late to tell what was stored.', { transient: false, cause: undefined });
  return (await sql.all('SELECT 1 FROM tombstones WHERE id = ?', id)).length > 0;
}

export async function sweepTombstones(sql: Sql): Promise<void> {
  const old = `SELECT id FROM tombstones WHERE id < ? LIMIT ${SWEEP_ROWS}`;
  await sql.run(`DELETE FROM tombstones WHERE id IN (${old})`, belowYoungIds());
}
