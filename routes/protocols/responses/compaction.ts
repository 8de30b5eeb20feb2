import { z } from 'zod';
import type { Core } from '../../../src/core.ts';
import type { Caller } from '../../../src/policy/caller.ts';
import { MAX_MESSAGES } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { type Message, messageSchema } from '../../../src/protocol/messages.ts';
import { nestsTooDeep, tryParseJson } from '../../../src/support/json.ts';
import { itemIdOf, responseIdOf } from './ids.ts';
import { inSeconds, usageOf } from './response.ts';

// A compaction item carries the shortened history itself, so it outlasts the run that made it.
// It needs no secrecy: it holds only what its caller may see, and comes back as messages that the caller has posted.

const historySchema = listOf(messageSchema, MAX_MESSAGES);

const packHistory = (history: Message[]): string => Buffer.from(JSON.stringify(history)).toString('base64');

export const compactedSchema = z.string().transform((packed, context): Message[] => {
  const json = Buffer.from(packed, 'base64').toString();
  const { data } = historySchema.safeParse(nestsTooDeep(json) ? undefined : tryParseJson(json));
  if (!data) context.addIssue({ code: 'custom', message: "was not made by this server's /v1/responses/compact" });
  return data ?? [];
});

/** A history with nothing to summarise comes back whole. Its files are named by their ids. */
export async function compactedResponseOf({ runs, files }: Core, caller: Caller, runId: string) {
  const { input, history = input, usage, created_at } = await runs.read(caller, runId);
  const { value } = await files.withSlots(history, 'ids');
  return {
    id: responseIdOf({ runId, leg: 0 }),
    object: 'response.compaction',
    created_at: inSeconds(Date.parse(created_at)),
    output: [{ type: 'compaction', id: itemIdOf('cmp', runId, 0), encrypted_content: packHistory(value) }],
    usage: usageOf(usage),
  };
}
