import { z } from 'zod';
import { MAX_TIMER_MS } from '../support/timers.ts';
import { listOf } from './list-of.ts';
import { messageSchema } from './messages.ts';
import { Refusal } from './refusal.ts';

export const MAX_MESSAGES = 10_000;
export const MAX_TOOLS = 512;
const MAX_STOP_TEXTS = 16;
const MAX_METADATA_CHARS = 16_384;

/** The `parent_message_id` of a branch that starts from nothing. */
export const ROOT = 'root';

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
  function: z.object({
    name,
    description: z.string().nullish(),
    parameters: object.nullish(),
    strict: z.boolean().nullish(),
  }),
});

const ifBusySchema = z.enum(['reject', 'queue', 'interrupt', 'steer']);

/** From least to most. */
export const THINKING_LEVELS = ['minimal', 'low', 'medium', 'high', 'xhigh', 'max'] as const;

const stopText = z.string().min(1).max(1000);
const penalty = z.number().min(-2).max(2);

export const streamModeSchema = z.enum(['delta', 'snapshot']);

/** The fields that say how a run behaves. */
export const runSettingsSchema = z
  .strictObject({
    model: name.describe('`provider/model`.'),
    tools: listOf(z.union([name, clientToolSchema]), MAX_TOOLS).describe(
      "Names, patterns with `*`, or client tools in OpenAI's function form. The default is all of the server's.",
    ),
    tool_choice: toolChoiceSchema.describe('`required` and a name hold for the first model call only.'),
    system: z.string().describe('The system prompt.'),
    temperature: z.number().min(0).max(2),
    top_p: z.number().min(0).max(1),
    stop: z
      .union([stopText, listOf(stopText, MAX_STOP_TEXTS)])
      .describe('The answer ends before the first of these texts.'),
    seed: z.int(),
    frequency_penalty: penalty,
    presence_penalty: penalty,
    parallel_tool_calls: z.boolean().describe('`false` asks the model for one call at a time.'),
    verbosity: z.enum(['low', 'medium', 'high']).describe('How much the model says, where it has such a setting.'),
    max_tokens: z.int().positive().describe('The most tokens in one answer of the model.'),
    thinking: z
      .union([z.boolean(), z.enum(THINKING_LEVELS)])
      .describe('Whether, or how hard, the model reasons. A level that it lacks becomes its nearest.'),
    max_iterations: z.int().min(1).max(1000).describe('The most model calls in this run. The default is 10.'),
    on_max_iterations: z.enum(['error', 'answer']).describe('`answer` makes the last call with tools off.'),
    context: object.describe('Variables for tools and references.'),
    references: z.boolean().describe('Lets the model pass an earlier result or a variable to a tool by name.'),
    step_mode: z.boolean().describe('Pauses after every iteration that ran tools.'),
    agent: name.describe("A preset from the server's config."),
    response_schema: object.describe('A JSON Schema for the answer, which comes parsed as `output`.'),
    fallback_models: listOf(name, 8).describe('Models to try in turn if the first fails.'),
    max_total_tokens: z.int().positive().describe("The run's token budget."),
    compact_at_tokens: z.int().positive().describe('The size at which the history is summarised.'),
    timeout_ms: z.int().positive().max(MAX_TIMER_MS).describe('How long the run may take.'),
  })
  .partial();

/** The fields that say how a run is sent to this caller. */
export const deliverySchema = z
  .strictObject({
    stream: z.boolean().describe('`false` gives one JSON body in place of events.'),
    stream_mode: streamModeSchema.describe('`snapshot` sends whole steps in place of deltas.'),
    on_disconnect: z.enum(['continue', 'cancel']).describe('`cancel` stops the run when this connection closes.'),
    background: z.boolean().describe('`true` answers 202 with `run_id` and `status` at once, and sends no events.'),
  })
  .partial();

/** Refuses what asks for a stream, beside `background`, which has none. */
export function checkDelivery({ background, stream, stream_mode, on_disconnect }: Delivery): void {
  const clashes = { stream, stream_mode, on_disconnect: on_disconnect === 'cancel' };
  const [field] = (background && Object.entries(clashes).find(([, isAsked]) => isAsked)) || [];
  if (field)
    throw new Refusal('invalid_request', `${field} cannot go with background: true, which sends no stream.`, { field });
}

export const userText = z.string().regex(/\S/, 'must not be blank');

export const chatRequestSchema = z
  .strictObject({
    messages: listOf(messageSchema, MAX_MESSAGES).optional().describe('The history, ending in what is to be answered.'),
    message: userText.optional().describe('One user message, in place of `messages`.'),
    conversation_id: z
      .string()
      .min(1)
      .max(200)
      .refine((id) => id.isWellFormed() && !/^\.\.?$/.test(id), 'must be usable in a URL')
      .optional()
      .describe('Keeps the history on the server, under an id of your choice.'),
    parent_message_id: z
      .string()
      .regex(/^[\w-]{1,64}$/, 'must be the id of a message, or "root"')
      .optional()
      .describe('Branches from this message, or from `root`.'),
    if_busy: ifBusySchema.optional().describe('What to do if the conversation has a run under way.'),
    metadata: object
      .refine(
        (value) => JSON.stringify(value).length <= MAX_METADATA_CHARS,
        `may have ${MAX_METADATA_CHARS} characters as JSON`,
      )
      .optional()
      .describe('An object of your own, returned with the run.'),
    ...runSettingsSchema.shape,
    ...deliverySchema.shape,
  })
  .describe('Give `message` or `messages`. An unknown field is refused.');

export const settingsOf = (request: ChatRequest): RunSettings =>
  Object.fromEntries(
    Object.entries(request).filter(
      ([name, value]) => value !== undefined && Object.hasOwn(runSettingsSchema.shape, name),
    ),
  );

export type ChatRequest = z.output<typeof chatRequestSchema>;
export type RunSettings = z.output<typeof runSettingsSchema>;
export type ClientTool = z.output<typeof clientToolSchema>;
export type Delivery = z.output<typeof deliverySchema>;
export type StreamMode = z.output<typeof streamModeSchema>;
export type ThinkingLevel = (typeof THINKING_LEVELS)[number];
export type IfBusy = z.output<typeof ifBusySchema>;
export type ChatRequestInput = z.input<typeof chatRequestSchema>;
