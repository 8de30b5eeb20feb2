import { kindOf, type Logged, type RunKind, type RunStart } from '../log/entries.ts';
import type { StoredStatus } from '../log/settling.ts';
import { ROOT } from '../protocol/chat-request.ts';
import { Refusal } from '../protocol/refusal.ts';
import { unreachable } from '../support/errors.ts';
import { newId } from '../support/ids.ts';
import { encodeCategory } from './categories.ts';
import { encodeOwner, type Sql } from './database.ts';
import { keepHolds } from './file-holds.ts';
import { findEarlier, type IdempotencyKey, rememberKey } from './idempotency.ts';
import { CANCEL, type Posting, post } from './inbox-store.ts';
import type { Signal } from './signals.ts';
import { hasTombstone } from './tombstones.ts';
import type { Locks } from './transactions.ts';
import { beginTurn, type TurnTaking, unfinishedRuns } from './turns.ts';
import { lockOwner, type Minute, type Standing, saveMinute, standingOf } from './usage-store.ts';

// The transaction that takes a request in: it reads the facts, asks a rule, and writes what the rule has decided.

export interface NewRun {
  id: string;
  node: string;
  start: Logged<RunStart>;
  key?: IdempotencyKey;
  label?: string;
  /** Tokens to set aside until its first model call says what it needs. */
  reserves: number;
  /** For its conversation, should that be new. */
  title?: string;
  /** Holds the files of its input. */
  ticket?: string;
}

export interface UnfinishedRun {
  id: string;
  status: StoredStatus;
  reserved: number;
}

export interface AdmissionFacts {
  /** The request names a conversation that does not exist yet, or no longer. */
  lacksConversation?: boolean;
  /** The request branches from a message that its conversation does not have. */
  lacksParent: boolean;
  /** The conversation's active run, and all its runs that have not ended, the newest first. */
  active?: { id: string; status: StoredStatus; kind?: RunKind; agent?: string; unfinished: string[] };
  /** The owner's runs that have the request's label and have not ended, the newest first. */
  labelled?: UnfinishedRun[];
  /** With the database's time, which all nodes share. */
  minute?: Minute & { now: number };
  standing?: Standing;
}

export type Placement =
  { type: 'start'; cancels?: string[] } | { type: 'queue'; cancels: string[] } | { type: 'steer'; runId: string };

export interface AdmissionRule {
  /** The facts that cost a lock or a read, and are therefore gathered only on request. */
  needs: { minute?: boolean; standing?: boolean; activeKind?: boolean; labelled?: boolean };
  /** Throws to refuse the request. `minute` replaces the owner's. */
  judge(facts: AdmissionFacts): { placement: Placement; minute?: Minute };
}

export interface Admission {
  /** The run to follow: the new one, or an earlier one that the request has joined. */
  runId: string;
  /** Whether the run is the asking node's to drive, now. */
  claimed: boolean;
  /** How many items the joined run's inbox has had. */
  posted?: number;
  /** The runs that it has cancelled, and started without waiting for. */
  replaced?: string[];
  signals: Signal[];
}

export function locksOf({ start: { owner, conversation } }: NewRun, { needs }: AdmissionRule): Locks {
  if (needs.minute) return { owner, row: ['owners', owner] };
  return conversation ? { owner, row: ['conversations', owner, conversation.id] } : {};
}

/** `inDoubt` is what came of an earlier try, which may have been committed. */
export async function admit(
  sql: Sql,
  run: NewRun,
  { needs, judge }: AdmissionRule,
  inDoubt: Admission | undefined,
): Promise<Admission> {
  const { start } = run;
  const lockedMinute = needs.minute ? await lockOwner(sql, start.owner) : undefined;
  const conversation = start.conversation && (await lockConversation(sql, start));
  const earlier = await findEarlier(sql, run.key);
  // After the key is read, or a commit that landed in between would pass for another request's.
  const own = inDoubt && (await ifStored(sql, run, inDoubt));
  if (own) return own;
  if (earlier) return { runId: earlier.runId, claimed: false, signals: [] };

  const { placement, minute } = judge({
    lacksConversation: start.conversation && !conversation,
    lacksParent: start.conversation ? await lacksParent(sql, conversation, start.conversation.parentId) : false,
    active: conversation && (await activeRunOf(sql, conversation, needs.activeKind)),
    labelled: needs.labelled ? await labelledRuns(sql, start.owner, run.label, sql.forUpdate) : undefined,
    minute: lockedMinute,
    standing: needs.standing ? await standingOf(sql, start.owner) : undefined,
  });

  const admission = await place(sql, run, conversation, placement);
  // A late commit and a delete may both have come since the look.
  if (inDoubt && (await hasTombstone(sql, run.id))) throw deleted(run.id);
  if (run.ticket) await keepHolds(sql, run.ticket, admission.runId);
  if (minute) await saveMinute(sql, start.owner, minute);
  await rememberKey(sql, run.key, { runId: admission.runId, position: 0 });
  return admission;
}

/**
 * A commit that is still on its way is not missed: it holds the locks that were waited for, or else the run's id,
 * and inserting that again then starts the transaction afresh. Throws if the run has been deleted since.
 */
