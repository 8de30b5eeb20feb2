import { z } from 'zod';
import { listOf } from '../../../src/protocol/list-of.ts';
import { valueAt } from '../../../src/support/json.ts';
import { attachment, dataUrl } from '../fields.ts';

const MAX_PARTS = 1000;

// Messages keep the fields that are not read here, because a snapshot gives them back to the client.

const partSchema = z.discriminatedUnion('type', [
  z.looseObject({ type: z.literal('text'), text: z.string() }),
  z.looseObject({
    type: z.enum(['image', 'document', 'audio', 'video']),
    source: z.looseObject({ type: z.string(), value: z.string(), mimeType: z.string().nullish() }),
  }),
  // The form that all attachments had before those four.
  z.looseObject({
    type: z.literal('binary'),
    mimeType: z.string(),
    data: z.string().nullish(),
    url: z.string().nullish(),
    id: z.string().nullish(),
    filename: z.string().nullish(),
  }),
]);

const contentSchema = z.union([z.string(), listOf(partSchema, MAX_PARTS)]);

const toolCallSchema = z.looseObject({
  id: z.string(),
  function: z.looseObject({ name: z.string(), arguments: z.string().nullish() }),
});

export const messageSchema = z.discriminatedUnion('role', [
  z.looseObject({ role: z.enum(['system', 'developer', 'user']), content: contentSchema }),
  z.looseObject({
    role: z.literal('assistant'),
    content: z.string().nullish(),
    toolCalls: listOf(toolCallSchema, MAX_PARTS).nullish(),
  }),
  z.looseObject({
    role: z.literal('tool'),
    toolCallId: z.string(),
    content: contentSchema,
    error: z.string().nullish(),
  }),
  z.looseObject({ role: z.enum(['reasoning', 'activity']) }),
]);

export type AgUiMessage = z.output<typeof messageSchema>;

/** How the ids of an iteration's assistant message and of its reasoning begin. */
export const answerId = (runId: string, iteration: number): string => `${runId}-answer-${iteration}`;

export function parseAnswerId(message?: AgUiMessage): { runId: string; iteration: number } | undefined {
  const id = typeof message?.id === 'string' ? message.id : '';
  const [, runId, iteration] = /^([0-9A-Z]{26})-answer-(\d+)/.exec(id) ?? [];
  return runId ? { runId, iteration: Number(iteration) } : undefined;
}

export function messagesOf(message: AgUiMessage): object[] {
  switch (message.role) {
    case 'assistant':
      return [{ role: 'assistant', content: message.content, tool_calls: message.toolCalls }];
    case 'tool':
      return [{ role: 'tool', tool_call_id: message.toolCallId, content: message.error || contentOf(message.content) }];
    case 'reasoning':
    case 'activity':
      return [];
    default:
      return [{ role: message.role, content: contentOf(message.content) }];
  }
}

function contentOf(content: z.output<typeof contentSchema>): string | object[] {
  if (typeof content === 'string') return content;
  return content.map((part) => {
    if (part.type === 'text') return part;
    if (part.type === 'binary') {
      const { mimeType, data, url, id, filename } = part;
      return attachment(mimeType.startsWith('image/'), data ? dataUrl(mimeType, data) : url || id || '', filename);
    }
    const { type, value, mimeType } = part.source;
    const url = type === 'data' ? dataUrl(mimeType ?? '', value) : value;
    // Where CopilotKit puts a file's name.
    const filename = valueAt(part, ['metadata', 'filename']);
    return attachment(part.type === 'image', url, typeof filename === 'string' ? filename : undefined);
  });
}
