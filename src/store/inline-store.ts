import type { Database } from './database.ts';
import { keepHolds } from './file-holds.ts';
import type { Transactions } from './transactions.ts';

/** A column of one row that may have a file's bytes in its JSON. */
export interface InlineRow {
  runId: string;
  place: keyof typeof PLACES;
  key: string | number;
}

const PLACES = {
  log: { table: 'log', key: 'position', column: 'entries' },
  message: { table: 'messages', key: 'id', column: 'body' },
  summary: { table: 'messages', key: 'id', column: 'summary' },
};

/** Finds and rewrites the attachments that log format 1 kept inside logs and messages. */
export class InlineStore {
  readonly #database: Database;
  readonly #transactions: Transactions;

  constructor(database: Database, transactions: Transactions) {
    this.#database = database;
    this.#transactions = transactions;
  }

  runsOf(conversation: string): Promise<{ id: string; ended_at: number | null }[]> {
    return this.#database.all('SELECT id, ended_at FROM runs WHERE conversation = ? ORDER BY id', conversation);
  }

  async rowsOf(conversation: string, runId: string): Promise<InlineRow[]> {
    const rows: InlineRow[] = [];
    for (const place of ['log', 'message', 'summary'] as const) {
      const { table, key, column } = PLACES[place];
      const found = await this.#database.all<Pick<InlineRow, 'key'>>(
        `SELECT ${key} AS key FROM ${table}
         WHERE ${table === 'log' ? '' : 'conversation = ? AND'} run_id = ? AND ${column} LIKE '%;base64,%'`,
        ...(table === 'log' ? [runId] : [conversation, runId]),
      );
      for (const row of found) rows.push({ runId, place, key: row.key });
    }
    return rows;
  }

  async read({ runId, place, key: value }: InlineRow): Promise<string | undefined> {
    const { table, key, column } = PLACES[place];
    const [row] = await this.#database.all<{ json: string | null }>(
      `SELECT ${column} AS json FROM ${table} WHERE run_id = ? AND ${key} = ?`,
      runId,
      value,
    );
    return row?.json ?? undefined;
  }

  /** The row's run keeps the ticket's files. A row that has changed since it was read, as by a delete, is left alone. */
  rewrite(owner: string, row: InlineRow, { from, to }: { from: string; to: string }, ticket: string): Promise<void> {
    const { table, key, column } = PLACES[row.place];
    return this.#transactions.repeatable({ owner }, async (sql) => {
      await keepHolds(sql, ticket, row.runId);
      await sql.run(
        `UPDATE ${table} SET ${column} = ? WHERE run_id = ? AND ${key} = ? AND octet_length(${column}) = ?`,
        to,
        row.runId,
        row.key,
        Buffer.byteLength(from),
      );
    });
  }

  async markConverted(conversation: string): Promise<void> {
    await this.#database.run('UPDATE conversations SET stores_files = 1 WHERE key = ?', conversation);
  }
}
