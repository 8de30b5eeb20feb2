import { randomBytes } from 'node:crypto';
import { clock } from '../support/clock.ts';
import { hashOf } from '../support/json.ts';
import { type Database, decodeOwner } from './database.ts';

export interface ReadToken {
  /** The run's. */
  owner: string;
  expiresAt: number;
}

/** Tokens that read one run. Only their hashes are stored, so nodes need no shared secret and the store holds none. */
export class ReadTokenStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async issue(runId: string, expiresAt: number): Promise<string> {
    const token = randomBytes(24).toString('base64url');
    await this.#database.transaction(async (sql) => {
      await sql.run('DELETE FROM read_tokens WHERE run_id = ? AND expires_at < ?', runId, clock.now());
      await sql.run(
        'INSERT INTO read_tokens (hash, run_id, expires_at) VALUES (?, ?, ?)',
        hashOf(token),
        runId,
        expiresAt,
      );
    });
    return token;
  }

  /** Nothing, unless the token is good for this run. */
  async find(token: string, runId: string): Promise<ReadToken | undefined> {
    const [row] = await this.#database.all<{ id: string; owner: string; expires_at: number }>(
      'SELECT id, owner, expires_at FROM read_tokens JOIN runs ON id = run_id WHERE hash = ? AND expires_at > ?',
      hashOf(token),
      clock.now(),
    );
    return row?.id === runId ? { owner: decodeOwner(row.owner), expiresAt: row.expires_at } : undefined;
  }
}
