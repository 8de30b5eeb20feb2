import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { ROOT } from '../../../src/protocol/chat-request.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import { valueAt } from '../../../src/support/json.ts';
import { findRun } from '../find-run.ts';
import type { UiMessage } from './messages.ts';
import { extendedAnswer, type UiRequest } from './request.ts';

const STORED_ID = /^[0-9A-Z]{26}-\d+$/;

/** In a stored conversation, an edit or a regenerate branches off after the last answer that the client has kept. */
export async function branchPoint(core: Core, caller: Caller, body: UiRequest): Promise<string | undefined> {
  const { messages, trigger, messageId } = body;
  const rewinds = trigger === 'regenerate-message' || (messageId !== undefined && !extendedAnswer(body));
  if (!rewinds) return undefined;
  // The page may have added messages of its own, such as a greeting.
  const kept = messages.findLast((message) => message.role === 'assistant' && (runOf(message) ?? storedIdOf(message)));
  if (!kept) return rootOf(messages);
  const run = await findRun(core, caller, runOf(kept));
  if (!run) return storedIdOf(kept);
  // An unfinished run has stored no answer yet. This request cancels it, and then follows what it leaves.
  return run.status === 'running' || run.status === 'paused' ? undefined : run.message_id;
}

/** To start from nothing is right only if none of the answers can be a stored one. */
function rootOf(messages: UiMessage[]): string {
  const firstQuestion = messages.findIndex(({ role }) => role === 'user');
  if (!messages.slice(firstQuestion + 1).some(({ role }) => role === 'assistant')) return ROOT;
  throw new Refusal(
    'invalid_request',
    "messages: no answer has its metadata.run_id or a stored message's id, so the place to branch is unknown. Keep one of them, or set parent_message_id.",
  );
}

function runOf({ metadata }: UiMessage): string | undefined {
  const id = valueAt(metadata, ['run_id']);
  return typeof id === 'string' ? id : undefined;
}

/** A history that was loaded from the conversation has its ids. */
function storedIdOf({ id, metadata }: UiMessage): string | undefined {
  return [valueAt(metadata, ['message_id']), id].find(isStoredId);
}

const isStoredId = (id: unknown): id is string => typeof id === 'string' && STORED_ID.test(id);
