import type { Logged, RunStart } from '../log/entries.ts';
import { messageId } from '../log/messages.ts';
import { titleOf } from '../log/title.ts';
import { type Database, encodeOwner, type Sql } from './database.ts';
import type { Signals } from './signals.ts';
import { sweepTombstones } from './tombstones.ts';
import type { Locks, Transactions } from './transactions.ts';
import { BATCH_ROWS, discardConversation, discardRuns, type Trash } from './trash.ts';
import { lockConversationOf } from './turns.ts';

type FirstMessage = { parent_id: string | null };

/** Deletes, at a caller's wish or by age. What a caller deletes has also been erased by the time they are told, unless the database fails. */
export class Eraser {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;
  readonly #trash: Trash;

  constructor(database: Database, transactions: Transactions, signals: Signals, trash: Trash) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
    this.#trash = trash;
  }

  /**
   * In a conversation, the run's messages go too, and what followed them closes up.
   * `checkIdle` is then told of the conversation's active run, and throws to refuse.
   */
  async deleteRun(
    { id, owner, input }: { id: string } & Pick<RunStart, 'owner' | 'input'>,
    checkIdle: (activeRunId: string | undefined) => void,
  ): Promise<void> {
    // Reading a conversation's logs takes long, so all that can be done beforehand is, a run at a time.
    const blanked = new Set(await endedNeighbours(this.#database, id));
    for (const other of blanked) await this.#transactions.repeatable({ owner }, (sql) => blankCopies(sql, other));
    await this.#discard({ owner, row: ['runs', id] }, async (sql) => {
      const conversation = await lockConversationOf(sql, id);
      if (conversation) {
        const [first] = await sql.all<FirstMessage>('SELECT parent_id FROM messages WHERE id = ?', messageId(id, 0));
        if (first) checkIdle(conversation.active_run_id ?? undefined);
        for (const other of await endedNeighbours(sql, id)) if (!blanked.has(other)) await blankCopies(sql, other);
        await cutOut(sql, conversation.key, id, first);
        await retitle(sql, conversation.key, titleOf(input));
      }
      const deleted = await discardRuns(sql, [{ id }]);
      await sql.run('DELETE FROM webhooks WHERE owner = ? AND run_id = ?', encodeOwner(owner), id);
      return deleted;
    });
    await this.#trash.empty(owner);
  }

  async deleteConversation(owner: string, key: string): Promise<void> {
    await this.#transactions.repeatable({ owner, row: ['conversations', key] }, async (sql) => {
      await discardConversation(sql, key);
      await sql.run('DELETE FROM webhooks WHERE owner = ? AND conversation = ?', encodeOwner(owner), key);
    });
    await this.#trash.empty(owner);
  }

  /** One batch of the runs outside a conversation that ended before this time. False when none were left. */
  expireRuns(before: number): Promise<boolean> {
    return this.#discard({}, async (sql) =>
      discardRuns(
        sql,
        await sql.all(
          'SELECT id FROM runs WHERE conversation IS NULL AND ended_at < ? ORDER BY ended_at LIMIT ?',
          before,
          BATCH_ROWS,
        ),
      ),
    );
  }

  /** One conversation that has been idle since before this time. False when none was left. */
  expireConversation(before: number): Promise<boolean> {
    return this.#database.transaction(async (sql) => {
      const [idle] = await sql.all<{ key: string }>(
        `SELECT key FROM conversations WHERE updated_at < ? AND active_run_id IS NULL LIMIT 1 ${sql.forUpdate}`,
        before,
      );
      if (idle) await discardConversation(sql, idle.key);
      return idle !== undefined;
    });
  }

  expireTombstones(): Promise<void> {
    return sweepTombstones(this.#database);
  }

  async #discard(locks: Locks, work: (sql: Sql) => Promise<string[]>): Promise<boolean> {
    // After a lost reply, the runs of the earlier try are gone already or are deleted now.
    const deleted = await this.#transactions.commit<string[]>(locks, async (sql, inDoubt = []) => [
      ...new Set([...inDoubt, ...(await work(sql))]),
    ]);
    for (const runId of deleted) this.#signals.send({ type: 'deleted', runId });
    return deleted.length > 0;
  }
}

async function endedNeighbours(sql: Sql, runId: string): Promise<string[]> {
  const runs = await sql.all<{ id: string }>(
    'SELECT id FROM runs WHERE conversation = (SELECT conversation FROM runs WHERE id = ?) AND ended_at IS NOT NULL AND id <> ?',
    runId,
    runId,
  );
  return runs.map(({ id }) => id);
}

/**
 * A summary may repeat what is being deleted, and so does a history that was rewritten for a new agent. Once its run
 * has ended, only an admin reads the copies in that run's log.
 */
async function blankCopies(sql: Sql, runId: string): Promise<void> {
  const rows = await sql.all<{ position: number; entries: string }>(
    `SELECT position, entries FROM log WHERE run_id = ?
     AND (entries LIKE '%"history.compacted","replacement":[{%' OR entries LIKE '%"type":"summary.attempted"%"text":%'
       OR entries LIKE '%"type":"agent.%"history":[{%')`,
    runId,
  );
  for (const { position, entries } of rows) {
    const blanked = JSON.stringify((JSON.parse(entries) as Logged[]).map(withoutCopies));
    await sql.run('UPDATE log SET entries = ? WHERE run_id = ? AND position = ?', blanked, runId, position);
  }
}

function withoutCopies(entry: Logged): Logged {
  switch (entry.type) {
    case 'history.compacted':
      return { ...entry, replacement: [] };
    case 'summary.attempted':
      return { ...entry, text: undefined };
    case 'agent.changed':
    case 'agent.confirmed':
      return { ...entry, history: entry.history && [] };
    default:
      return entry;
  }
}

async function cutOut(sql: Sql, key: string, runId: string, first: FirstMessage | undefined): Promise<void> {
  const own = 'SELECT id FROM messages WHERE conversation = ?';

  // The trash finds them under the run's id. That is as long as the key, so SQLite rewrites no body.
  await sql.run('UPDATE messages SET conversation = run_id WHERE conversation = ? AND run_id = ?', key, runId);
  await sql.run('UPDATE messages SET summary = NULL WHERE conversation = ? AND summary IS NOT NULL', key);
  if (!first) return;
  await sql.run(
    `UPDATE messages SET parent_id = ? WHERE conversation = ? AND parent_id IN (${own})`,
    first.parent_id,
    key,
    runId,
  );
  await sql.run(`UPDATE conversations SET head = ? WHERE key = ? AND head IN (${own})`, first.parent_id, key, runId);
}

/** A title that was taken from the deleted run is taken afresh from what is left. One that the owner chose stays. */
async function retitle(sql: Sql, key: string, stale: string): Promise<void> {
  const isStale = await sql.all('SELECT 1 FROM conversations WHERE key = ? AND title = ?', key, JSON.stringify(stale));
  if (isStale.length === 0) return;
  const oldest = await sql.all<{ body: string }>(
    `SELECT body FROM messages WHERE conversation = ? AND body LIKE '{"role":"user"%' ORDER BY run_id, length(id), id LIMIT 1`,
    key,
  );
  const title = titleOf(oldest.map(({ body }) => JSON.parse(body)));
  await sql.run('UPDATE conversations SET title = ? WHERE key = ?', JSON.stringify(title), key);
}
