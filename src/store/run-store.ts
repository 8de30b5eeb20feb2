import type { RunStatus } from '../protocol/events.ts';
import type { InboxItem, Logged, RunStart } from '../runs/entries.ts';
import type { Database, Sql } from './database.ts';

export interface NewRun {
  id: string;
  node: string;
  start: Logged<RunStart>;
  key?: { key: string; hash: string };
}

/** Entries that were made together are one row of the log. */
export interface Append {
  runId: string;
  epoch: number;
  row: number;
  entries: Logged[];
  /** With this, the append also ends the claim, provided that the inbox holds nothing unread. */
  settles?: { status: RunStatus; inboxRead: number };
}

export type AppendResult = 'written' | 'fenced' | 'unread_inbox';

export interface Posting {
  item: InboxItem;
  /** Of the items with one key, only the first is taken. */
  key?: string;
}

/** Runs, their logs and their inboxes. */
export class RunStore {
  private readonly database: Database;

  constructor(database: Database) {
    this.database = database;
  }

  /** Where the idempotency key is taken, stores nothing and returns what it was taken for. */
  create({ id, node, start, key }: NewRun): Promise<{ runId: string; hash: string } | undefined> {
    return this.database.transaction(async (sql) => {
      const owner = JSON.stringify(start.owner);
      if (key) {
        const [holder] = await sql.all<{ run_id: string; hash: string }>(
          `INSERT INTO idempotency_keys (owner, key, hash, run_id) VALUES (?, ?, ?, ?)
           ON CONFLICT (owner, key) DO UPDATE SET key = excluded.key RETURNING run_id, hash`,
          owner,
          key.key,
          key.hash,
          id,
        );
        if (holder && holder.run_id !== id) return { runId: holder.run_id, hash: holder.hash };
      }
      await sql.run(
        `INSERT INTO runs (id, owner, status, node, epoch, created_at) VALUES (?, ?, 'running', ?, 1, ?)`,
        id,
        owner,
        node,
        start.at,
      );
      await insertRow(sql, id, 0, [start]);
      return undefined;
    });
  }

  /** Safe to repeat when its outcome is unknown. */
  async append({ runId, epoch, row, entries, settles }: Append): Promise<AppendResult> {
    if (!settles) {
      const written = await this.database.run(
        `INSERT INTO log (run_id, position, entries)
         SELECT id, ?, ? FROM runs WHERE id = ? AND epoch = ? ${this.database.forUpdate}
         ON CONFLICT (run_id, position) DO UPDATE SET entries = excluded.entries`,
        row,
        JSON.stringify(entries),
        runId,
        epoch,
      );
      return written ? 'written' : 'fenced';
    }
    return this.database.transaction(async (sql) => {
      const settled = await sql.run(
        `UPDATE runs SET status = ?, node = NULL, epoch = epoch + 1, ended_at = now_ms()
         WHERE id = ? AND epoch = ? AND inbox_count = ?`,
        settles.status,
        runId,
        epoch,
        settles.inboxRead,
      );
      if (!settled) {
        const [held] = await sql.all('SELECT 1 FROM runs WHERE id = ? AND epoch = ?', runId, epoch);
        return held ? 'unread_inbox' : 'fenced';
      }
      await insertRow(sql, runId, row, entries);
      return 'written';
    });
  }

  async readLog(runId: string, fromRow: number): Promise<Logged[][]> {
    const rows = await this.database.all<{ entries: string }>(
      'SELECT entries FROM log WHERE run_id = ? AND position >= ? ORDER BY position',
      runId,
      fromRow,
    );
    return rows.map(({ entries }) => JSON.parse(entries));
  }

  post(runId: string, postings: Posting[]): Promise<void> {
    return this.database.transaction(async (sql) => {
      const [run] = await sql.all<{ inbox_count: number }>(
        `SELECT inbox_count FROM runs WHERE id = ? AND ended_at IS NULL ${this.database.forUpdate}`,
        runId,
      );
      if (!run) return;
      let count = run.inbox_count;
      for (const { item, key = null } of postings) {
        if ((await sql.all('SELECT 1 FROM inbox WHERE run_id = ? AND key = ?', runId, key)).length > 0) continue;
        await sql.run(
          'INSERT INTO inbox (run_id, position, key, item) VALUES (?, ?, ?, ?)',
          runId,
          count++,
          key,
          JSON.stringify(item),
        );
      }
      await sql.run('UPDATE runs SET inbox_count = ? WHERE id = ?', count, runId);
    });
  }

  async readInbox(runId: string, from: number): Promise<InboxItem[]> {
    const rows = await this.database.all<{ item: string }>(
      'SELECT item FROM inbox WHERE run_id = ? AND position >= ? ORDER BY position',
      runId,
      from,
    );
    return rows.map(({ item }) => JSON.parse(item));
  }

  sync(): Promise<void> {
    return this.database.sync();
  }
}

function insertRow(sql: Sql, runId: string, row: number, entries: Logged[]): Promise<number> {
  return sql.run('INSERT INTO log (run_id, position, entries) VALUES (?, ?, ?)', runId, row, JSON.stringify(entries));
}
