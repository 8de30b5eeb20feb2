import { randomBytes } from 'node:crypto';
import type { SignInWait } from '../log/settling.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { hashOf } from '../support/json.ts';
import { sleep } from '../support/timers.ts';
import { type Database, decodeOwner, encodeOwner, retryWhileUnavailable, type Sql } from './database.ts';

/** Longer than a refresh may take. After that, the node that began it is taken for dead. */
const HOLD_MS = 30_000;
const POLL_MS = 50;
const MAX_OPEN_SIGN_INS = 10;

const THE_ROW = 'owner = ? AND name = ?';

/** An owner, and the name of the server that they sign in to. */
export interface ConnectionKey {
  owner: string;
  name: string;
}

/** Whatever is missing is empty. The store is given tokens, listings and attempts already sealed. */
export interface StoredConnection {
  /** New at each sign-in, and the same after a refresh. */
  grantId: string;
  tokens: string;
  /** What the server last asked of this owner, as JSON. */
  challenge: string;
  /** When the owner's tools were listed. 0 if that was not under this grant. */
  listedAt: number;
}

const valuesOf = ({ owner, name }: ConnectionKey) => [encodeOwner(owner), JSON.stringify(name)];
const keyOf = (row: ConnectionKey): ConnectionKey => ({ owner: decodeOwner(row.owner), name: JSON.parse(row.name) });

/** Owners' sign-ins to tool servers: those under way, and the tokens that came of them. */
export class ConnectionStore {
  readonly #database: Database;
  readonly #patienceMs: number;
  readonly #renewals = new Set<Promise<unknown>>();

  constructor(database: Database, patienceMs: number) {
    this.#database = database;
    this.#patienceMs = patienceMs;
  }

