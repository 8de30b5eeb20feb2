import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import {
  type ClientTool,
  chatRequestSchema,
  clientToolSchema,
  MAX_MESSAGES,
  MAX_TOOLS,
  runSettingsSchema,
  toolChoiceSchema,
} from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import type { ProtocolRequest } from '../../../src/service/leg-request.ts';
import { isObject } from '../../../src/support/json.ts';
import type { RouteContext } from '../../context.ts';
import type { FieldNames } from './errors.ts';
import { completionMessageSchema } from './messages.ts';
import {
  effortSchema,
  type OpenAiSettings,
  preferenceFields,
  runRequestOf,
  schemaOf,
  unsupported,
} from './settings.ts';
import { allowedAmong, functionFor } from './tools.ts';

const named = clientToolSchema.shape.function.pick({ name: true });

const customTool = z.object({
  type: z.literal('custom'),
  custom: named.extend({
    description: z.string().nullish(),
    format: z.object({ grammar: z.object({ syntax: z.string(), definition: z.string() }).nullish() }).nullish(),
  }),
});

const namedFunction = z.object({ type: z.literal('function'), function: named }).transform((tool) => tool.function);
const namedCustom = z.object({ type: z.literal('custom'), custom: named }).transform((tool) => tool.custom);

const allowedTools = z.object({
  type: z.literal('allowed_tools'),
  allowed_tools: z.object({
    mode: z.enum(['auto', 'required']),
    tools: listOf(z.union([namedFunction, namedCustom]), MAX_TOOLS),
  }),
});

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json_object']) }),
  z.object({
    type: z.literal('json_schema'),
    json_schema: z.object({ description: z.string().nullish(), schema: z.record(z.string(), z.unknown()).nullish() }),
  }),
]);

const isEmpty = (value: unknown) => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
const isOff = (value: unknown) => !value;

/** Any other field changes nothing in the answer, or is not OpenAI's, and is ignored. */
export const completionRequestSchema = z.object({
  model: z.string().min(1),
  messages: listOf(completionMessageSchema, MAX_MESSAGES).refine(({ length }) => length > 0, 'must not be empty'),
  stream: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  tools: listOf(z.discriminatedUnion('type', [clientToolSchema, customTool]), MAX_TOOLS).optional(),
  tool_choice: z.union([...toolChoiceSchema.options, namedCustom, allowedTools]).optional(),
  temperature: z.number().optional(),
  ...preferenceFields,
  seed: z.unknown().optional(),
  verbosity: z.unknown().optional(),
  stop: z.preprocess(withoutBlanks, runSettingsSchema.shape.stop).optional(),
  max_tokens: z.int().positive().optional(),
  max_completion_tokens: z.int().positive().optional(),
  reasoning_effort: effortSchema.optional(),
  response_format: responseFormat.optional(),
  // It changes no answer, and front ends put all sorts in it.
  metadata: chatRequestSchema.shape.metadata.catch(undefined),
  n: z.literal(1, 'must be 1: a run gives one answer').optional(),
  functions: unsupported('Use tools.', isEmpty),
  function_call: unsupported('Use tool_choice.', (value) => value === 'auto' || value === 'none'),
  logprobs: unsupported('Leave it out.', isOff),
  top_logprobs: unsupported('Leave it out.', isOff),
  logit_bias: unsupported('Leave it out.', isEmpty),
  modalities: unsupported('Answers are text.', (value) => [value].flat().every((each) => each === 'text')),
  audio: unsupported('Answers are text.'),
  web_search_options: unsupported('Use an agent that has a search tool.'),
  moderation: unsupported("Use the server's hooks."),
});

export type CompletionRequest = z.output<typeof completionRequestSchema>;

export const fieldNamesIn = (body: unknown): FieldNames => ({
  max_tokens: isObject(body) && body.max_completion_tokens ? 'max_completion_tokens' : 'max_tokens',
  thinking: 'reasoning_effort',
  response_schema: 'response_format',
});

export function requestOf(context: RouteContext, reply: FastifyReply, body: CompletionRequest): ProtocolRequest {
  const format = body.response_format;
  const asked = runRequestOf(context, reply, {
    ...body,
    ...toolsOf(body),
    max_tokens: body.max_completion_tokens ?? body.max_tokens,
    effort: body.reasoning_effort,
    response_schema: schemaOf(format?.type === 'json_schema' ? { type: format.type, ...format.json_schema } : format),
  });
  return { ...asked, request: { ...asked.request, messages: body.messages } };
}

function toolsOf({ tools: declared = [], tool_choice }: CompletionRequest): {
  tools: ClientTool[];
  tool_choice: OpenAiSettings['tool_choice'];
} {
  const tools = declared.map((tool) =>
    tool.type === 'custom' ? functionFor({ ...tool.custom, grammar: tool.custom.format?.grammar }) : tool,
  );
  if (typeof tool_choice !== 'object' || 'name' in tool_choice) return { tools, tool_choice };
  const { mode, tools: allowed } = tool_choice.allowed_tools;
  const names = allowed.map(({ name }) => name);
  return { tools: allowedAmong(tools, names), tool_choice: mode };
}

/** A form with an empty box sends an empty text. */
function withoutBlanks(stop: unknown): unknown {
  const texts = [stop].flat().filter((text) => text !== '' && text !== undefined);
  return texts.length > 0 ? texts : undefined;
}
