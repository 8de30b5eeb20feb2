import type { Settling } from '../log/settling.ts';
import { bodyOf } from '../log/webhook-events.ts';
import type { WebhookType } from '../protocol/webhooks.ts';
import { clock } from '../support/clock.ts';
import { newId } from '../support/ids.ts';
import { ABOVE_ALL_IDS, type Database, decodeOwner, type Sql } from './database.ts';

export interface Subscriber {
  name: string;
  events: readonly WebhookType[];
}

/** One event for one receiver. Its id and its body never change. */
export interface Webhook {
  receiver: string;
  id: string;
  type: WebhookType;
  runId: string;
  createdAt: number;
  /** How many have begun. */
  attempts: number;
}

export interface Failing extends Webhook {
  owner: string;
  failure: string;
  failedAt: number;
  /** Null once it has been given up. */
  dueAt: number | null;
}

const FAILING = { retrying: 'due_at IS NOT NULL', given_up: 'due_at IS NULL' };
const WEBHOOK = 'receiver, id, type, run_id AS "runId", created_at AS "createdAt", attempts';
const AS_FOUND = 'receiver = ? AND id = ? AND attempts = ?';

/**
 * Webhooks that no receiver has taken yet. One that has been given up has no `due_at` and no body, and is kept for a
 * while for its `failure`. They outlast a run that retention deletes, since one may still be on its way.
 */
export class Outbox {
  /** Called when this node has stored some. */
  onAdded = () => {};
  readonly #database: Database;
  #subscribers: Subscriber[] = [];

  constructor(database: Database) {
    this.#database = database;
  }

  get isInUse(): boolean {
    return this.#subscribers.length > 0;
  }

  /** Says who is to hear of the runs that this node pauses or ends. */
  subscribe(subscribers: Subscriber[]): void {
    this.#subscribers = subscribers;
  }

  /** The work to do in the transaction that settles a run, if there is any. The body is made first, with no row locked. */
  prepare(runId: string, { status, webhookEvent }: Settling): ((sql: Sql) => Promise<void>) | undefined {
    const type = status === 'paused' ? 'run.paused' : 'run.ended';
    const receivers = this.#subscribers.filter(({ events }) => events.includes(type));
    const event = receivers.length > 0 && webhookEvent?.();
    if (!event) return undefined;
    const [id, body, now] = [`msg_${newId()}`, bodyOf(event), clock.now()];
    return async (sql) => {
      for (const { name } of receivers)
        await sql.run(
          `INSERT INTO webhooks (receiver, id, type, run_id, owner, conversation, created_at, due_at, body)
           SELECT ?, ?, ?, id, owner, conversation, ?, ?, ? FROM runs WHERE id = ?`,
          ...[name, id, type, now, now, body, runId],
        );
    };
  }

  due(receiver: string, limit: number): Promise<Webhook[]> {
    const statement = `SELECT ${WEBHOOK} FROM webhooks WHERE receiver = ? AND due_at <= ? ORDER BY due_at LIMIT ?`;
    return this.#database.all(statement, receiver, clock.now(), limit);
  }

  /** Begins an attempt, and returns the body. Of two nodes that have both found it due, one gets nothing. */
  async claim({ receiver, id, attempts }: Webhook, node: string, until: number): Promise<string | undefined> {
    const [claimed] = await this.#database.transaction((sql) =>
      sql.all<{ body: string }>(
        `UPDATE webhooks SET node = ?, due_at = ?, attempts = attempts + 1 WHERE ${AS_FOUND} AND due_at IS NOT NULL RETURNING body`,
        ...[node, until, receiver, id, attempts],
      ),
    );
    return claimed?.body;
  }

  async noteDelivery({ receiver, id }: Webhook): Promise<void> {
    await this.#database.run('DELETE FROM webhooks WHERE receiver = ? AND id = ?', receiver, id);
  }

  /** Without `retryAt`, the webhook is given up. False if another node has got to it meanwhile. */
  async noteFailure({ receiver, id, attempts }: Webhook, failure: string, retryAt?: number): Promise<boolean> {
    const changed = await this.#database.run(
      `UPDATE webhooks SET node = NULL, due_at = ?, failed_at = ?, failure = ? ${retryAt === undefined ? ", body = ''" : ''}
       WHERE ${AS_FOUND} AND due_at IS NOT NULL`,
      ...[retryAt ?? null, clock.now(), JSON.stringify(failure), receiver, id, attempts],
    );
    return changed > 0;
  }

  /** Makes due again what a node was sending when it stopped or died. */
  async freeAbandoned(): Promise<void> {
    await this.#database.run(
      `UPDATE webhooks SET node = NULL, due_at = ? WHERE node IS NOT NULL
       AND NOT EXISTS (SELECT 1 FROM nodes WHERE nodes.id = webhooks.node AND lease_until > now_ms())`,
      clock.now(),
    );
  }

  /** Those that have been due since before this time, and that no node has taken. */
  unclaimedSince(time: number): Promise<Webhook[]> {
    return this.#database.all(`SELECT ${WEBHOOK} FROM webhooks WHERE due_at < ? LIMIT 10000`, time);
  }

  /** The failed webhooks of the newest `events`. */
  async failing(events: number, before = `msg_${ABOVE_ALL_IDS}`, status?: keyof typeof FAILING): Promise<Failing[]> {
    const failed = `failed_at IS NOT NULL ${status ? `AND ${FAILING[status]}` : ''}`;
    const rows = await this.#database.all<Failing>(
      `SELECT ${WEBHOOK}, owner, failure, failed_at AS "failedAt", due_at AS "dueAt" FROM webhooks WHERE ${failed}
       AND id IN (SELECT DISTINCT id FROM webhooks WHERE ${failed} AND id < ? ORDER BY id DESC LIMIT ?)
       ORDER BY id DESC, receiver`,
      before,
      events,
    );
    return rows.map((row) => ({ ...row, owner: decodeOwner(row.owner), failure: JSON.parse(row.failure) }));
  }

  async forgetGivenUpBefore(time: number): Promise<void> {
    await this.#database.run('DELETE FROM webhooks WHERE due_at IS NULL AND failed_at < ?', time);
  }
}
