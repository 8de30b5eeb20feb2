import type { RunStart } from '../log/entries.ts';
import { markFiltered } from '../log/filtered.ts';
import { asPosted, messageId } from '../log/messages.ts';
import type { TurnEnd } from '../log/settling.ts';
import { ROOT } from '../protocol/chat-request.ts';
import { clock } from '../support/clock.ts';
import type { Sql } from './database.ts';

// How runs take turns in a conversation. Everything here needs the conversation's row locked.

export interface TurnTaking {
  key: string;
  /** The newest message of the current branch. */
  head: string | null;
  active_run_id: string | null;
}

export async function lockConversationOf(sql: Sql, runId: string): Promise<TurnTaking | undefined> {
  const [row] = await sql.all<TurnTaking>(
    `SELECT key, head, active_run_id FROM conversations WHERE key = (SELECT conversation FROM runs WHERE id = ?) ${sql.forUpdate}`,
    runId,
  );
  return row;
}

export async function unfinishedRuns(sql: Sql, conversation: string): Promise<string[]> {
  const rows = await sql.all<{ id: string }>(
    `SELECT id FROM runs WHERE conversation = ? AND status IN ('queued', 'running', 'waiting', 'paused') ORDER BY id DESC`,
    conversation,
  );
  return rows.map(({ id }) => id);
}

/** Makes a run the active one. Only now does it take its parent, and its input join the tree. */
export async function beginTurn(
  sql: Sql,
  { key, head }: TurnTaking,
  runId: string,
  { conversation, input }: RunStart,
): Promise<void> {
  const parent = conversation?.parentId === ROOT ? null : (conversation?.parentId ?? head);
  await sql.run(`UPDATE runs SET parent_id = ?, status = 'running' WHERE id = ?`, parent, runId);
  const messages = input.map(asPosted);
  const newHead = await addMessages(sql, key, parent, runId, { messages, from: 0 });
  await moveOn(sql, { key, head: newHead, active_run_id: runId });
}

/** Stores what a run added, and gives the turn to the next in the queue, whose id it returns. */
export async function endTurn(
  sql: Sql,
  conversation: TurnTaking,
  runId: string,
  end: TurnEnd,
): Promise<string | undefined> {
  // A run that was cancelled in the queue never had its turn.
  if (conversation.active_run_id !== runId) return undefined;
  const { key } = conversation;
  if (end.wasFiltered && conversation.head) await noteFiltered(sql, conversation.head);
  const idle = { key, head: await addMessages(sql, key, conversation.head, runId, end), active_run_id: null };
  if (end.summary && idle.head) await storeSummary(sql, idle.head, end.summary);
  // A regenerate that came to nothing must not cost the answer that was there.
  if (end.from + end.messages.length === 0) idle.head = await lastWritten(sql, key);
  const [next] = await sql.all<{ id: string; entries: string }>(
    `SELECT id, entries FROM runs JOIN log ON run_id = id AND position = 0
     WHERE conversation = ? AND status = 'queued' ORDER BY id LIMIT 1 ${sql.forUpdate}`,
    key,
  );
  await (next ? beginTurn(sql, idle, next.id, JSON.parse(next.entries)[0]) : moveOn(sql, idle));
  return next?.id;
}

async function addMessages(
  sql: Sql,
  conversation: string,
  parent: string | null,
  runId: string,
  { messages, from }: TurnEnd,
): Promise<string | null> {
  let last = parent;
  for (const [at, message] of messages.entries()) {
    const id = messageId(runId, from + at);
    await sql.run(
      'INSERT INTO messages (id, conversation, parent_id, run_id, body) VALUES (?, ?, ?, ?, ?)',
      id,
      conversation,
      last,
      runId,
      JSON.stringify(message),
    );
    last = id;
  }
  return last;
}

async function noteFiltered(sql: Sql, id: string): Promise<void> {
  for (const { body } of await sql.all<{ body: string }>('SELECT body FROM messages WHERE id = ?', id)) {
    const message = JSON.parse(body);
    markFiltered(message);
    await sql.run('UPDATE messages SET body = ? WHERE id = ?', JSON.stringify(message), id);
  }
}

async function lastWritten(sql: Sql, conversation: string): Promise<string | null> {
  const [last] = await sql.all<{ id: string }>(
    'SELECT id FROM messages WHERE conversation = ? ORDER BY run_id DESC, length(id) DESC, id DESC LIMIT 1',
    conversation,
  );
  return last?.id ?? null;
}

/** It goes on the last message that it covers, where every branch through that message finds it. */
async function storeSummary(
  sql: Sql,
  head: string,
  { replacement, keeps }: NonNullable<TurnEnd['summary']>,
): Promise<void> {
  await sql.run(
    `${branchUpTo('depth < ?')} UPDATE messages SET summary = ? WHERE id = (SELECT id FROM branch WHERE depth = ?)`,
    head,
    keeps + 1,
    JSON.stringify(replacement),
    keeps + 1,
  );
}

/** Defines `branch`: a message, which is the first parameter, and its ancestors for as long as the condition holds. */
export const branchUpTo = (condition: string): string => `
  WITH RECURSIVE branch (id, parent_id, summary, depth) AS (
    SELECT id, parent_id, summary, 1 FROM messages WHERE id = ?
    UNION ALL
    SELECT parent.id, parent.parent_id, parent.summary, depth + 1
    FROM branch JOIN messages AS parent ON parent.id = branch.parent_id WHERE ${condition}
  )`;

async function moveOn(sql: Sql, { key, head, active_run_id }: TurnTaking): Promise<void> {
  await sql.run(
    'UPDATE conversations SET head = ?, active_run_id = ?, updated_at = ? WHERE key = ?',
    head,
    active_run_id,
    clock.now(),
    key,
  );
}