  async read(key: ConnectionKey): Promise<StoredConnection | undefined> {
    const [row] = await this.#database.all<{ grant_id: string; tokens: string; challenge: string; listed_at: number }>(
      `SELECT grant_id, tokens, challenge, listed_at FROM connections WHERE ${THE_ROW}`,
      ...valuesOf(key),
    );
    return row && { grantId: row.grant_id, tokens: row.tokens, challenge: row.challenge, listedAt: row.listed_at };
  }

  /** Makes the row if need be, and returns its link: a name for it that cannot be guessed. */
  async open(key: ConnectionKey, challenge = ''): Promise<string> {
    const [row] = await this.#database.transaction(async (sql) => {
      await sql.run(
        'INSERT INTO connections (owner, name, link) VALUES (?, ?, ?) ON CONFLICT (owner, name) DO NOTHING',
        ...valuesOf(key),
        randomBytes(18).toString('base64url'),
      );
      if (challenge)
        await sql.run(`UPDATE connections SET challenge = ? WHERE ${THE_ROW}`, challenge, ...valuesOf(key));
      return sql.all<{ link: string }>(`SELECT link FROM connections WHERE ${THE_ROW}`, ...valuesOf(key));
    });
    return row?.link ?? '';
  }

  async findLink(link: string): Promise<ConnectionKey | undefined> {
    const [row] = await this.#database.all<ConnectionKey>('SELECT owner, name FROM connections WHERE link = ?', link);
    return row && keyOf(row);
  }

  /** An owner who has been deleted since the sign-in began has no row, and gets none. */
  async saveGrant(key: ConnectionKey, tokens: string): Promise<void> {
    const columns = `grant_id = ?, tokens = ?, held_until = 0, challenge = '', listed_at = 0`;
    await this.#insist(`UPDATE connections SET ${columns} WHERE ${THE_ROW}`, newId(), tokens, ...valuesOf(key));
  }

  /**
   * Replaces these very tokens with what `obtain` returns. Of all who ask at once, on any node, one does that and the
   * others wait for it. Tokens that have been replaced already are left alone.
   */
  async renew(key: ConnectionKey, used: string, obtain: () => Promise<string>): Promise<void> {
    const unchanged = `${THE_ROW} AND tokens = ?`;
    const values = [...valuesOf(key), used];
    const hold = `UPDATE connections SET held_until = now_ms() + ${HOLD_MS} WHERE ${unchanged} AND held_until < now_ms()`;
    while (!(await this.#database.run(hold, ...values))) {
      if ((await this.read(key))?.tokens !== used) return;
      await sleep(POLL_MS);
    }
    const release = (tokens: string) =>
      this.#insist(`UPDATE connections SET tokens = ?, held_until = 0 WHERE ${unchanged}`, tokens, ...values);
    const renewal = obtain().then(release, (error) => release(used).then(() => Promise.reject(error)));
    this.#renewals.add(renewal);
    await renewal.finally(() => this.#renewals.delete(renewal));
  }

  /** A refresh token that has been spent is good for nothing, so its successor is stored before the node stops. */
  async finishRenewals(): Promise<void> {
    await Promise.allSettled(this.#renewals);
  }

  async readListing(key: ConnectionKey): Promise<string> {
    const select = `SELECT listing FROM connections WHERE ${THE_ROW}`;
    const [row] = await this.#database.all<{ listing: string }>(select, ...valuesOf(key));
    return row?.listing ?? '';
  }

  async saveListing(key: ConnectionKey, grantId: string, listing: string, at: number): Promise<void> {
    await this.#database.run(
      `UPDATE connections SET listing = ?, listed_at = ? WHERE ${THE_ROW} AND grant_id = ?`,
      listing,
      at,
      ...valuesOf(key),
      grantId,
    );
  }

  /** The link stays, since a paused run may be showing it. */
  async signOut(key: ConnectionKey): Promise<void> {
    const columns = `grant_id = '', tokens = '', held_until = 0, challenge = '', listing = '', listed_at = 0`;
    await this.#database.transaction(async (sql) => {
      await sql.run(`UPDATE connections SET ${columns} WHERE ${THE_ROW}`, ...valuesOf(key));
      await sql.run(`DELETE FROM sign_ins WHERE ${THE_ROW}`, ...valuesOf(key));
    });
  }

  /** Only the hash of `state` is stored. Beyond ten at a time, an owner's oldest sign-in to a server is dropped. */
  async beginSignIn(key: ConnectionKey, state: string, attempt: string, expiresAt: number): Promise<void> {
    await this.#database.run('DELETE FROM sign_ins WHERE expires_at < ?', clock.now());
    await this.#database.run(
      `DELETE FROM sign_ins WHERE ${THE_ROW} AND hash NOT IN
       (SELECT hash FROM sign_ins WHERE ${THE_ROW} ORDER BY expires_at DESC LIMIT ${MAX_OPEN_SIGN_INS - 1})`,
      ...valuesOf(key),
      ...valuesOf(key),
    );
    await this.#database.run(
      'INSERT INTO sign_ins (hash, owner, name, attempt, expires_at) VALUES (?, ?, ?, ?, ?)',
      hashOf(state),
      ...valuesOf(key),
      attempt,
      expiresAt,
    );
  }

  /** Each `state` is found once. */
  async takeSignIn(state: string): Promise<(ConnectionKey & { attempt: string }) | undefined> {
    const hash = hashOf(state);
    const [row] = await this.#database.all<ConnectionKey & { attempt: string }>(
      'SELECT owner, name, attempt FROM sign_ins WHERE hash = ? AND expires_at > ?',
      hash,
      clock.now(),
    );
    const isOurs = row && (await this.#database.run('DELETE FROM sign_ins WHERE hash = ?', hash)) > 0;
    return isOurs ? { ...keyOf(row), attempt: row.attempt } : undefined;
  }

  /** Paused runs whose owner has signed in since they began to wait for that. */
  async answeredWaits(): Promise<{ runId: string; name: string; grantId: string }[]> {
    const rows = await this.#database.all<{ run_id: string; name: string; grant_id: string }>(
      `SELECT run_id, connections.name, grant_id FROM sign_in_waits
       JOIN runs ON runs.id = run_id
       JOIN connections ON connections.owner = runs.owner AND connections.name = sign_in_waits.name
       WHERE status = 'paused' AND tokens <> '' AND grant_id <> refused_grant_id LIMIT 100`,
    );
    return rows.map((row) => ({ runId: row.run_id, name: JSON.parse(row.name), grantId: row.grant_id }));
  }

  /** For tokens that the authorisation server will not give a second time. */
  #insist(statement: string, ...values: string[]): Promise<number> {
    return retryWhileUnavailable(this.#patienceMs, () => this.#database.run(statement, ...values));
  }
}

/** In the transaction that pauses or ends the run. */
export async function noteSignInWaits(sql: Sql, runId: string, waits: SignInWait[]): Promise<void> {
  await sql.run('DELETE FROM sign_in_waits WHERE run_id = ?', runId);
  for (const { name, refusedGrant } of waits) {
    await sql.run(
      'INSERT INTO sign_in_waits (run_id, name, refused_grant_id) VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
      runId,
      JSON.stringify(name),
      refusedGrant,
    );
  }
}
