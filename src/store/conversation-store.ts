import type { InternalMessage } from '../log/entries.ts';
import { messageId, runIdOf } from '../log/messages.ts';
import type { RunSettings } from '../protocol/chat-request.ts';
import { nextTurn } from '../support/event-loop.ts';
import { canonicalJson } from '../support/json.ts';
import { type Database, encodeOwner } from './database.ts';
import type { Transactions } from './transactions.ts';
import { branchUpTo, type TurnTaking, unfinishedRuns } from './turns.ts';

export interface StoredConversation extends TurnTaking {
  /** The caller's name for it, unique only to its owner. `key` is ours. */
  id: string;
  title: string;
  settings: RunSettings;
  created_at: number;
  updated_at: number;
  /** 0 where an earlier release may have left attachments inside its logs and messages. */
  stores_files: number;
}

export interface MessageLink {
  id: string;
  parent_id: string | null;
  run_id: string;
  bytes: number;
}

/** A conversation's place in its owner's list. */
export interface ConversationSortKey {
  updatedAt: number;
  key: string;
}

export const sortKeyOf = ({ updated_at, key }: StoredConversation): ConversationSortKey => ({
  updatedAt: updated_at,
  key,
});

export interface Said {
  conversation: string;
  id: string;
  message: InternalMessage;
  chars: number;
}

type Changes = Partial<Pick<StoredConversation, 'title' | 'settings'>>;

/** `current` is absent where the conversation has been deleted. */
type Update = { written: boolean; current?: StoredConversation };

type Row = Omit<StoredConversation, 'settings'> & { settings: string };

type BranchRow = { id: string; parent_id: string | null; summary: string | null; body: string };

const BODY = '(SELECT body FROM messages WHERE messages.id = branch.id)';
const COLUMNS = 'key, id, title, settings, head, active_run_id, created_at, updated_at, stores_files';

export const CONVERSATIONS_AT_ONCE = 32;
/** Messages are read this many at a time, but those that are larger than this are read by themselves. */
const SMALL = { rows: 128, bytes: 8192 };
/** The largest integer that PostgreSQL takes for a depth. */
const ALL_MESSAGES = 2 ** 31 - 1;
const NO_RESULT = `body NOT LIKE '{"role":"tool"%'`;

export class ConversationStore {
  readonly #database: Database;
  readonly #transactions: Transactions;

  constructor(database: Database, transactions: Transactions) {
    this.#database = database;
    this.#transactions = transactions;
  }

