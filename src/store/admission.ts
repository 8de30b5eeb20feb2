import type { IfBusy } from '../protocol/chat-request.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { Logged, RunStart } from '../runs/entries.ts';
import { newId } from '../support/ids.ts';
import { quote } from '../support/text.ts';
import type { Sql } from './database.ts';
import { findEarlier, type IdempotencyKey, rememberKey } from './idempotency.ts';
import { CANCEL, post } from './inbox-store.ts';
import { checkQuotas, lockOwner, type Quotas } from './quota-store.ts';
import type { Signal } from './signals.ts';
import { beginTurn, ROOT, type TurnTaking, unfinishedRuns } from './turns.ts';

const MAX_QUEUED = 32;

export interface NewRun {
  id: string;
  node: string;
  start: Logged<RunStart>;
  key?: IdempotencyKey;
  label?: string;
  quotas: Quotas;
  /** Tokens to set aside for its first model call. */
  reserves: number;
  /** For a run in a conversation. The title is used only if the conversation is new. */
  turn?: { ifBusy: IfBusy; title: string };
}

export interface Admission {
  /** The run to follow: the new one, or an earlier one that the request has joined. */
  runId: string;
  /** Whether the run is the asking node's to drive, now. */
  claimed: boolean;
  /** How many items the joined run's inbox has had. */
  posted?: number;
  signals: Signal[];
}

/** Decides, in one transaction, what becomes of a request. Refusals come before any write. */
export async function admit(sql: Sql, run: NewRun): Promise<Admission> {
  const owner = JSON.stringify(run.start.owner);
  const minute = Object.values(run.quotas).some(Boolean) && (await lockOwner(sql, owner));
  const conversation = run.start.conversation && (await lockConversation(sql, run.start));
  const earlier = await findEarlier(sql, run.key);
  if (earlier) return { runId: earlier.runId, claimed: false, signals: [] };
  await checkParent(sql, conversation, run.start.conversation?.parentId);
  const active = conversation?.active_run_id
    ? await activeRun(sql, conversation.active_run_id, run.turn?.ifBusy)
    : undefined;
  // A message that steers a run, or replaces one that is going, adds none.
  const addsRun = !active || active.ifBusy === 'queue' || (active.ifBusy === 'interrupt' && active.paused);
  const count = minute && (await checkQuotas(sql, owner, minute, run.quotas, addsRun));
  const admission =
    conversation && active ? await admitToBusy(sql, run, conversation, active) : await start(sql, run, conversation);
  if (count) await count();
  await rememberKey(sql, run.key, { runId: admission.runId, position: 0 });
  return admission;
}

async function start(sql: Sql, run: NewRun, existing: TurnTaking | undefined): Promise<Admission> {
  const conversation = run.turn && (existing ?? (await createConversation(sql, run.start, run.turn.title)));
  await insertRun(sql, run, 'running', conversation);
  if (conversation) await beginTurn(sql, conversation, run.id, run.start);
  return { runId: run.id, claimed: true, signals: [] };
}

interface ActiveTurn {
  id: string;
  paused: boolean;
  ifBusy: IfBusy;
}

async function activeRun(sql: Sql, id: string, asked: IfBusy = 'reject'): Promise<ActiveTurn> {
  const [run] = await sql.all<{ status: string }>('SELECT status FROM runs WHERE id = ?', id);
  const [first] =
    asked === 'steer'
      ? await sql.all<{ entries: string }>('SELECT entries FROM log WHERE run_id = ? AND position = 0', id)
      : [];
  const start: RunStart | undefined = first && JSON.parse(first.entries)[0];
  // A run that only compacts would never answer.
  return { id, paused: run?.status === 'paused', ifBusy: start?.spec.onlyCompacts ? 'queue' : asked };
}

async function admitToBusy(
  sql: Sql,
  run: NewRun,
  conversation: TurnTaking,
  { id: activeRunId, ifBusy }: ActiveTurn,
): Promise<Admission> {
  const busy = (message: string) => new Refusal('conversation_busy', message, { active_run_id: activeRunId });
  if (ifBusy === 'reject') throw busy('The conversation has a run going. Wait for it, cancel it, or set if_busy.');
  if (ifBusy === 'steer') {
    // The active run's agent has had no say in this request.
    if (run.start.input.some(({ role }) => role !== 'user'))
      throw new Refusal('invalid_request', 'Only user messages can steer a run.');
    const { posted, signal } = await post(sql, activeRunId, [{ item: { type: 'steer', messages: run.start.input } }]);
    return { runId: activeRunId, claimed: false, posted, signals: signal ? [signal] : [] };
  }
  const ahead = await unfinishedRuns(sql, conversation.key);
  if (ifBusy === 'queue' && ahead.length > MAX_QUEUED)
    throw busy(`The conversation already has ${MAX_QUEUED} runs queued.`);
  const signals: Signal[] = [];
  for (const id of ifBusy === 'interrupt' ? ahead : []) {
    const { signal } = await post(sql, id, [CANCEL]);
    if (signal) signals.push(signal);
  }
  await insertRun(sql, run, 'queued', conversation);
  return { runId: run.id, claimed: false, signals };
}

async function insertRun(
  sql: Sql,
  { id, node, start, reserves, label }: NewRun,
  status: 'running' | 'queued',
  conversation?: TurnTaking,
): Promise<void> {
  await sql.run(
    'INSERT INTO runs (id, owner, status, node, epoch, created_at, conversation, reserved, label) VALUES (?, ?, ?, ?, 1, ?, ?, ?, ?)',
    id,
    JSON.stringify(start.owner),
    status,
    status === 'running' ? node : null,
    start.at,
    conversation?.key ?? null,
    status === 'running' ? reserves : 0,
    label === undefined ? null : JSON.stringify(label),
  );
  await sql.run('INSERT INTO log (run_id, position, entries) VALUES (?, 0, ?)', id, JSON.stringify([start]));
}

async function lockConversation(sql: Sql, { owner, conversation }: RunStart): Promise<TurnTaking | undefined> {
  const [row] = await sql.all<TurnTaking>(
    `SELECT key, head, active_run_id FROM conversations WHERE owner = ? AND id = ? ${sql.forUpdate}`,
    JSON.stringify(owner),
    JSON.stringify(conversation?.id),
  );
  return row;
}

async function createConversation(
  sql: Sql,
  { owner, conversation, at }: Logged<RunStart>,
  title: string,
): Promise<TurnTaking> {
  const key = newId();
  await sql.run(
    `INSERT INTO conversations (key, owner, id, created_at, updated_at, title, settings) VALUES (?, ?, ?, ?, ?, ?, '{}')`,
    key,
    JSON.stringify(owner),
    JSON.stringify(conversation?.id),
    at,
    at,
    JSON.stringify(title),
  );
  return { key, head: null, active_run_id: null };
}

async function checkParent(
  sql: Sql,
  conversation: TurnTaking | undefined,
  parentId: string | undefined,
): Promise<void> {
  if (parentId === undefined || parentId === ROOT) return;
  const [parent] = conversation
    ? await sql.all('SELECT 1 FROM messages WHERE id = ? AND conversation = ?', parentId, conversation.key)
    : [];
  if (!parent)
    throw new Refusal('invalid_request', `parent_message_id: the conversation has no message ${quote(parentId)}.`);
}
