import { z } from 'zod';
import { MAX_TIMER_MS } from '../support/deadline.ts';
import { listOf } from './list-of.ts';
import { messageSchema } from './messages.ts';

export const MAX_MESSAGES = 10_000;
export const MAX_TOOLS = 512;
const MAX_METADATA_CHARS = 16_384;

const name = z.string().min(1).max(256);

export const toolChoiceSchema = z.union([
  z.enum(['auto', 'none', 'required']),
  z.strictObject({ name }),
  // OpenAI's spelling.
  z.object({ type: z.literal('function'), function: z.object({ name }) }).transform((choice) => choice.function),
]);

const object = z.record(z.string(), z.unknown());

export const clientToolSchema = z.object({
  type: z.literal('function'),
  function: z.object({ name, description: z.string().nullish(), parameters: object.nullish() }),
});

const ifBusySchema = z.enum(['reject', 'queue', 'interrupt', 'steer']);

export const streamModeSchema = z.enum(['delta', 'snapshot']);

/** The fields that say how a run behaves. */
export const runSettingsSchema = z
  .strictObject({
    model: name,
    tools: listOf(z.union([name, clientToolSchema]), MAX_TOOLS),
    tool_choice: toolChoiceSchema,
    system: z.string(),
    temperature: z.number().min(0).max(2),
    max_tokens: z.int().positive(),
    thinking: z.union([z.boolean(), z.enum(['low', 'medium', 'high'])]),
    max_iterations: z.int().min(1).max(1000),
    on_max_iterations: z.enum(['error', 'answer']),
    context: object,
    references: z.boolean(),
    step_mode: z.boolean(),
    agent: name,
    response_schema: object,
    fallback_models: listOf(name, 8),
    max_total_tokens: z.int().positive(),
    compact_at_tokens: z.int().positive(),
    timeout_ms: z.int().positive().max(MAX_TIMER_MS),
  })
  .partial();

/** The fields that say how a run is sent to this caller. */
export const deliverySchema = z
  .strictObject({
    stream: z.boolean(),
    stream_mode: streamModeSchema,
    on_disconnect: z.enum(['continue', 'cancel']),
  })
  .partial();

export const userText = z.string().regex(/\S/, 'must not be blank');

export const chatRequestSchema = z.strictObject({
  messages: listOf(messageSchema, MAX_MESSAGES).optional(),
  message: userText.optional(),
  conversation_id: z
    .string()
    .min(1)
    .max(200)
    .refine((id) => id.isWellFormed() && !/^\.\.?$/.test(id), 'must be usable in a URL')
    .optional(),
  parent_message_id: z
    .string()
    .regex(/^[\w-]{1,64}$/, 'must be the id of a message, or "root"')
    .optional(),
  if_busy: ifBusySchema.optional(),
  metadata: object
    .refine(
      (value) => JSON.stringify(value).length <= MAX_METADATA_CHARS,
      `may have ${MAX_METADATA_CHARS} characters as JSON`,
    )
    .optional(),
  ...runSettingsSchema.shape,
  ...deliverySchema.shape,
});

export type ChatRequest = z.output<typeof chatRequestSchema>;
export type RunSettings = z.output<typeof runSettingsSchema>;
export type ClientTool = z.output<typeof clientToolSchema>;
export type Delivery = z.output<typeof deliverySchema>;
export type StreamMode = z.output<typeof streamModeSchema>;
export type IfBusy = z.output<typeof ifBusySchema>;
export type ChatRequestInput = z.input<typeof chatRequestSchema>;
