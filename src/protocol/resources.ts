import { z } from 'zod';
import { runSettingsSchema } from './chat-request.ts';
import { doneSchema, runErrorSchema, runStatusSchema, stepSchema, usageSchema } from './events.ts';
import { messageSchema } from './messages.ts';

const object = z.record(z.string(), z.unknown());

export const feedbackSchema = z.strictObject({
  score: z.literal([1, -1]),
  comment: z.string().max(4000).optional(),
});

export const runRecordSchema = doneSchema.partial({ stop_reason: true, content: true }).extend({
  id: z.string(),
  owner: z.string(),
  status: runStatusSchema,
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().optional(),
  input: z.array(messageSchema),
  steps: z.array(stepSchema),
  model_calls: z.array(
    z.object({ model: z.string(), usage: usageSchema, request_id: z.string().optional(), duration_ms: z.int() }),
  ),
  error: z.object({ code: runErrorSchema.shape.code, message: z.string(), retryable: z.boolean() }).optional(),
  feedback: feedbackSchema.optional(),
});

export const runListingSchema = runRecordSchema.omit({
  input: true,
  steps: true,
  messages: true,
  model_calls: true,
  content: true,
  history: true,
  output: true,
  sources: true,
});

/** A call that had started when its iteration was undone. */
export const effectSchema = z.object({
  step_id: z.string(),
  tool_call_id: z.string(),
  name: z.string(),
  arguments: z.string(),
  success: z.boolean(),
});

export const conversationSchema = z.object({
  id: z.string(),
  title: z.string(),
  settings: object,
  active_run_id: z.string().nullable(),
  created_at: z.iso.datetime(),
  updated_at: z.iso.datetime(),
});

const matchSchema = z.object({
  message_id: z.string().describe('As `?leaf=`, it opens the branch that has this message.'),
  excerpt: z.string().describe('One line of plain text from that message, around the match.'),
});

export const conversationListingSchema = conversationSchema.extend({
  match: matchSchema.optional().describe('In a search, unless only the title has matched.'),
});

export const conversationPatchSchema = z.strictObject({ title: z.string().max(500), settings: object }).partial();

export const storedMessageSchema = messageSchema.and(
  z.object({ id: z.string(), parent_id: z.string().nullable(), sibling_ids: z.array(z.string()), run_id: z.string() }),
);

export const toolListingSchema = z.object({
  name: z.string(),
  description: z.string(),
  parameters: object,
  repeatable: z.boolean(),
  approval: z.boolean(),
  deferred: z.boolean(),
});

export const modelListingSchema = z.object({ id: z.string(), provider: z.string(), default: z.boolean() });

export const agentListingSchema = z.object({
  name: z.string(),
  description: z.string(),
  model: z.string().optional(),
  tools: z.array(z.string()).optional(),
  ...runSettingsSchema.pick({ thinking: true, step_mode: true }).shape,
  locked: z.array(z.string()),
  variables: z.array(z.string()),
});

const limit = z.int().nullable();

export const usageReportSchema = z.object({
  owner: z.string(),
  tokens_used: z.int(),
  tokens_reserved: z.int(),
  active_runs: z.int(),
  resets_at: z.iso.datetime(),
  limits: z.object({ tokens_per_day: limit, concurrent_runs: limit, runs_per_minute: limit }),
});

export const readTokenSchema = z.object({ token: z.string(), expires_at: z.iso.datetime() });

export type ToolListing = z.infer<typeof toolListingSchema>;
export type ModelListing = z.infer<typeof modelListingSchema>;
export type AgentListing = z.infer<typeof agentListingSchema>;
export type UsageReport = z.infer<typeof usageReportSchema>;
export type Feedback = z.infer<typeof feedbackSchema>;
export type RunRecord = z.infer<typeof runRecordSchema>;
export type RunListing = z.infer<typeof runListingSchema>;
export type Effect = z.infer<typeof effectSchema>;
export type Conversation = z.infer<typeof conversationSchema>;
export type Match = z.infer<typeof matchSchema>;
export type ConversationListing = z.infer<typeof conversationListingSchema>;
export type ConversationPatch = z.infer<typeof conversationPatchSchema>;
export type StoredMessage = z.infer<typeof storedMessageSchema>;
