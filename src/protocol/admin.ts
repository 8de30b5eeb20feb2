import { z } from 'zod';
import { pendingSchema, stepSchema, usageSchema } from './events.ts';
import { type Page, pageQuery } from './pages.ts';
import { runRecordSchema } from './resources.ts';

// What an admin reads of single runs, and of the server's health.

const object = z.record(z.string(), z.unknown());
const time = z.iso.datetime();

export const meSchema = z.object({ owner: z.string(), roles: z.array(z.string()), admin: z.boolean() });

/** For a route without filters, which must still refuse one. */
export const noQuery = z.strictObject({});

export const unreadableSchema = z
  .array(z.object({ id: z.string(), message: z.string() }))
  .optional()
  .describe('Runs that belong on this page, and that this node cannot load.');

const span = z.object({
  started_at: time,
  ended_at: time.optional().describe('Absent while it lasts.'),
});

const ofCall = span.extend({
  name: z.string().describe("The tool's."),
  step_id: z.string().describe('The `tool_call` step, which has the arguments.'),
  result_step_id: z.string().optional(),
  success: z.boolean().optional(),
});

const modelCallSpan = span.extend({
  type: z.literal('model_call'),
  n: z.int().describe('For `GET /admin/runs/:id/model-calls/:n`.'),
  model: z.string(),
  purpose: z.enum(['answer', 'summary']),
  status: z
    .enum(['running', 'done', 'failed', 'discarded', 'withheld', 'stopped', 'lost'])
    .describe('`withheld`: `afterModelCall` did not pass it. `lost`: its process died.'),
  error: z.string().optional().describe("The code of the provider's failure."),
  first_token_at: time.optional(),
  usage: usageSchema.optional(),
  request_id: z.string().optional(),
  step_ids: z.array(z.string()).describe('The steps of its answer.'),
});

const spanSchema = z.discriminatedUnion('type', [
  modelCallSpan,
  ofCall.extend({ type: z.literal('tool_call'), hosted: z.literal(true).optional() }),
  ofCall.extend({ type: z.literal('child'), run_id: z.string() }),
  span.extend({
    type: z.literal('wait'),
    kind: z
      .enum([...pendingSchema.shape.kind.options, 'step', 'queue'])
      .describe("`step`: a pause in step mode. `queue`: behind the conversation's earlier runs."),
    name: z.string().optional().describe("The tool's."),
    step_id: z.string().optional(),
    role: z.string().optional(),
    run_id: z.string().optional().describe('The descendant that asked.'),
    reply: z.enum(['approved', 'denied', 'result', 'expired', 'withdrawn']).optional(),
    answered_by: z.string().optional(),
  }),
  span.extend({
    type: z.enum(['retry', 'fallback', 'compaction', 'handoff', 'recovery', 'notice', 'user']),
    content: z.string(),
    step_id: z.string(),
  }),
]);

export const adminRunSchema = runRecordSchema.extend({
  timeline: z.array(spanSchema).describe('In the order of `started_at`.'),
});

const part = z.discriminatedUnion('type', [
  z.object({ type: z.literal('text'), text: z.string() }),
  z.object({ type: z.literal('image_url'), image_url: z.object({ url: z.string(), detail: z.string().nullish() }) }),
  z.object({
    type: z.literal('file'),
    file: z.object({ filename: z.string().optional(), file_data: z.string() }),
    text: z.string().optional().describe("What goes in a PDF's place to a model that takes none."),
  }),
]);

const sentMessage = z.object({
  role: z.enum(['user', 'assistant', 'tool']),
  content: z.union([z.string(), z.array(part)]),
  tool_calls: z
    .array(
      z.object({
        id: z.string(),
        type: z.literal('function'),
        function: z.object({ name: z.string(), arguments: z.string() }),
      }),
    )
    .optional(),
  tool_call_id: z.string().optional(),
  provider_state: z.unknown().optional().describe('Reasoning and signatures that went back to the provider.'),
});