  async find(owner: string, id: string): Promise<StoredConversation | undefined> {
    const [row] = await this.#database.all<Row>(
      `SELECT ${COLUMNS} FROM conversations WHERE owner = ? AND id = ?`,
      encodeOwner(owner),
      JSON.stringify(id),
    );
    return row && parse(row);
  }

  /** The most recently used first. */
  async list(
    owner: string,
    limit: number,
    before: ConversationSortKey = { updatedAt: Number.MAX_SAFE_INTEGER, key: '' },
  ): Promise<StoredConversation[]> {
    const rows = await this.#database.all<Row>(
      `SELECT ${COLUMNS} FROM conversations WHERE owner = ? AND (updated_at, key) < (?, ?)
       ORDER BY updated_at DESC, key DESC LIMIT ?`,
      encodeOwner(owner),
      before.updatedAt,
      before.key,
      limit,
    );
    return rows.map(parse);
  }

  /** By id, which unlike the order of use cannot change between two pages. */
  async ofOwner(owner: string, limit: number, after?: string): Promise<StoredConversation[]> {
    const rows = await this.#database.all<Row>(
      `SELECT ${COLUMNS} FROM conversations WHERE owner = ? AND id > ? ORDER BY id LIMIT ?`,
      encodeOwner(owner),
      JSON.stringify(after) ?? '',
      limit,
    );
    return rows.map(parse);
  }

  /** Changes nothing where the settings are no longer those that were `read`, and new ones were made from them. */
  update(owner: string, read: StoredConversation, changes: Changes): Promise<Update> {
    return this.#transactions.commit<Update>({ owner, row: ['conversations', owner, read.id] }, async (sql) => {
      const [row] = await sql.all<Row>(`SELECT ${COLUMNS} FROM conversations WHERE key = ? ${sql.forUpdate}`, read.key);
      if (!row) return { written: false };
      const current = parse(row);
      const { title = current.title, settings = current.settings } = changes;
      if (changes.settings && canonicalJson(current.settings) !== canonicalJson(read.settings))
        return { written: false, current };
      await sql.run(
        'UPDATE conversations SET title = ?, settings = ? WHERE key = ?',
        JSON.stringify(title),
        JSON.stringify(settings),
        read.key,
      );
      return { written: true, current: { ...current, title, settings } };
    });
  }

  /** Newest first. */
  unfinishedRuns(key: string): Promise<string[]> {
    return unfinishedRuns(this.#database, key);
  }

  async hasTurn(runId: string): Promise<boolean> {
    const found = await this.#database.all(
      'SELECT 1 FROM runs JOIN conversations ON key = conversation WHERE runs.id = ? AND active_run_id = runs.id',
      runId,
    );
    return found.length > 0;
  }

  /** The shape of the whole tree, without its text. Siblings come oldest first. */
  links(key: string): Promise<MessageLink[]> {
    return this.#database.all(
      'SELECT id, parent_id, run_id, octet_length(body) AS bytes FROM messages WHERE conversation = ? ORDER BY run_id',
      key,
    );
  }

  /**
   * The messages of every branch of up to `CONVERSATIONS_AT_ONCE` conversations, without tools' results. Streams go on
   * between two reads. Taking a key out of the set skips the rest of that conversation.
   */
  async *saidIn(keys: Set<string>): AsyncGenerator<Said> {
    type Row = { conversation: string; run_id: string; id: string; bytes: number; body: string | null };
    for (let last: Row | undefined; ; await nextTurn()) {
      const after = last ?? { conversation: '', run_id: '', id: '' };
      const left = [...keys].filter((key) => key >= after.conversation);
      // Always as many parameters, so that there is one statement to prepare.
      const slots = Array.from({ length: CONVERSATIONS_AT_ONCE }, (_, at) => left[at] ?? '');
      // Given one comparison of all three columns, PostgreSQL would read the index from there on for each key.
      const rows = await this.#database.all<Row>(
        `SELECT conversation, run_id, id, octet_length(body) AS bytes,
           CASE WHEN octet_length(body) > ${SMALL.bytes} THEN NULL WHEN ${NO_RESULT} THEN body END AS body
         FROM messages WHERE conversation IN (${slots.map(() => '?')}) AND (conversation > ? OR (run_id, id) > (?, ?))
         ORDER BY conversation, run_id, id LIMIT ${SMALL.rows}`,
        ...slots,
        after.conversation,
        after.run_id,
        after.id,
      );
      for (const { conversation, id, bytes, body: small } of rows) {
        if (!keys.has(conversation)) continue;
        const body = bytes > SMALL.bytes ? await this.#largeBody(id) : small;
        if (body) yield { conversation, id, message: JSON.parse(body), chars: body.length };
      }
      last = rows[SMALL.rows - 1];
      if (!last) return nextTurn();
    }
  }

  async #largeBody(id: string): Promise<string | undefined> {
    await nextTurn();
    const [row] = await this.#database.all<{ body: string }>(
      `SELECT body FROM messages WHERE id = ? AND ${NO_RESULT}`,
      id,
    );
    return row?.body;
  }

  /** Up to `count` messages that end with this one, oldest first. */
  async messagesUpTo(id: string, count: number): Promise<InternalMessage[]> {
    const rows = await this.#database.all<{ body: string }>(
      `${branchUpTo('depth < ?')} SELECT ${BODY} AS body FROM branch ORDER BY depth DESC`,
      id,
      count,
    );
    return rows.map(({ body }) => JSON.parse(body));
  }

  /** The message that a run follows, once it has had its turn. */
  async messageBefore(runId: string): Promise<string | undefined> {
    const [run] = await this.#database.all<{ parent_id: string | null }>(
      'SELECT parent_id FROM runs WHERE id = ?',
      runId,
    );
    return run?.parent_id ?? undefined;
  }

  /** What came before a run, as a model is to read it: from the last summary on, and at most `count` messages. */
  async historyBefore(runId: string, count = ALL_MESSAGES): Promise<InternalMessage[]> {
    const last = await this.messageBefore(runId);
    if (!last || count === 0) return [];
    const rows = await this.#database.all<{ json: string }>(
      `${branchUpTo('branch.summary IS NULL AND depth < ?')} SELECT COALESCE(summary, ${BODY}) AS json FROM branch ORDER BY depth DESC`,
      last,
      count,
    );
    return rows.flatMap(({ json }) => JSON.parse(json));
  }

  /** What `historyBefore` gave when the run had its turn, less what has been deleted. Summaries made since are ignored. */
  async historyAsRead(runId: string, count = ALL_MESSAGES): Promise<InternalMessage[]> {
    // A delete closes the gap in the messages, and leaves the run's own row as it was.
    const [last] = await this.#database.all<{ id: string }>(
      `SELECT parent.id FROM runs JOIN messages AS parent ON parent.conversation = runs.conversation
       AND parent.id = COALESCE((SELECT parent_id FROM messages WHERE id = ?), runs.parent_id) WHERE runs.id = ?`,
      messageId(runId, 0),
      runId,
    );
    const newestFirst: InternalMessage[] = [];
    const ancestors = new Set<string>();
    for (let next: string | null | undefined = last?.id; next && newestFirst.length < count; ) {
      const rows: BranchRow[] = await this.#database.all(
        `${branchUpTo('branch.summary IS NULL AND depth < ?')} SELECT id, parent_id, summary, ${BODY} AS body FROM branch ORDER BY depth`,
        next,
        count - newestFirst.length,
      );
      for (const { id, summary, body } of rows) {
        ancestors.add(runIdOf(id));
        const replacement: InternalMessage[] | null = JSON.parse(summary ?? 'null');
        // A handoff's has no id, and is on a message of the run that made it.
        const maker = runIdOf(replacement?.[0]?.private?.summaryId ?? id);
        if (replacement && (maker < runId || ancestors.has(maker))) return [...replacement, ...newestFirst.reverse()];
        newestFirst.push(JSON.parse(body));
      }
      next = rows.at(-1)?.parent_id;
    }
    return newestFirst.reverse();
  }
}

const parse = (row: Row): StoredConversation => ({
  ...row,
  id: JSON.parse(row.id),
  title: JSON.parse(row.title),
  settings: JSON.parse(row.settings),
});
