import type { InboxItem, Report } from '../log/entries.ts';
import type { Mail, NewChild } from '../log/mail.ts';
import type { StoredStatus } from '../log/settling.ts';
import { Refusal } from '../protocol/refusal.ts';
import { type CallResult, failure } from '../tools/result.ts';
import { encodeCategory } from './categories.ts';
import { type Database, encodeOwner, type Sql } from './database.ts';
import { CANCEL, callbackPosting, type Posting, post, replyPosting } from './inbox-store.ts';
import type { Signal } from './signals.ts';

// A child's row has its root's id in `conversation`. So one index finds a tree, and retention, which looks for runs
// outside any conversation, leaves children to go with their root.

/** With its root. */
const MAX_TREE_RUNS = 100;

export interface TreeRun {
  id: string;
  parentId: string;
  status: StoredStatus;
  /** The tokens that it is known to have used. */
  charged: number;
}

/** Reads the trees that child runs form. */
export class TreeStore {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Counts the tokens that all the descendants of a run of this tree have used. */
  async tokensBelow(rootId: string): Promise<(runId: string) => number> {
    const tree = await treeOf(this.#database, rootId);
    return (runId) => descendantsIn(tree, runId).reduce((total, { charged }) => total + charged, 0);
  }

  async children(rootId: string, runId: string): Promise<TreeRun[]> {
    return (await treeOf(this.#database, rootId)).filter(({ parentId }) => parentId === runId);
  }

  /** For a run that is ended without being read: its parent hears of it, and its children are stopped. */
  async lastMailOf(runId: string, result: CallResult): Promise<Mail> {
    const [run] = await this.#database.all<{ conversation: string; parent_run_id: string }>(
      'SELECT conversation, parent_run_id FROM runs WHERE id = ? AND parent_run_id IS NOT NULL',
      runId,
    );
    const rootId = run?.conversation ?? runId;
    const down = (await this.children(rootId, runId)).map(({ id }) => ({ runId: id, item: CANCEL.item }));
    const up = run ? [{ runId: run.parent_run_id, item: { type: 'report' as const, runId, result } }] : [];
    return { rootId, letters: [...down, ...up], children: [] };
  }
}

/** Mail goes both up and down, so whoever writes to more than one run of a tree takes this lock before any run's. */
export async function lockTree(sql: Sql, { rootId }: Mail): Promise<void> {
  if (sql.forUpdate) await sql.all(`SELECT 1 FROM runs WHERE id = ? ${sql.forUpdate}`, rootId);
}

/** In the transaction that writes this row of the sender's log. */
export async function deliver(sql: Sql, sender: { runId: string; row: number }, mail: Mail): Promise<Signal[]> {
  const { rootId, letters, children } = mail;
  const signals = new Map<string, Signal>();
  const send = async (runId: string, posting: Posting) => {
    const signal = await postIfWanted(sql, runId, posting);
    if (signal) signals.set(runId, signal.type === 'runnable' ? { ...signal, isInTree: true } : signal);
  };

  const obstacles = children.length > 0 ? await obstaclesTo(sql, rootId, sender.runId) : undefined;
  for (const [at, child] of children.entries()) {
    const result = obstacles?.(at);
    if (result) {
      const refusal: Report = { type: 'report', runId: child.id, result, isRefused: true };
      await send(sender.runId, { item: refusal, key: `refused:${child.id}` });
    } else {
      await insertChild(sql, child, rootId, sender.runId);
      signals.set(child.id, { type: 'runnable', runId: child.id, isInTree: true });
    }
  }

  const tree = letters.some(({ item }) => item.type === 'cancel') ? await treeOf(sql, rootId) : [];
  for (const [at, { runId, item }] of letters.entries()) {
    await send(runId, postingOf(item, `${sender.runId}:${sender.row}:${at}`));
    // At once, so that a stop does not wait for each run on the way down to be claimed.
    if (item.type === 'cancel') for (const { id } of descendantsIn(tree, runId)) await send(id, CANCEL);
  }
  return [...signals.values()];
}

function postingOf(item: InboxItem, key: string): Posting {
  if (item.type === 'cancel') return CANCEL;
  if (item.type === 'callback') return callbackPosting(item.step, item.reply);
  if (item.type !== 'answer') return { item, key };
  return { item, key: replyPosting({ step: item.step, earlierWaits: item.wait }, item.reply).key };
}

/** A run may have ended meanwhile, or its call have had another answer. */
async function postIfWanted(sql: Sql, runId: string, posting: Posting): Promise<Signal | undefined> {
  try {
    return (await post(sql, runId, [posting])).signal;
  } catch (error) {
    if (error instanceof Refusal) return undefined;
    throw error;
  }
}

/** Says why the nth new child cannot start. The parent's driver may not have read of a cancel yet. */
async function obstaclesTo(sql: Sql, rootId: string, parentId: string) {
  const cancels = await sql.all(`SELECT 1 FROM inbox WHERE run_id IN (?, ?) AND key = 'cancel'`, rootId, parentId);
  const room = MAX_TREE_RUNS - 1 - (await treeOf(sql, rootId)).length;
  return (nth: number): CallResult | undefined => {
    if (cancels.length > 0) return failure('cancelled', 'The agent was not started: the run was cancelled.');
    if (nth < room) return undefined;
    return failure(
      'not_run',
      `The agent was not started: a tree of runs may have ${MAX_TREE_RUNS}, and this one is full.`,
    );
  };
}

/** It is nobody's yet, so that any node with room can claim it. */
async function insertChild(sql: Sql, { id, start }: NewChild, rootId: string, parentId: string): Promise<void> {
  await sql.run(
    `INSERT INTO runs (id, owner, status, epoch, created_at, conversation, parent_run_id, category)
     VALUES (?, ?, 'running', 1, ?, ?, ?, ?)`,
    id,
    encodeOwner(start.owner),
    start.at,
    rootId,
    parentId,
    encodeCategory(start.spec, true),
  );
  await sql.run('INSERT INTO log (run_id, position, entries) VALUES (?, 0, ?)', id, JSON.stringify([start]));
}

/** Without its root. */
export const treeOf = (sql: Sql, rootId: string): Promise<TreeRun[]> =>
  sql.all('SELECT id, parent_run_id AS "parentId", status, charged FROM runs WHERE conversation = ?', rootId);

const descendantsIn = (tree: TreeRun[], runId: string): TreeRun[] =>
  tree.filter(({ parentId }) => parentId === runId).flatMap((child) => [child, ...descendantsIn(tree, child.id)]);