export const modelCallSchema = modelCallSpan.omit({ type: true, step_ids: true }).extend({
  run_id: z.string(),
  system: z.string().optional(),
  tools: z.array(
    z.object({
      name: z.string().describe('As the model read it.'),
      description: z.string().optional(),
      parameters: object.optional(),
      closed_parameters: object.optional().describe('Sent in their place to an API that takes no free-form object.'),
      strict: z.literal(true).optional(),
    }),
  ),
  hosted_tools: z.array(z.object({ name: z.string(), definition: object })).optional(),
  messages: z.array(sentMessage),
  tool_choice: z.union([z.enum(['auto', 'none', 'required']), z.object({ name: z.string() })]),
  temperature: z.number().optional(),
  top_p: z.number().optional(),
  stop: z.array(z.string()).optional(),
  seed: z.number().optional(),
  frequency_penalty: z.number().optional(),
  presence_penalty: z.number().optional(),
  parallel_tool_calls: z.boolean().optional(),
  verbosity: z.string().optional(),
  max_tokens: z.int().optional(),
  thinking: z.union([z.boolean(), z.string()]).optional(),
  response_schema: object.optional(),
  options: object.optional().describe("The config's additions to the vendor's request."),
  lacks: z.array(z.string()).describe('In sentences, what is missing here or may have differed. Empty if it is exact.'),
  steps: z.array(stepSchema).describe('What came back.'),
  summary: z.string().optional().describe('What came back to a call for a summary.'),
});

export const modelCallQuery = z.strictObject({
  files: z
    .enum(['inline', 'omit'])
    .default('inline')
    .describe('With `omit`, the data URL of a stored image or PDF ends after its comma.'),
});

export const approvalsQuery = z.strictObject(pageQuery(20, 100).shape);

export const approvalSchema = z.object({
  run_id: z.string().describe('The run to resume, which is the root of its tree.'),
  owner: z.string(),
  agent: z.string().optional(),
  conversation_id: z.string().optional(),
  step_id: z.string(),
  name: z.string(),
  arguments: z.string(),
  role: z.string().optional().describe('Who may answer, if not the owner.'),
  created_at: time,
  expires_at: time,
  may_answer: z.boolean().describe('Whether you may, with `POST /runs/:id/resume`. Being an admin is not enough.'),
});

export const healthSchema = z
  .object({
    node: z.string().describe('The node that answered.'),
    started_at: time,
    providers: z.array(
      z.object({
        name: z.string(),
        status: z
          .enum(['unused', 'ok', 'rejecting', 'failing', 'resting'])
          .describe(
            '`rejecting`: it has refused every request so far. `resting`: runs that have a fallback pass it over for now.',
          ),
        failures: z.int().describe('Model calls that have failed in a row, after their retries.'),
        succeeded_at: time.optional(),
        failed_at: time.optional(),
        error: z.object({ code: z.string(), message: z.string() }).optional(),
      }),
    ),
    tool_sources: z.array(
      z.object({
        name: z.string(),
        status: z.enum(['up', 'down', 'per_owner']).describe('`per_owner`: each owner has a connection of their own.'),
        tools: z.int(),
        error: z.string().optional(),
      }),
    ),
  })
  .describe('What one node has seen since it started. Another node may see otherwise.');

export const webhooksQuery = z.strictObject({
  ...pageQuery(50, 200).shape,
  status: z.enum(['retrying', 'given_up']).optional(),
});

export const failingWebhookSchema = z.object({
  id: z.string().describe('Its `webhook-id`.'),
  receiver: z.string().describe('Names the receiver as the log does, without the secret parts of its address.'),
  type: z.string(),
  run_id: z.string(),
  owner: z.string(),
  status: z.enum(['retrying', 'given_up']),
  attempts: z.int(),
  error: z.string(),
  created_at: time,
  failed_at: time,
  next_attempt_at: time.optional(),
});

export type Me = z.infer<typeof meSchema>;
export type Span = z.infer<typeof spanSchema>;
export type SpanOf<Type extends Span['type']> = Span & { type: Type };
export type ModelCallQuery = z.output<typeof modelCallQuery>;
export type AdminRun = z.infer<typeof adminRunSchema>;
export type ModelCall = z.infer<typeof modelCallSchema>;
export type Approval = z.infer<typeof approvalSchema>;
export type Health = z.infer<typeof healthSchema>;
export type WebhooksQuery = z.output<typeof webhooksQuery>;
export type FailingWebhook = z.infer<typeof failingWebhookSchema>;
export type Unreadable = { unreadable?: z.infer<typeof unreadableSchema> };
export type ApprovalPage = Page<Approval> & Unreadable;
