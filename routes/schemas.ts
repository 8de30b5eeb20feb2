import { z } from 'zod';
import * as admin from '../src/protocol/admin.ts';
import { callbackReceiptSchema, callbackSchema } from '../src/protocol/callbacks.ts';
import { chatRequestSchema } from '../src/protocol/chat-request.ts';
import { connectionSchema, finishSignInSchema, signInSchema } from '../src/protocol/connections.ts';
import {
  acceptedSchema,
  doneSchema,
  runErrorSchema,
  runStatusSchema,
  stepDeltaSchema,
  stepSchema,
  usageSchema,
} from '../src/protocol/events.ts';
import { exportLineSchema } from '../src/protocol/export.ts';
import { fileSchema } from '../src/protocol/files.ts';
import { messageSchema } from '../src/protocol/messages.ts';
import * as resources from '../src/protocol/resources.ts';
import { resumeRequestSchema } from '../src/protocol/resume-request.ts';
import * as usage from '../src/protocol/usage.ts';
import { MAX_HEADER_CHARS } from './context.ts';
import { RESPONSES_SCHEMAS } from './protocols/responses/schemas.ts';
import { PROTOCOL_SCHEMAS } from './protocols/schemas.ts';

const object = z.record(z.string(), z.unknown());
const list = (item: z.ZodType) => z.object({ data: z.array(item), next_cursor: z.string().nullable() });
const event = (name: string, data: z.ZodType) => z.object({ event: z.literal(name), id: z.string().optional(), data });
const result = doneSchema.extend({ steps: z.array(stepSchema) });

/** What routes take and give, by the names that the OpenAPI document has for them. */
export const SCHEMAS = {
  ChatRequest: chatRequestSchema,
  ResumeRequest: resumeRequestSchema,
  Message: messageSchema,
  RunEvent: z
    .discriminatedUnion('event', [
      event('process_step', z.object({ step: z.union([stepSchema, stepDeltaSchema]) })),
      event('done', doneSchema),
      event('error', runErrorSchema),
    ])
    .describe(
      'One server-sent event, with its `data` parsed as JSON. Any number of `process_step` come first, then one `done` or `error`. If the stream closes without either, reconnect with `Last-Event-ID`.',
    ),
  Step: stepSchema,
  StepDelta: stepDeltaSchema,
  Done: doneSchema,
  RunError: runErrorSchema,
  Usage: usageSchema,
  RunResult: result.describe('What `stream: false` gives: the fields of `done`, and the steps.'),
  AcceptedRun: acceptedSchema.describe('What `background: true` gives.'),
  UndoResult: result.extend({ effects: z.array(resources.effectSchema) }),
  Run: resources.runRecordSchema,
  RunListing: resources.runListingSchema,
  RunList: list(resources.runListingSchema),
  BranchRunList: list(resources.runRecordSchema),
  Feedback: resources.feedbackSchema,
  CancelledRun: z.object({ run_id: z.string(), status: runStatusSchema }),
  CancelledRuns: z.object({ run_ids: z.array(z.string()) }),
  Callback: callbackSchema,
  CallbackReceipt: callbackReceiptSchema,
  ReadToken: resources.readTokenSchema,
  Conversation: resources.conversationSchema,
  ConversationList: list(resources.conversationListingSchema),
  ConversationPatch: resources.conversationPatchSchema,
  MessageList: list(resources.storedMessageSchema),
  File: fileSchema,
  FileList: list(fileSchema),
  Connection: connectionSchema,
  ConnectionList: list(connectionSchema),
  SignIn: signInSchema,
  FinishSignIn: finishSignInSchema,
  ToolList: list(resources.toolListingSchema),
  ModelList: list(resources.modelListingSchema),
  AgentList: list(resources.agentListingSchema),
  ExportLine: exportLineSchema,
  Me: admin.meSchema,
  AdminRun: admin.adminRunSchema,
  ModelCall: admin.modelCallSchema,
  ApprovalList: list(admin.approvalSchema).extend({ unreadable: admin.unreadableSchema }),
  NodeHealth: admin.healthSchema,
  FailingWebhookList: list(admin.failingWebhookSchema),
  UsageReport: usage.ownUsageSchema,
  UsageList: usage.usagePageSchema,
  Overview: usage.overviewSchema,
  AllRunsList: usage.allRunsPageSchema,
  ...PROTOCOL_SCHEMAS,
  ...RESPONSES_SCHEMAS,
  Health: z.object({ status: z.literal('ok') }),
  Refusal: z
    .object({ error: z.object({ code: z.string(), message: z.string(), details: object }) })
    .describe(
      'Branch on `code`. Where a `stream: false` run has failed, the fields of `RunError` stand beside `error`.',
    ),
} satisfies Record<string, z.ZodType>;

export const byId = z.object({ id: z.string() });

export const idempotencyKeyHeader = z.object({
  'Idempotency-Key': z
    .string()
    .max(MAX_HEADER_CHARS)
    .optional()
    .describe('A repeat joins the first request. With another body it is a 409.'),
});

export const lastEventIdHeader = z.object({
  'Last-Event-ID': z
    .string()
    .max(MAX_HEADER_CHARS)
    .optional()
    .describe(
      'Streams from after that event. It starts no run, and resumes one only with answers or an `Idempotency-Key`.',
    ),
});

/** A response that is not one JSON schema. */
export interface Described {
  description: string;
  /** By media type. */
  content?: Record<string, { schema: z.ZodType }>;
}

export const noContent = (description: string): Described => ({ description });

export const file = (type: string, description = 'OK.'): Described => ({
  description,
  content: { [type]: { schema: z.unknown() } },
});

export const events = (schema: z.ZodType): Described => ({
  description: 'OK.',
  content: { 'text/event-stream': { schema } },
});

export const eventsOrJson = (event: z.ZodType, json: z.ZodType): Described => ({
  description: 'Events, or one JSON body where `stream` is false.',
  content: { 'text/event-stream': { schema: event }, 'application/json': { schema: json } },
});

/** For the routes that start or resume a run, and send it. */
export const DELIVERS_RUN = {
  headers: idempotencyKeyHeader.extend(lastEventIdHeader.shape),
  response: { 200: eventsOrJson(SCHEMAS.RunEvent, SCHEMAS.RunResult), 202: SCHEMAS.AcceptedRun },
};
