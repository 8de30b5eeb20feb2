import { z } from 'zod';
import {
  clientToolSchema,
  MAX_MESSAGES,
  MAX_TOOLS,
  runSettingsSchema,
  THINKING_LEVELS,
  toolChoiceSchema,
} from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { attachmentSchema, messageSchema } from '../../../src/protocol/messages.ts';
import type { AgentListing } from '../../../src/protocol/resources.ts';
import { isObject, type JsonObject } from '../../../src/support/json.ts';
import type { ProtocolRequest } from '../continuation.ts';
import { attachment, chatRequestOf } from '../fields.ts';

const responseFormat = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'json_object']) }),
  z.object({
    type: z.literal('json_schema'),
    json_schema: z.object({ schema: z.record(z.string(), z.unknown()).optional() }),
  }),
]);

const settings = runSettingsSchema.shape;

/** Any other parameter is ignored. */
export const completionRequestSchema = z.object({
  model: z.string().min(1),
  messages: listOf(z.preprocess(withOwnAttachments, messageSchema), MAX_MESSAGES),
  stream: z.boolean().optional(),
  stream_options: z.object({ include_usage: z.boolean().nullish() }).optional(),
  tools: listOf(clientToolSchema, MAX_TOOLS).optional(),
  tool_choice: toolChoiceSchema.optional(),
  temperature: z.number().optional(),
  // Clients send these unasked, so a value that `/chat` would refuse is passed over.
  top_p: settings.top_p.catch(undefined),
  stop: settings.stop.catch(undefined),
  seed: settings.seed.catch(undefined),
  frequency_penalty: settings.frequency_penalty.catch(undefined),
  presence_penalty: settings.presence_penalty.catch(undefined),
  parallel_tool_calls: settings.parallel_tool_calls.catch(undefined),
  max_tokens: z.int().positive().optional(),
  max_completion_tokens: z.int().positive().optional(),
  reasoning_effort: z.enum(['none', ...THINKING_LEVELS]).optional(),
  response_format: responseFormat.optional(),
  n: z.literal(1, 'must be 1: a run gives one answer').optional(),
});

type CompletionRequest = z.output<typeof completionRequestSchema>;

export function requestOf(body: CompletionRequest, agent: AgentListing | undefined): ProtocolRequest {
  const { model, messages, tools, tool_choice, response_format, reasoning_effort } = body;
  const fields = {
    ...samplingOf(body, agent?.locked ?? []),
    ...(agent ? { agent: model } : { model, tools: [] }),
    // Clients send the default unasked, which must not trip an agent's lock.
    tool_choice: tool_choice === 'auto' ? null : (tool_choice ?? null),
    temperature: body.temperature ?? null,
    max_tokens: body.max_completion_tokens ?? body.max_tokens ?? null,
    thinking: reasoning_effort === 'none' ? false : (reasoning_effort ?? null),
    response_schema: schemaOf(response_format),
  };
  return {
    request: { ...chatRequestOf(fields, []), messages },
    addedTools: tools,
    unattended: true,
  };
}

/** Leaves out a value that changes nothing, and one that the agent has locked. */
function samplingOf(body: CompletionRequest, locked: string[]): JsonObject {
  const given = {
    top_p: body.top_p === 1 ? undefined : body.top_p,
    stop: body.stop?.length ? body.stop : undefined,
    seed: body.seed,
    frequency_penalty: body.frequency_penalty || undefined,
    presence_penalty: body.presence_penalty || undefined,
    parallel_tool_calls: body.parallel_tool_calls === false ? false : undefined,
  };
  return Object.fromEntries(
    Object.entries(given).filter(([name, value]) => value !== undefined && !locked.includes(name)),
  );
}

function schemaOf(format: CompletionRequest['response_format']): object | null {
  if (!format || format.type === 'text') return null;
  return (format.type === 'json_schema' && format.json_schema.schema) || { type: 'object' };
}

/** OpenAI also takes audio, and a file as bare base64. */
function withOwnAttachments(message: unknown): unknown {
  if (!isObject(message) || !Array.isArray(message.content)) return message;
  const content = message.content.map((part: unknown) => {
    const { input_audio: audio, file, image_url: image } = isObject(part) ? part : ({} as JsonObject);
    if (isObject(audio)) return attachment(false, `data:audio/${audio.format};base64,${audio.data}`);
    if (isObject(image) && typeof image.url === 'string' && !attachmentSchema.safeParse(part).success)
      return attachment(true, image.url);
    if (!isObject(file) || typeof file.file_data !== 'string') return part;
    const url = file.file_data.includes(':') ? file.file_data : `data:;base64,${file.file_data}`;
    return attachment(false, url, typeof file.filename === 'string' ? file.filename : undefined);
  });
  return { ...message, content };
}
