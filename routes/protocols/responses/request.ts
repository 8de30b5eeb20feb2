import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { chatRequestSchema, MAX_TOOLS } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import type { ProtocolRequest } from '../../../src/service/leg-request.ts';
import { anyOf } from '../../../src/support/text.ts';
import type { RouteContext } from '../../context.ts';
import {
  agentNamed,
  effortSchema,
  nameIgnored,
  type OpenAiSettings,
  preferenceFields,
  runRequestOf,
  schemaOf,
  unsupported,
} from '../openai/settings.ts';
import { allowedAmong } from '../openai/tools.ts';
import { historyOf, inputSchema, itemsOf, toolsIn } from './input.ts';
import { withReferenced } from './references.ts';
import { type Echo, FIELD_NAMES } from './response.ts';
import { previousResponse } from './stored.ts';
import { callablesOf, clientToolOf, flatName, type Tool, toolsSchema } from './tools.ts';
import { unsupportedType } from './unsupported-type.ts';

const WEB_SEARCH = 'web_search';

const namedTool = z.object({ type: z.enum(['function', 'custom']), name: z.string(), namespace: z.string().nullish() });

const toolChoice = z.union([
  z.enum(['auto', 'none', 'required']),
  z.discriminatedUnion(
    'type',
    [
      namedTool,
      z.object({
        type: z.literal('allowed_tools'),
        mode: z.enum(['auto', 'none', 'required']).default('auto'),
        tools: listOf(z.discriminatedUnion('type', [namedTool], unsupportedType), MAX_TOOLS),
      }),
    ],
    unsupportedType,
  ),
]);

const textFormat = z.discriminatedUnion(
  'type',
  [
    z.object({ type: z.enum(['text', 'json_object']) }),
    z.object({
      type: z.literal('json_schema'),
      name: z.string().default('response'),
      description: z.string().nullable().default(null),
      schema: z.record(z.string(), z.unknown()),
      strict: z.boolean().nullish().transform(Boolean),
    }),
  ],
  unsupportedType,
);

const included = z.string().refine((name) => !name.endsWith('logprobs'), 'logprobs are not supported');

export const compactRequestSchema = z.object({
  model: z.string().min(1),
  input: inputSchema.optional(),
  instructions: z.string().optional(),
  previous_response_id: z.string().optional(),
});

/** Any other field changes nothing in the answer, or is not OpenAI's, and is ignored. */
export const responseRequestSchema = compactRequestSchema.extend({
  stream: z.boolean().optional(),
  background: z.boolean().optional(),
  store: z.boolean().optional(),
  tools: toolsSchema.optional(),
  tool_choice: toolChoice.optional(),
  text: z.object({ format: textFormat.nullish(), verbosity: z.unknown().optional() }).optional(),
  reasoning: z.object({ effort: effortSchema.nullish(), summary: z.string().nullish() }).optional(),
  temperature: chatRequestSchema.shape.temperature,
  ...preferenceFields,
  max_output_tokens: z.int().positive().optional(),
  truncation: z
    .enum(['auto', 'disabled'])
    .optional()
    .describe('With `auto`, a history that is too long is summarised.'),
  context_management: listOf(
    z.object({ type: z.literal('compaction'), compact_threshold: z.int().positive().nullish() }),
    1,
  ).optional(),
  include: listOf(included, 50).optional(),
  metadata: chatRequestSchema.shape.metadata,
  safety_identifier: z.string().optional(),
  prompt_cache_key: z.string().optional(),
  conversation: unsupported('Use previous_response_id.'),
  prompt: unsupported('Name an agent in model, or use instructions.'),
  max_tool_calls: unsupported("Set the agent's max_iterations."),
  top_logprobs: unsupported('Leave it out.', (value) => value === 0),
  moderation: unsupported("Use the server's hooks."),
});

export type ResponseRequest = z.output<typeof responseRequestSchema>;

