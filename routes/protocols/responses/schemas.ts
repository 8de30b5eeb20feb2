import { z } from 'zod';

// What the routes answer, for the OpenAPI document and the compiler.

const count = z.int().nonnegative();
const object = z.record(z.string(), z.unknown());
const status = z.enum(['in_progress', 'completed', 'incomplete']);
const call = z.object({ id: z.string(), call_id: z.string(), status });
const namedCall = call.extend({ name: z.string(), namespace: z.string().optional() });

const outputText = z.object({
  type: z.literal('output_text'),
  text: z.string(),
  annotations: z.array(
    z.object({
      type: z.literal('url_citation'),
      url: z.string(),
      title: z.string(),
      start_index: count,
      end_index: count,
    }),
  ),
  logprobs: z.array(z.never()),
});

export const outputItemSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('message'),
    id: z.string(),
    status,
    role: z.literal('assistant'),
    content: z.tuple([outputText]),
  }),
  z.object({
    type: z.literal('reasoning'),
    id: z.string(),
    summary: z.tuple([z.object({ type: z.literal('summary_text'), text: z.string() })]),
    encrypted_content: z.string(),
  }),
  namedCall.extend({ type: z.literal('function_call'), arguments: z.string() }),
  namedCall.extend({ type: z.literal('custom_tool_call'), input: z.string() }),
  call.extend({ type: z.literal('tool_search_call'), execution: z.literal('client'), arguments: z.unknown() }),
]);

const usage = z.object({
  input_tokens: count,
  input_tokens_details: z.object({ cached_tokens: count, cache_write_tokens: count }),
  output_tokens: count,
  output_tokens_details: z.object({ reasoning_tokens: count }),
  total_tokens: count,
});

/** The fields of a response that repeat its request. */
export const echoSchema = z.object({
  model: z.string(),
  previous_response_id: z.string().nullable(),
  instructions: z.string().nullable(),
  tools: z.array(object),
  tool_choice: z.union([z.string(), object]),
  parallel_tool_calls: z.boolean(),
  text: z.object({ format: object }),
  reasoning: z.object({ effort: z.string().nullable(), summary: z.string().nullable() }).nullable(),
  temperature: z.number(),
  top_p: z.number(),
  presence_penalty: z.number(),
  frequency_penalty: z.number(),
  max_output_tokens: count.nullable(),
  truncation: z.enum(['auto', 'disabled']),
  store: z.boolean(),
  background: z.boolean(),
  metadata: object,
  safety_identifier: z.string().nullable(),
  prompt_cache_key: z.string().nullable(),
});

export const responseSchema = echoSchema.extend({
  id: z.string(),
  object: z.literal('response'),
  created_at: count,
  completed_at: count.nullable(),
  status: z.enum(['in_progress', 'completed', 'incomplete', 'failed', 'cancelled']),
  incomplete_details: z.object({ reason: z.string() }).nullable(),
  error: z.object({ code: z.string(), message: z.string() }).nullable(),
  output: z.array(outputItemSchema),
  usage: usage.nullable(),
  top_logprobs: z.literal(0),
  max_tool_calls: z.null(),
  service_tier: z.literal('default'),
});

export const RESPONSES_SCHEMAS = {
  OpenResponse: responseSchema,
  OpenResponseEvent: z
    .looseObject({ type: z.string(), sequence_number: count, response: responseSchema.optional() })
    .describe('The `data` of one server-sent event. Open Responses defines the fields of each `type`.'),
  CompactedResponse: z.object({
    id: z.string(),
    object: z.literal('response.compaction'),
    created_at: count,
    output: z.array(z.object({ type: z.literal('compaction'), id: z.string(), encrypted_content: z.string() })),
    usage,
  }),
  DeletedResponse: z.object({ id: z.string(), object: z.literal('response'), deleted: z.literal(true) }),
};
