import { z } from 'zod';
import { fileSchema } from './files.ts';
import { messageSchema } from './messages.ts';

const stepBase = z.object({
  id: z.string(),
  index: z.int(),
  status: z.enum(['streaming', 'waiting', 'done', 'stopped', 'discarded']),
  iteration: z.int(),
  created_at: z.iso.datetime(),
});

const resultCode = z.enum([
  'failed',
  'timeout',
  'invalid_arguments',
  'unknown_tool',
  'denied',
  'cancelled',
  'not_run',
  'outcome_unknown',
]);

const progress = z.object({
  message: z.string().optional(),
  progress: z.number().optional(),
  total: z.number().optional(),
});

const source = z
  .object({
    title: z.string().optional(),
    url: z.string().optional(),
    file_id: z.string().optional(),
    start: z.int().optional(),
    end: z.int().optional(),
  })
  .describe("A page or a file that an answer rests on. On a text step, `start` and `end` index the step's `content`.");

export const stepSchema = z
  .discriminatedUnion('type', [
    stepBase.extend({
      type: z.enum(['thinking', 'text', 'user']),
      content: z.string(),
      sources: z.array(source).optional(),
    }),
    stepBase.extend({
      type: z.literal('tool_call'),
      tool_call_id: z.string(),
      id_ref: z.string(),
      name: z.string(),
      arguments: z.string(),
      progress: progress.optional(),
      run_id: z.string().optional().describe('The child run that the call has started, or the one that has made it.'),
      parent_step_id: z.string().optional().describe("On a descendant's call: the step that delegated the work."),
      answered_by: z.string().optional(),
      hosted: z.literal(true).optional(),
      hidden: z.literal(true).optional(),
    }),
    stepBase.extend({
      type: z.literal('tool_result'),
      tool_call_id: z.string(),
      id_ref: z.string(),
      name: z.string(),
      content: z.string(),
      images: z.array(z.string()).optional(),
      files: z
        .array(fileSchema)
        .optional()
        .describe('The files that the tool has made. With `?files=ids`, its `images` too.'),
      sources: z.array(source).optional(),
      hosted: z.literal(true).optional(),
      hidden: z.literal(true).optional(),
      run_id: z.string().optional().describe('The descendant that made the call.'),
      success: z.boolean(),
      duration_ms: z.int(),
      code: resultCode.optional(),
      may_have_run: z.literal(true).optional(),
    }),
    stepBase.extend({ type: z.literal('notice'), code: z.string(), content: z.string() }),
  ])
  .describe('A whole step. It replaces the one at its `index`.');

export const stepDeltaSchema = stepBase
  .pick({ id: true, index: true })
  .extend({
    type: z.enum(['thinking', 'text', 'tool_call']),
    delta: z.string(),
  })
  .describe("Text to add to the step at `index`: to a tool call's `arguments`, or else to `content`.");

export const usageSchema = z.object({
  prompt_tokens: z.int(),
  completion_tokens: z.int(),
  total_tokens: z.int(),
  cached_tokens: z.int().optional(),
  cache_write_tokens: z.int().optional(),
  reasoning_tokens: z.int().optional(),
  cost: z.number().optional(),
  estimated: z.literal(true).optional(),
});

const runSummary = z.object({
  run_id: z.string(),
  message_id: z.string(),
  parent_run_id: z.string().optional(),
  conversation_id: z.string().optional(),
  user_message_id: z.string().optional(),
  metadata: z.record(z.string(), z.unknown()).optional(),
  agent: z.string().optional().describe('The one that the request named, or the last that the run was handed to.'),
  model: z.string(),
  iterations: z.int(),
  token_count: z.int(),
  usage: usageSchema,
  messages: z.array(messageSchema),
  joining: z.array(messageSchema).optional(),
  history: z.array(messageSchema).optional(),
});

export const pendingSchema = z.object({
  step_id: z.string(),
  kind: z.enum(['approval', 'client_tool', 'input', 'sign_in', 'callback']),
  message: z.string().optional().describe('What the tool asks, or why it needs a visit to `url`.'),
  schema: z.record(z.string(), z.unknown()).optional().describe('For `input`: the JSON Schema of the `result`.'),
  url: z.string().optional().describe('For `sign_in`: the page that the owner must visit.'),
  connection: z.string().optional().describe('For `sign_in`: signing in to this connection ends the wait.'),
  question: z.int().optional().describe("Tells one of a call's questions from the next. An answer may repeat it."),
  role: z.string().optional(),
  run_id: z.string().optional().describe('The descendant that asks.'),
  agent: z.string().optional().describe("That descendant's agent."),
  expires_at: z.iso.datetime(),
});

export const doneSchema = runSummary.extend({
  stop_reason: z.enum(['stop', 'length', 'refusal', 'empty', 'max_iterations', 'budget', 'cancelled', 'paused']),
  content: z.string(),
  output: z.unknown().optional(),
  sources: z.array(source).optional(),
  pending: z.array(pendingSchema).optional(),
});

export const runErrorSchema = runSummary.extend({
  code: z.enum([
    'max_iterations',
    'provider_auth',
    'provider_quota',
    'rate_limited',
    'provider_rejected',
    'provider_unavailable',
    'context_overflow',
    'invalid_output',
    'timeout',
    'too_large',
    'forbidden',
    'store_unavailable',
    'internal',
  ]),
  content: z.string(),
  retryable: z.boolean(),
  retry_after: z.int().optional().describe('The seconds that the provider asked for before another try.'),
  provider_request_id: z.string().optional(),
});

export const runStatusSchema = z.enum(['queued', 'running', 'paused', 'done', 'failed', 'cancelled']);

export const acceptedSchema = z.object({ run_id: z.string(), status: runStatusSchema });

export type Accepted = z.infer<typeof acceptedSchema>;
export type Step = z.infer<typeof stepSchema>;
export type StepDelta = z.infer<typeof stepDeltaSchema>;
export type ResultCode = z.infer<typeof resultCode>;
export type Source = z.infer<typeof source>;
export type Progress = z.infer<typeof progress>;
export type Pending = z.infer<typeof pendingSchema>;
export type Usage = z.infer<typeof usageSchema>;
export type RunSummary = z.infer<typeof runSummary>;
export type Done = z.infer<typeof doneSchema>;
export type RunError = z.infer<typeof runErrorSchema>;
export type RunStatus = z.infer<typeof runStatusSchema>;

export type StepEvent = { event: 'process_step'; id?: string; data: { step: Step | StepDelta } };
export type Ending = { event: 'done'; id?: string; data: Done } | { event: 'error'; id?: string; data: RunError };
export type RunEvent = StepEvent | Ending;
