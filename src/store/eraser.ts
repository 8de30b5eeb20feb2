import { messageId } from '../log/messages.ts';
import { type Database, encodeOwner, type Sql } from './database.ts';
import { TABLES_OF_A_RUN } from './migrations.ts';
import type { Signals } from './signals.ts';
import type { Locks, Transactions } from './transactions.ts';
import { lockConversationOf } from './turns.ts';

/** Small enough that streams go on between two batches. */
const BATCH = 100;

type FirstMessage = { parent_id: string | null };

/** Deletes, at a caller's wish or by age. */
export class Eraser {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;

  constructor(database: Database, transactions: Transactions, signals: Signals) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
  }

  /**
   * In a conversation, the run's messages go too, and what followed them closes up.
   * `checkIdle` is then told of the conversation's active run, and throws to refuse.
   */
  async deleteRun(id: string, checkIdle: (activeRunId: string | undefined) => void): Promise<void> {
    await this.#erase(
      async (sql) => {
        const conversation = await lockConversationOf(sql, id);
        const [first] = conversation
          ? await sql.all<FirstMessage>('SELECT parent_id FROM messages WHERE id = ?', messageId(id, 0))
          : [];
        if (first) checkIdle(conversation?.active_run_id ?? undefined);
        if (conversation) await cutOut(sql, conversation.key, id, first);
        return deleteRuns(sql, [{ id }]);
      },
      ['runs', id],
    );
    await this.#database.scrub();
  }

  async deleteConversation(key: string): Promise<void> {
    await this.#erase((sql) => deleteConversation(sql, key), ['conversations', key]);
    await this.#database.scrub();
  }

  async deleteOwner(name: string): Promise<void> {
    const owner = encodeOwner(name);
    const conversations = await this.#database.all<{ key: string }>(
      'SELECT key FROM conversations WHERE owner = ?',
      owner,
    );
    for (const { key } of conversations)
      await this.#erase((sql) => deleteConversation(sql, key), ['conversations', key]);
    const someRuns = async (sql: Sql) =>
      deleteRuns(
        sql,
        await sql.all('SELECT id FROM runs WHERE owner = ? AND conversation IS NULL LIMIT ?', owner, BATCH),
      );
    while (await this.#erase(someRuns));
    await this.#database.scrub();
  }

  /** One batch of the runs outside a conversation that ended before this time. False when none were left. */
  expireRuns(before: number): Promise<boolean> {
    return this.#erase(async (sql) =>
      deleteRuns(
        sql,
        await sql.all(
          'SELECT id FROM runs WHERE conversation IS NULL AND ended_at < ? ORDER BY ended_at LIMIT ?',
          before,
          BATCH,
        ),
      ),
    );
  }

  /** One conversation that has been idle since before this time. False when none was left. */
  async expireConversation(before: number): Promise<boolean> {
    let found = false;
    await this.#erase(async (sql) => {
      const [idle] = await sql.all<{ key: string }>(
        `SELECT key FROM conversations WHERE updated_at < ? AND active_run_id IS NULL LIMIT 1 ${sql.forUpdate}`,
        before,
      );
      found = idle !== undefined;
      return idle ? deleteConversation(sql, idle.key) : [];
    });
    return found;
  }

  async #erase(work: (sql: Sql) => Promise<string[]>, row?: Locks['row']): Promise<boolean> {
    // After a lost reply, the runs of the earlier try are gone already or are deleted now.
    const deleted = await this.#transactions.commit<string[]>({ row }, async (sql, inDoubt = []) => [
      ...new Set([...inDoubt, ...(await work(sql))]),
    ]);
    for (const runId of deleted) this.#signals.send({ type: 'deleted', runId });
    return deleted.length > 0;
  }
}

async function deleteConversation(sql: Sql, key: string): Promise<string[]> {
  await sql.run('DELETE FROM conversations WHERE key = ?', key);
  await sql.run('DELETE FROM messages WHERE conversation = ?', key);
  return deleteRuns(sql, await sql.all('SELECT id FROM runs WHERE conversation = ?', key));
}

async function deleteRuns(sql: Sql, runs: { id: string }[]): Promise<string[]> {
  for (const { id } of runs) {
    // The run's own row first: without it, no append can add to what is deleted next.
    await sql.run('DELETE FROM runs WHERE id = ?', id);
    for (const table of TABLES_OF_A_RUN) await sql.run(`DELETE FROM ${table} WHERE run_id = ?`, id);
  }
  return runs.map(({ id }) => id);
}

async function cutOut(sql: Sql, key: string, runId: string, first: FirstMessage | undefined): Promise<void> {
  const own = 'SELECT id FROM messages WHERE conversation = ? AND run_id = ?';

  // A summary may repeat what is being deleted.
  await sql.run('UPDATE messages SET summary = NULL WHERE conversation = ? AND summary IS NOT NULL', key);
  if (!first) return;
  await sql.run(
    `UPDATE messages SET parent_id = ? WHERE conversation = ? AND parent_id IN (${own})`,
    first.parent_id,
    key,
    key,
    runId,
  );
  await sql.run(
    `UPDATE conversations SET head = ? WHERE key = ? AND head IN (${own})`,
    first.parent_id,
    key,
    key,
    runId,
  );
  await sql.run('DELETE FROM messages WHERE conversation = ? AND run_id = ?', key, runId);
}
