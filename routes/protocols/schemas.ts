import { z } from 'zod';

// What the other protocols' routes answer, for the OpenAPI document. Each protocol's own specification has the rest.

const count = z.int().nonnegative();

const usage = z.object({
  prompt_tokens: count,
  completion_tokens: count,
  total_tokens: count,
  prompt_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }).partial().optional(),
  completion_tokens_details: z.object({ reasoning_tokens: count }).optional(),
});

const functionCall = z.object({
  id: z.string(),
  type: z.literal('function'),
  function: z.object({ name: z.string(), arguments: z.string() }),
});

const customCall = z.object({
  id: z.string(),
  type: z.literal('custom'),
  custom: z.object({ name: z.string(), input: z.string() }),
});

const annotation = z.object({
  type: z.literal('url_citation'),
  url_citation: z.object({ url: z.string(), title: z.string(), start_index: count, end_index: count }),
});

const message = z.object({
  role: z.literal('assistant'),
  content: z.string().nullable(),
  refusal: z.string().nullable(),
  reasoning_content: z.string().optional(),
  tool_calls: z.array(z.union([functionCall, customCall])).optional(),
  annotations: z.array(annotation).optional(),
});

const indexedCall = z.union([functionCall.extend({ index: count }), customCall.extend({ index: count })]);
const delta = message.extend({ tool_calls: z.array(indexedCall) }).partial();
const finishReason = z.enum(['stop', 'length', 'tool_calls', 'content_filter']);
const head = z.object({ id: z.string(), created: count, model: z.string() });

const openAiModel = z.object({ id: z.string(), object: z.literal('model'), created: count, owned_by: z.string() });

const openAiError = z.object({
  error: z.object({ message: z.string(), type: z.string(), param: z.string().nullable(), code: z.string() }),
});

export const PROTOCOL_SCHEMAS = {
  ChatCompletion: head.extend({
    object: z.literal('chat.completion'),
    choices: z.array(z.object({ index: count, message, finish_reason: finishReason, logprobs: z.null() })),
    usage,
  }),
  ChatCompletionEvent: z
    .union([
      head.extend({
        object: z.literal('chat.completion.chunk'),
        choices: z.array(z.object({ index: count, delta, finish_reason: finishReason.nullable() })),
        usage: usage.nullish(),
      }),
      openAiError,
    ])
    .describe('The `data` of one server-sent event. The last is the text `[DONE]`.'),
  OpenAiModel: openAiModel,
  OpenAiModelList: z.object({ object: z.literal('list'), data: z.array(openAiModel) }),
  OpenAiError: openAiError,
  ProtocolObject: z
    .looseObject({ type: z.string() })
    .describe('An event of the AI SDK or of AG-UI. Its protocol defines the fields of each `type`.'),
  AgUiError: z.object({ type: z.literal('RUN_ERROR'), message: z.string(), code: z.string() }),
};
