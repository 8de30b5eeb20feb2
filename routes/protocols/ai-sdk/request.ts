import { z } from 'zod';
import { MAX_MESSAGES } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import type { Approval, ProtocolRequest } from '../continuation.ts';
import { attachment, chatIdSchema, chatRequestOf } from '../fields.ts';

const MAX_PARTS = 10_000;

/** The fields of every kind of part that a model reads. The kinds are open-ended: `tool-NAME`, `data-NAME`. */
const partSchema = z.object({
  type: z.string(),
  text: z.string().nullish(),
  url: z.string().nullish(),
  mediaType: z.string().nullish(),
  filename: z.string().nullish(),
  toolCallId: z.string().nullish(),
  toolName: z.string().nullish(),
  state: z.string().nullish(),
  input: z.unknown().optional(),
  output: z.unknown().optional(),
  errorText: z.string().nullish(),
  approval: z.object({ approved: z.boolean().nullish(), reason: z.string().max(10_000).nullish() }).nullish(),
});

const uiMessageSchema = z.object({
  role: z.enum(['system', 'user', 'assistant']),
  parts: listOf(partSchema, MAX_PARTS),
  metadata: z.unknown().optional(),
});

/** Its other fields may be those of `/chat`. */
export const uiRequestSchema = z.looseObject({
  id: chatIdSchema,
  messages: listOf(uiMessageSchema, MAX_MESSAGES),
  trigger: z.enum(['submit-message', 'regenerate-message']).optional(),
  messageId: z.string().optional(),
});

export type UiRequest = z.output<typeof uiRequestSchema>;
type UiMessage = z.output<typeof uiMessageSchema>;
type UiPart = z.output<typeof partSchema>;
type ToolPart = UiPart & { toolCallId: string };

export const labelOf = (chatId: string): string => `ai-sdk:${chatId}`;

/** Whether the client will add what it is sent to its last message. */
export const extendsAnswer = ({ messages, trigger }: UiRequest): boolean =>
  messages.at(-1)?.role === 'assistant' && trigger !== 'regenerate-message';

export function requestOf(body: UiRequest): ProtocolRequest {
  const request = chatRequestOf(body, body.messages.flatMap(messagesOf));
  const calls = body.messages.at(-1)?.parts.filter(isToolPart) ?? [];
  return {
    request,
    approvals: new Map(calls.flatMap(approvalOf)),
    failedCalls: new Set(calls.filter(({ state }) => state === 'output-error').map(({ toolCallId }) => toolCallId)),
    label: labelOf(body.id),
    // A `body` that is given to `sendMessage` does not go with the requests that follow by themselves.
    keepsSettings: true,
    startsAnew: !extendsAnswer(body),
  };
}

const isToolPart = (part: UiPart): part is ToolPart =>
  typeof part.toolCallId === 'string' && (part.type === 'dynamic-tool' || part.type.startsWith('tool-'));

function approvalOf({ toolCallId, state, approval }: ToolPart): [string, Approval][] {
  if (state !== 'approval-responded') return [];
  return [[toolCallId, { approve: approval?.approved === true, reason: approval?.reason }]];
}

function messagesOf({ role, parts }: UiMessage): object[] {
  if (role !== 'assistant') return [{ role, content: parts.flatMap(contentOf) }];
  // One of the client's messages holds a whole run.
  const iterations: UiPart[][] = [[]];
  for (const part of parts) {
    if (part.type === 'step-start') iterations.push([]);
    else iterations.at(-1)?.push(part);
  }
  return iterations.flatMap(iterationOf);
}

function contentOf({ type, text, url, mediaType, filename }: UiPart): object | [] {
  if (type === 'file') return attachment(mediaType?.startsWith('image') ?? false, url ?? '', filename);
  return type === 'text' ? { type, text } : [];
}

function iterationOf(parts: UiPart[]): object[] {
  const content = parts.map(({ type, text }) => (type === 'text' ? text : '')).join('');
  const calls = parts.filter(isToolPart);
  if (calls.length === 0) return content ? [{ role: 'assistant', content }] : [];
  const tool_calls = calls.map(({ type, toolCallId, toolName, input }) => ({
    id: toolCallId,
    function: { name: toolName ?? type.slice('tool-'.length), arguments: JSON.stringify(input ?? {}) },
  }));
  const results = calls.flatMap((call) => {
    const result = resultOf(call);
    return result === undefined ? [] : { role: 'tool', tool_call_id: call.toolCallId, content: result };
  });
  return [{ role: 'assistant', content, tool_calls }, ...results];
}

function resultOf({ state, output = null, errorText, approval }: ToolPart): string | undefined {
  if (state === 'output-available') return typeof output === 'string' ? output : JSON.stringify(output);
  if (state === 'output-error') return errorText ?? 'The tool failed.';
  return state === 'output-denied' ? `The call was denied. ${approval?.reason ?? ''}`.trim() : undefined;
}
