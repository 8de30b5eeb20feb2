import { type Conversation, type RunRecord, StepstreamError } from '../../client/index.ts';
import { mayMixKinds, type Outline, turnsOf } from './branch.ts';
import { client } from './server.ts';
import type { Queued } from './thread.ts';
import type { Turn } from './turn.ts';

/** Which branch to read: the one through a message, the one that a run is on, or else the one last written to. */
export interface BranchTarget {
  messageId?: string;
  runId?: string;
}

export async function readBranch(
  id: string,
  { messageId, runId }: BranchTarget,
): Promise<{ conversation: Conversation; turns: Turn[]; queued: Queued[] }> {
  // First, so that whatever changes while the rest is read is later seen as a change.
  const conversation = await client.conversations.get(id);
  const queued = conversation.active_run_id ? await readQueue(id) : [];
  const named = runId && runId !== conversation.active_run_id ? await readRun(runId) : undefined;
  const leaf = messageId ?? endOf(named);
  const runs = await allPages((cursor) => client.conversations.runs(id, { leaf, cursor, limit: 100 }));
  const end = endOf(runs[0]);
  const outline = await readOutline(id, end);
  const isEmpty = named && end && named.input.length + named.messages.length === 0;
  const turns = turnsOf(runs.reverse(), outline, isEmpty ? named : undefined);
  return { conversation, turns, queued: queued.filter((each) => !turns.some(({ runId }) => runId === each.runId)) };
}

export async function readOutline(id: string, leaf: string | undefined): Promise<Outline> {
  const messages = await allPages((cursor) =>
    client.conversations.messages(id, { leaf, cursor, limit: 1000, files: 'ids' }),
  );
  const runs = mayMixKinds(messages)
    ? await allPages((cursor) => client.runs.list({ conversation_id: id, cursor, limit: 100 }))
    : [];
  return { messages, questions: new Set(runs.map(({ user_message_id }) => user_message_id)) };
}

async function readQueue(id: string): Promise<Queued[]> {
  const { data } = await client.runs.list({ conversation_id: id, status: 'queued', limit: 100 });
  const runs = await Promise.all(data.reverse().map((run) => readRun(run.id)));
  return runs.flatMap((run) => (run ? { runId: run.id, input: run.input } : []));
}

/** A run's messages are stored when it ends. */
const endOf = (run: RunRecord | undefined) => (run?.ended_at ? run.message_id : undefined);

const readRun = (id: string) =>
  client.runs.get(id).catch((error) => (isGone(error) ? undefined : Promise.reject(error)));

export const isGone = (error: unknown): boolean => error instanceof StepstreamError && error.status === 404;

export async function allPages<Item>(
  fetchPage: (cursor: string | null) => Promise<{ data: Item[]; next_cursor: string | null }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page = await fetchPage(cursor);
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}
