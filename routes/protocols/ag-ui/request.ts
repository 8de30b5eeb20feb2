import { z } from 'zod';
import { clientToolSchema, MAX_MESSAGES, MAX_TOOLS } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import type { Approval, ProtocolRequest } from '../continuation.ts';
import { attachment, chatIdSchema, chatRequestOf } from '../fields.ts';

const MAX_PARTS = 1000;

const object = z.record(z.string(), z.unknown());

const partSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({
    type: z.enum(['image', 'document', 'audio', 'video']),
    source: z.object({ type: z.string(), value: z.string(), mimeType: z.string().nullish() }),
    // Where CopilotKit puts a file's name.
    metadata: z.object({ filename: z.string() }).optional().catch(undefined),
  }),
  // The form that all attachments had before those four.
  z.object({
    type: z.literal('binary'),
    mimeType: z.string(),
    data: z.string().nullish(),
    url: z.string().nullish(),
    id: z.string().nullish(),
    filename: z.string().nullish(),
  }),
]);

const contentSchema = z.union([z.string(), listOf(partSchema, MAX_PARTS)]);

const messageSchema = z.discriminatedUnion('role', [
  z.object({ role: z.enum(['system', 'developer', 'user']), content: contentSchema }),
  z.object({
    role: z.literal('assistant'),
    content: z.string().nullish(),
    toolCalls: listOf(object, MAX_PARTS).nullish(),
  }),
  z.object({ role: z.literal('tool'), toolCallId: z.string(), content: contentSchema, error: z.string().nullish() }),
  z.object({ role: z.enum(['reasoning', 'activity']) }),
]);

/** What resolves an interrupt. */
export const approvalSchema = z.object({
  approved: z.boolean(),
  reason: z.string().max(10_000).optional(),
  editedArgs: object.optional(),
});

const resumeSchema = z.discriminatedUnion('status', [
  z.object({ status: z.literal('resolved'), interruptId: z.string(), payload: approvalSchema }),
  z.object({ status: z.literal('cancelled'), interruptId: z.string() }),
]);

export const runInputSchema = z.object({
  threadId: chatIdSchema,
  runId: chatIdSchema,
  messages: listOf(messageSchema, MAX_MESSAGES),
  tools: listOf(clientToolSchema.shape.function, MAX_TOOLS).optional(),
  context: listOf(z.object({ description: z.string(), value: z.string() }), MAX_PARTS).optional(),
  forwardedProps: object.optional(),
  resume: listOf(resumeSchema, MAX_TOOLS).optional(),
});

export type RunInput = z.output<typeof runInputSchema>;

export function requestOf({
  threadId,
  messages,
  tools = [],
  context = [],
  forwardedProps = {},
  resume = [],
}: RunInput): ProtocolRequest {
  return {
    request: chatRequestOf(forwardedProps, messages.flatMap(messageOf)),
    preface: prefaceOf(context),
    keepsSettings: true,
    addedTools: tools.map((tool) => ({ type: 'function', function: tool })),
    approvals: new Map(resume.map((entry) => [entry.interruptId, approvalOf(entry)])),
    failedCalls: new Set(messages.flatMap((each) => (each.role === 'tool' && each.error ? each.toolCallId : []))),
    label: `ag-ui:${threadId}`,
  };
}

function prefaceOf(context: NonNullable<RunInput['context']>): string | undefined {
  const lines = context.map(({ description, value }) => `${description}: ${value}`);
  return lines.length > 0 ? ['[Context from the application]', ...lines].join('\n') : undefined;
}

function approvalOf(entry: z.output<typeof resumeSchema>): Approval {
  if (entry.status === 'cancelled') return { approve: false };
  const { approved, reason, editedArgs } = entry.payload;
  return approved ? { approve: true, arguments: editedArgs } : { approve: false, reason };
}

function messageOf(message: z.output<typeof messageSchema>): object | [] {
  if (message.role === 'assistant') return { ...message, tool_calls: message.toolCalls };
  if (message.role === 'tool')
    return { role: 'tool', tool_call_id: message.toolCallId, content: message.error || contentOf(message.content) };
  return 'content' in message ? { role: message.role, content: contentOf(message.content) } : [];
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
    return attachment(part.type === 'image', url, part.metadata?.filename);
  });
}

const dataUrl = (type: string, data: string) => (data.startsWith('data:') ? data : `data:${type};base64,${data}`);
