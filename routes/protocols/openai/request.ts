import { z } from 'zod';
import { clientToolSchema, MAX_MESSAGES, MAX_TOOLS, toolChoiceSchema } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { messageSchema } from '../../../src/protocol/messages.ts';
import { hashOf } from '../../../src/support/json.ts';
import type { ProtocolRequest } from '../continuation.ts';
import { chatRequestOf } from '../fields.ts';

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json_object']) }),
  z.object({
    type: z.literal('json_schema'),
    json_schema: z.object({ schema: z.record(z.string(), z.unknown()).optional() }),
  }),
]);

const THINKING = {
  none: false,
  minimal: 'low',
  low: 'low',
  medium: 'medium',
  high: 'high',
  xhigh: 'high',
  max: 'high',
};

/** Any other parameter is ignored. */
export const completionRequestSchema = z.object({
  model: z.string().min(1),
  messages: listOf(messageSchema, MAX_MESSAGES),
  stream: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  tools: listOf(clientToolSchema, MAX_TOOLS).optional(),
  tool_choice: toolChoiceSchema.optional(),
  temperature: z.number().optional(),
  max_tokens: z.int().positive().optional(),
  max_completion_tokens: z.int().positive().optional(),
  reasoning_effort: z.enum(Object.keys(THINKING) as (keyof typeof THINKING)[]).optional(),
  response_format: responseFormat.optional(),
  n: z.literal(1, 'must be 1: a run gives one answer').optional(),
});

type CompletionRequest = z.output<typeof completionRequestSchema>;

export function requestOf(body: CompletionRequest, isAgent: boolean): ProtocolRequest {
  const { model, messages, tools, tool_choice, response_format, reasoning_effort } = body;
  const instructions = messages.filter(({ role }) => role === 'system' || role === 'developer');
  // Agent frameworks change these between a call and its result, and a run keeps those that it began with.
  const setup = hashOf({ model, tools, instructions, response_format });
  const fields = {
    ...(isAgent ? { agent: model } : { model, tools: [] }),
    // Clients send the default unasked, which must not trip an agent's lock.
    tool_choice: tool_choice === 'auto' ? null : (tool_choice ?? null),
    temperature: body.temperature ?? null,
    max_tokens: body.max_completion_tokens ?? body.max_tokens ?? null,
    thinking: reasoning_effort ? THINKING[reasoning_effort] : null,
    response_schema: schemaOf(response_format),
    metadata: { setup },
  };
  return {
    request: { ...chatRequestOf(fields, []), messages },
    addedTools: tools,
    unattended: true,
    continues: ({ metadata }) => metadata?.setup === setup,
  };
}

function schemaOf(format: CompletionRequest['response_format']): object | null {
  if (!format || format.type === 'text') return null;
  return (format.type === 'json_schema' && format.json_schema.schema) || { type: 'object' };
}
