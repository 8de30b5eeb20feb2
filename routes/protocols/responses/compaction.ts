import { z } from 'zod';
import { MAX_MESSAGES } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { type Message, messageSchema } from '../../../src/protocol/messages.ts';
import { nestsTooDeep, tryParseJson } from '../../../src/support/json.ts';

// A compaction item carries the shortened history itself, so it outlasts the run that made it.
// It needs no secrecy: it holds only what its caller may see, and comes back as messages that the caller has posted.

const historySchema = listOf(messageSchema, MAX_MESSAGES);

export const packHistory = (history: Message[]): string => Buffer.from(JSON.stringify(history)).toString('base64');

export const compactedSchema = z.string().transform((packed, context): Message[] => {
  const json = Buffer.from(packed, 'base64').toString();
  const { data } = historySchema.safeParse(nestsTooDeep(json) ? undefined : tryParseJson(json));
  if (!data) context.addIssue({ code: 'custom', message: "was not made by this server's /v1/responses/compact" });
  return data ?? [];
});
