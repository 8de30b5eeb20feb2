import type { Database } from './database.ts';

/** A request whose client may send it again by itself. */
export interface RecentRequest {
  /** Of its owner and of what was asked. */
  hash: string;
  id: string;
  /** The node that has its connection. */
  node: string;
}

/**
 * `answered`: its client was told something that no SDK retries. `abandoned`: its client hung up before that.
 * `unanswered`: it is still being served, its node has died, or its client was told to try again.
 */
export type RequestOutcome = 'answered' | 'abandoned' | 'unanswered';

/** An earlier request that asked for the same. */
export interface Twin {
  id: string;
  /** Null once its connection has closed. */
  node: string | null;
  /** Null unless that node is alive. */
  leaseUntil: number | null;
  outcome: RequestOutcome;
}

const LEASE_OF_NODE = 'SELECT lease_until FROM nodes WHERE nodes.id = node AND lease_until > now_ms()';

/** A node that has only stalled has its lease back by then, and still has its connections. */
const DEAD_AFTER_MS = 30_000;

/** Recent requests, each with the idempotency key that the server gave it. */
export class RequestStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The newest for each node that is serving some, and for each outcome. */
  twins(hash: string): Promise<Twin[]> {
    return this.#database.all(
      `SELECT MAX(id) AS id, node, (${LEASE_OF_NODE}) AS "leaseUntil", outcome
       FROM recent_requests WHERE hash = ? GROUP BY node, outcome ORDER BY 1 DESC`,
      hash,
    );
  }

  /** Puts a request in a twin's place, and returns the twin's key. Nothing, if another has got there first. */
  async replace(twin: Twin, { hash, id, node }: RecentRequest): Promise<string | undefined> {
    const [row] = await this.#database.transaction((sql) =>
      sql.all<{ key: string }>(
        `UPDATE recent_requests SET id = ?, node = ?, outcome = 'unanswered', closed_at = NULL
         WHERE hash = ? AND id = ? RETURNING key`,
        id,
        node,
        hash,
        twin.id,
      ),
    );
    return row?.key;
  }

  async open({ hash, id, node }: RecentRequest, key: string): Promise<void> {
    await this.#database.run(
      `INSERT INTO recent_requests (hash, id, node, key, outcome) VALUES (?, ?, ?, ?, 'unanswered')
       ON CONFLICT (hash, id) DO UPDATE SET key = excluded.key`,
      hash,
      id,
      node,
      key,
    );
  }

  async close({ hash, id }: RecentRequest, outcome: RequestOutcome): Promise<void> {
    await this.#database.run(
      'UPDATE recent_requests SET node = NULL, outcome = ?, closed_at = now_ms() WHERE hash = ? AND id = ?',
      outcome,
      hash,
      id,
    );
  }

  async forget({ hash }: RecentRequest, twin: Twin): Promise<void> {
    await this.#database.run('DELETE FROM recent_requests WHERE hash = ? AND id = ?', hash, twin.id);
  }

  /** A dead node's requests count as closed from now, so the time that the server was down is not held against them. */
  async forgetOlderThan(ms: number): Promise<void> {
    await this.#database.run('DELETE FROM recent_requests WHERE closed_at < now_ms() - ?', ms);
    await this.#database.run(
      `UPDATE recent_requests SET node = NULL, closed_at = now_ms()
       WHERE node IS NOT NULL AND NOT EXISTS (${LEASE_OF_NODE} - ${DEAD_AFTER_MS})`,
    );
  }
}