async function ifStored(sql: Sql, { id }: NewRun, admission: Admission): Promise<Admission | undefined> {
  if (admission.runId !== id) {
    // The run first: its inbox outlasts it, until the trash is emptied.
    const joined = await sql.all('SELECT 1 FROM runs WHERE id = ?', admission.runId);
    if (joined.length === 0) throw deleted(admission.runId);
    const found = await sql.all('SELECT 1 FROM inbox WHERE run_id = ? AND key = ?', admission.runId, steerKey(id));
    return found.length > 0 ? admission : undefined;
  }
  const [run] = await sql.all<{ epoch: number }>('SELECT epoch FROM runs WHERE id = ?', id);
  if (!run && (await hasTombstone(sql, id))) throw deleted(id);
  // In a long outage, another node may have taken the run over.
  return run && { ...admission, claimed: admission.claimed && run.epoch === 1 };
}

const deleted = (runId: string) =>
  new Refusal('not_found', `The run ${runId} was deleted while this request was being stored.`);

const steerKey = (requestId: string) => `steer:${requestId}`;

async function place(
  sql: Sql,
  run: NewRun,
  existing: TurnTaking | undefined,
  placement: Placement,
): Promise<Admission> {
  switch (placement.type) {
    case 'start': {
      const signals = await cancel(sql, placement.cancels ?? []);
      const conversation = run.start.conversation && (existing ?? (await createConversation(sql, run)));
      await insertRun(sql, run, 'running', conversation);
      if (conversation) await beginTurn(sql, conversation, run.id, run.start);
      return { runId: run.id, claimed: true, replaced: placement.cancels, signals };
    }
    case 'queue': {
      const signals = await cancel(sql, placement.cancels);
      await insertRun(sql, run, 'queued', existing);
      return { runId: run.id, claimed: false, signals };
    }
    case 'steer': {
      const { runId } = placement;
      const item = { type: 'steer' as const, messages: run.start.input };
      const { added } = run.start.spec;
      const additions: Posting[] = added ? [{ item: { type: 'add', added }, key: `add:${run.id}` }] : [];
      const { posted, signal } = await post(sql, runId, [...additions, { item, key: steerKey(run.id) }]);
      return { runId, claimed: false, posted, signals: signal ? [signal] : [] };
    }
    default:
      return unreachable(placement);
  }
}

async function cancel(sql: Sql, runIds: string[]): Promise<Signal[]> {
  const signals: Signal[] = [];
  for (const id of runIds) {
    const { signal } = await post(sql, id, [CANCEL]);
    if (signal) signals.push(signal);
  }
  return signals;
}

/** Those that have not ended, the newest first. */
export function labelledRuns(sql: Sql, owner: string, label = '', lock = ''): Promise<UnfinishedRun[]> {
  return sql.all(
    `SELECT id, status, reserved FROM runs WHERE owner = ? AND label = ? AND ended_at IS NULL ORDER BY id DESC ${lock}`,
    encodeOwner(owner),
    JSON.stringify(label),
  );
}

async function activeRunOf(
  sql: Sql,
  { key, active_run_id: id }: TurnTaking,
  withKind = false,
): Promise<AdmissionFacts['active']> {
  if (id === null) return undefined;
  const [run] = await sql.all<{ status: StoredStatus }>('SELECT status FROM runs WHERE id = ?', id);
  const start = withKind ? await startOf(sql, id) : undefined;
  return {
    id,
    status: run?.status ?? 'running',
    kind: start && kindOf(start),
    agent: start?.spec.agent,
    unfinished: await unfinishedRuns(sql, key),
  };
}

async function lacksParent(sql: Sql, conversation: TurnTaking | undefined, parentId = ROOT): Promise<boolean> {
  if (parentId === ROOT) return false;
  if (!conversation) return true;
  const found = await sql.all('SELECT 1 FROM messages WHERE id = ? AND conversation = ?', parentId, conversation.key);
  return found.length === 0;
}

async function startOf(sql: Sql, runId: string): Promise<RunStart | undefined> {
  const [first] = await sql.all<{ entries: string }>(
    'SELECT entries FROM log WHERE run_id = ? AND position = 0',
    runId,
  );
  return first && JSON.parse(first.entries)[0];
}

async function insertRun(
  sql: Sql,
  { id, node, start, reserves, label }: NewRun,
  status: 'running' | 'queued',
  conversation?: TurnTaking,
): Promise<void> {
  await sql.run(
    `INSERT INTO runs (id, owner, status, node, epoch, created_at, conversation, reserved, label, category)
     VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?, ?)`,
    id,
    encodeOwner(start.owner),
    status,
    status === 'running' ? node : null,
    start.at,
    conversation?.key ?? null,
    status === 'running' ? reserves : 0,
    label === undefined ? null : JSON.stringify(label),
    encodeCategory(start.spec, false),
  );
  await sql.run('INSERT INTO log (run_id, position, entries) VALUES (?, 0, ?)', id, JSON.stringify([start]));
}

async function lockConversation(sql: Sql, { owner, conversation }: RunStart): Promise<TurnTaking | undefined> {
  const [row] = await sql.all<TurnTaking>(
    `SELECT key, head, active_run_id FROM conversations WHERE owner = ? AND id = ? ${sql.forUpdate}`,
    encodeOwner(owner),
    JSON.stringify(conversation?.id),
  );
  return row;
}

async function createConversation(
  sql: Sql,
  { start: { owner, conversation, at }, title = '' }: NewRun,
): Promise<TurnTaking> {
  const key = newId();
  await sql.run(
    `INSERT INTO conversations (key, owner, id, created_at, updated_at, title, settings, stores_files)
     VALUES (?, ?, ?, ?, ?, ?, '{}', 1)`,
    key,
    encodeOwner(owner),
    JSON.stringify(conversation?.id),
    at,
    at,
    JSON.stringify(title),
  );
  return { key, head: null, active_run_id: null };
}
