import type { InboxItem, Reply } from '../log/entries.ts';
import { type StoredStatus, shownStatus } from '../log/settling.ts';
import type { Call } from '../log/state.ts';
import { Refusal } from '../protocol/refusal.ts';
import { canonicalJson } from '../support/json.ts';
import type { Database, Sql } from './database.ts';
import { type Earlier, findEarlier, type IdempotencyKey, rememberKey } from './idempotency.ts';
import type { Signal, Signals } from './signals.ts';
import type { Transactions } from './transactions.ts';

export interface Posting {
  item: InboxItem;
  /** Of the items with one key the first wins. The same again is ignored, and another is refused. */
  key: string;
  /** The item is meant for one pause, and is refused unless the run still stands there: paused, with this much posted. */
  atPause?: number;
}

/** The key of the request that posts, and the event from which a repeat of it is to read. */
export interface Remembered {
  key?: IdempotencyKey;
  position: number;
}

export interface Receipt {
  /** How many items the inbox has had. */
  posted: number;
  signal?: Signal;
}

/** Where everyone but a run's driver leaves word for it. */
export class InboxStore {
  readonly #database: Database;
  readonly #transactions: Transactions;
  readonly #signals: Signals;

  constructor(database: Database, transactions: Transactions, signals: Signals) {
    this.#database = database;
    this.#transactions = transactions;
    this.#signals = signals;
  }

  /** Takes all of the postings or none, and returns how many items the inbox has had. */
  async post(
    { id: runId, owner }: { id: string; owner: string },
    postings: Posting[],
    remember?: Remembered,
  ): Promise<number> {
    const postOnce = async (sql: Sql) => {
      const repeated = await findEarlier(sql, remember?.key);
      const receipt = await post(sql, runId, repeated ? [] : postings);
      if (remember && !repeated) await rememberKey(sql, remember.key, { runId, position: remember.position });
      return receipt;
    };
    const { posted, signal } = await this.#transactions.commit({ owner, row: ['runs', runId] }, postOnce, () => runId);
    if (signal) this.#signals.send(signal);
    return posted;
  }

  earlier(key: IdempotencyKey | undefined): Promise<Earlier | undefined> {
    return findEarlier(this.#database, key);
  }

  async has(runId: string, { key }: Posting): Promise<boolean> {
    return (await this.#database.all('SELECT 1 FROM inbox WHERE run_id = ? AND key = ?', runId, key)).length > 0;
  }

  async read(runId: string, from: number): Promise<InboxItem[]> {
    const rows = await this.#database.all<{ item: string }>(
      'SELECT item FROM inbox WHERE run_id = ? AND position >= ? ORDER BY position',
      runId,
      from,
    );
    return rows.map(({ item }) => JSON.parse(item));
  }
}

export const CANCEL: Posting = { item: { type: 'cancel' }, key: 'cancel' };

/** Each of a call's waits takes one reply. */
export function replyPosting(
  { step, earlierWaits = 0, via }: Pick<Call, 'step' | 'earlierWaits' | 'via'>,
  reply: Reply,
  by?: string,
): Posting {
  const key = earlierWaits ? `answer:${step}:${earlierWaits}` : `answer:${step}`;
  return { item: { type: 'answer', step, reply, by, wait: via && earlierWaits }, key };
}

/** A call takes one callback, or else the news that none has come in time. */
export const callbackPosting = (step: number, reply: Reply): Posting => ({
  item: { type: 'callback', step, reply },
  key: `callback:${step}`,
});

export async function post(sql: Sql, runId: string, postings: Posting[]): Promise<Receipt> {
  const [run] = await sql.all<{
    status: StoredStatus;
    node: string | null;
    home: string | null;
    inbox_count: number;
    ended_at: number | null;
  }>(`SELECT status, node, home, inbox_count, ended_at FROM runs WHERE id = ? ${sql.forUpdate}`, runId);
  if (!run) throw new Refusal('not_found', 'The run has been deleted.');
  const isAsleep = run.status === 'paused' || run.status === 'waiting';
  const fresh: Posting[] = [];
  for (const posting of postings) {
    if (await isRepeat(sql, runId, posting)) continue;
    if (run.ended_at !== null && posting.item.type === 'cancel') continue;
    const missesItsPause = posting.atPause !== undefined && !(isAsleep && run.inbox_count === posting.atPause);
    if (run.ended_at !== null || missesItsPause)
      throw new Refusal('run_not_paused', `The run has moved on: it is ${shownStatus(run.status)}.`);
    fresh.push(posting);
  }
  let posted = run.inbox_count;
  const signal: Signal =
    run.node === null
      ? { type: 'runnable', runId, ...(run.home !== null && { hasHome: true }) }
      : { type: 'posted', runId };
  // A repeat signals too: the first may have lost the reply to its commit, and so have told nobody.
  if (fresh.length === 0) return { posted, signal: run.status === 'running' ? signal : undefined };
  for (const { item, key } of fresh) {
    await sql.run(
      'INSERT INTO inbox (run_id, position, key, item) VALUES (?, ?, ?, ?)',
      runId,
      posted++,
      key,
      JSON.stringify(item),
    );
  }
  // In the same transaction, so that a run with unread items is never left asleep, whoever dies next.
  await sql.run(`UPDATE runs SET inbox_count = ?, status = 'running', wake_at = NULL WHERE id = ?`, posted, runId);
  return { posted, signal };
}

async function isRepeat(sql: Sql, runId: string, { item, key }: Posting): Promise<boolean> {
  const [first] = await sql.all<{ item: string }>('SELECT item FROM inbox WHERE run_id = ? AND key = ?', runId, key);
  if (!first) return false;
  const gist = (value: InboxItem) => canonicalJson({ ...value, by: undefined, roles: undefined, at: undefined });
  if (gist(JSON.parse(first.item)) === gist(item)) return true;
  throw new Refusal('already_answered', 'This has had another answer already, or its wait has expired.');
}