export async function requestOf(
  context: RouteContext,
  reply: FastifyReply,
  body: ResponseRequest,
): Promise<{ asked: ProtocolRequest; echo: Echo }> {
  const { core } = context;
  const { caller } = reply.request;
  if (body.background && body.store === false) throw invalid('background', 'cannot be used with store: false.');
  const previous = await previousResponse(core, caller, body.previous_response_id);
  const items = await withReferenced(core, caller, itemsOf(body.input ?? []));
  const messages = historyOf(items);
  if (messages.length === 0 && !previous) throw invalid('input', 'needs at least one message.');

  const truncation = truncationOf(context, reply, body);
  const echo = echoOf({ ...body, truncation }, [...(previous?.echo.inputTools ?? []), ...toolsIn(items)]);
  const { tools, tool_choice } = toolsOf(echo, body.tool_choice);
  const settings: OpenAiSettings = {
    ...body,
    tools,
    tool_choice,
    max_tokens: body.max_output_tokens,
    effort: body.reasoning?.effort,
    verbosity: body.text?.verbosity,
    response_schema: schemaOf(body.text?.format),
    system: body.instructions || undefined,
  };
  const { request, ...rest } = runRequestOf(context, reply, settings, FIELD_NAMES);
  const threshold = body.context_management?.[0]?.compact_threshold;
  const searches = searchesTheWeb(context, reply, echo.tools, request.agent);
  return {
    asked: {
      ...rest,
      request: {
        ...request,
        messages,
        ...(threshold && { compact_at_tokens: threshold }),
        ...(searches && !request.agent && { tools: [WEB_SEARCH] }),
      },
      keepsWhole: truncation === 'disabled' || undefined,
      after: previous?.name,
      echo: echo.store ? echo : undefined,
    },
    echo,
  };
}

const invalid = (field: string, why: string) => new Refusal('invalid_request', `${field}: ${why}`, { field });

/** `disabled` is OpenAI's default, so it gives way to a request for summaries, and to an agent's lock. */
function truncationOf(context: RouteContext, reply: FastifyReply, body: ResponseRequest): Echo['truncation'] {
  if (body.truncation !== 'disabled' || body.context_management?.length) return 'auto';
  if (!agentNamed(context, reply, body.model)?.locked?.includes('compact_at_tokens')) return 'disabled';
  nameIgnored(reply, ['truncation']);
  return 'auto';
}

function echoOf(body: ResponseRequest, inputTools: Tool[]): Echo {
  const { reasoning } = body;
  const numberOr = (value: unknown, usual: number) => (typeof value === 'number' ? value : usual);
  return {
    model: body.model,
    previous_response_id: body.previous_response_id ?? null,
    instructions: body.instructions ?? null,
    tools: body.tools ?? [],
    inputTools,
    tool_choice: body.tool_choice ?? 'auto',
    parallel_tool_calls: body.parallel_tool_calls !== false,
    text: { format: body.text?.format ?? { type: 'text' } },
    reasoning: reasoning ? { effort: reasoning.effort ?? null, summary: reasoning.summary ?? null } : null,
    temperature: body.temperature ?? 1,
    top_p: numberOr(body.top_p, 1),
    presence_penalty: numberOr(body.presence_penalty, 0),
    frequency_penalty: numberOr(body.frequency_penalty, 0),
    max_output_tokens: body.max_output_tokens ?? null,
    truncation: body.truncation ?? 'auto',
    store: body.store ?? true,
    background: body.background ?? false,
    metadata: body.metadata ?? {},
    safety_identifier: body.safety_identifier ?? null,
    prompt_cache_key: body.prompt_cache_key ?? null,
  };
}

function toolsOf(echo: Echo, choice: ResponseRequest['tool_choice']): Pick<OpenAiSettings, 'tools' | 'tool_choice'> {
  const declared = callablesOf(echo.tools);
  // The input may bring a tool again and again. Its newest form counts.
  const brought = new Map(callablesOf(echo.inputTools).map((tool) => [flatName(tool), tool]));
  for (const tool of declared) brought.delete(flatName(tool));
  const tools = [...declared, ...brought.values()].map(clientToolOf);
  if (typeof choice !== 'object') return { tools, tool_choice: choice };
  if (choice.type !== 'allowed_tools') return { tools, tool_choice: { name: flatName(choice) } };
  return { tools: allowedAmong(tools, choice.tools.map(flatName)), tool_choice: choice.mode };
}

/** OpenAI's search is the server's tool of that name. Codex asks for it unbidden, and is known by `external_web_access`. */
function searchesTheWeb(context: RouteContext, reply: FastifyReply, tools: Tool[], agentName?: string): boolean {
  const search = tools.find(({ type }) => type === 'web_search' || type === 'web_search_preview');
  if (!search) return false;
  const mayGoOut = 'external_web_access' in search ? search.external_web_access : undefined;
  if (mayGoOut === false) return false;
  const agent = agentNamed(context, reply, agentName);
  const isOffered = context.core.catalog.hasTool(reply.request.caller, WEB_SEARCH);
  const isAvailable = isOffered && anyOf(agent?.tools ?? ['*'])(WEB_SEARCH);
  if (isAvailable || mayGoOut) return isAvailable;
  throw invalid(
    `tools[${tools.indexOf(search)}]`,
    `"${search.type}" needs the server's tool ${WEB_SEARCH}, which you lack here.`,
  );
}
