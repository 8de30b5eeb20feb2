import { Refusal } from '../protocol/refusal.ts';
import { encodeOwner, type Sql } from './database.ts';

export interface IdempotencyKey {
  owner: string;
  key: string;
  /** Of what was asked. */
  hash: string;
}

/** Where the first request with a key led: to this run, from this event on. */
export interface Earlier {
  runId: string;
  position: number;
}

export async function findEarlier(sql: Sql, key: IdempotencyKey | undefined): Promise<Earlier | undefined> {
  if (!key) return undefined;
  const [row] = await sql.all<{ hash: string; run_id: string; position: number }>(
    'SELECT hash, run_id, position FROM idempotency_keys WHERE owner = ? AND key = ?',
    encodeOwner(key.owner),
    key.key,
  );
  if (row && row.hash !== key.hash)
    throw new Refusal('idempotency_mismatch', 'This Idempotency-Key was used for another request.');
  return row && { runId: row.run_id, position: row.position };
}

export async function rememberKey(
  sql: Sql,
  key: IdempotencyKey | undefined,
  { runId, position }: Earlier,
): Promise<void> {
  if (!key) return;
  await sql.run(
    'INSERT INTO idempotency_keys (owner, key, hash, run_id, position) VALUES (?, ?, ?, ?, ?)',
    encodeOwner(key.owner),
    key.key,
    key.hash,
    runId,
    position,
  );
}
