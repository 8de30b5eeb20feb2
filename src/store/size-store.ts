import type { RunStart } from '../log/entries.ts';
import { ROOT } from '../protocol/chat-request.ts';
import { type Database, encodeOwner, type Value } from './database.ts';

export interface LogSize {
  bytes: number;
  rows: number;
}

/** The newest part of a history that fits a limit. */
export interface HistorySize {
  bytes: number;
  /** How many messages that is, if it is not all of them. */
  onlyLast?: number;
}

const NO_HISTORY: HistorySize = { bytes: 0 };

const bytesOf = (message: string) => `COALESCE(octet_length(${message}.summary), octet_length(${message}.body))`;

/** Says how large things are before they are loaded. Both databases know a text's length without reading it. */
export class SizeStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** It has no rows if there is no such run. */
  async ofLog(runId: string): Promise<LogSize> {
    const [log] = await this.#database.all<{ bytes: number | null; count: number }>(
      'SELECT SUM(octet_length(entries)) AS bytes, COUNT(*) AS count FROM log WHERE run_id = ?',
      runId,
    );
    return { bytes: log?.bytes ?? 0, rows: log?.count ?? 0 };
  }

  async ofInbox(runId: string): Promise<number> {
    const [inbox] = await this.#database.all<{ bytes: number | null }>(
      'SELECT SUM(octet_length(item)) AS bytes FROM inbox WHERE run_id = ?',
      runId,
    );
    return inbox?.bytes ?? 0;
  }

  /** Of what a model reads of the branch that ends with this message. */
  async ofHistory(messageId: string | null, maxBytes: number): Promise<HistorySize> {
    return messageId === null ? NO_HISTORY : this.#ofBranch('last.id = ?', [messageId], maxBytes);
  }

  /** The same for a run that is about to start. */
  async ofHistoryFor({ owner, conversation }: RunStart, maxBytes: number): Promise<HistorySize> {
    if (!conversation || conversation.parentId === ROOT) return NO_HISTORY;
    return this.#ofBranch(
      '(last.conversation, last.id) = (SELECT key, COALESCE(?, head) FROM conversations WHERE owner = ? AND id = ?)',
      [conversation.parentId ?? null, encodeOwner(owner), JSON.stringify(conversation.id)],
      maxBytes,
    );
  }

  async #ofBranch(isLast: string, values: Value[], maxBytes: number): Promise<HistorySize> {
    const [branch] = await this.#database.all<{ bytes: number | null; fitting: number; seen: number }>(
      `WITH RECURSIVE branch (parent_id, is_summary, total) AS (
         SELECT parent_id, octet_length(summary) > 0, CAST(${bytesOf('last')} AS BIGINT)
         FROM messages AS last WHERE ${isLast}
         UNION ALL
         SELECT parent.parent_id, octet_length(parent.summary) > 0, total + ${bytesOf('parent')}
         FROM branch JOIN messages AS parent ON parent.id = branch.parent_id WHERE is_summary IS NOT TRUE
       )
       SELECT MAX(total) FILTER (WHERE total <= ?) AS bytes, COUNT(*) FILTER (WHERE total <= ?) AS fitting, COUNT(*) AS seen
       FROM branch`,
      ...values,
      Math.floor(maxBytes),
      Math.floor(maxBytes),
    );
    if (!branch) return NO_HISTORY;
    return { bytes: branch.bytes ?? 0, onlyLast: branch.fitting < branch.seen ? branch.fitting : undefined };
  }
}
