import { z } from 'zod';
import { chatRequestSchema } from '../../src/protocol/chat-request.ts';
import {
  doneSchema,
  runErrorSchema,
  runStatusSchema,
  stepDeltaSchema,
  stepSchema,
  usageSchema,
} from '../../src/protocol/events.ts';
import { messageSchema } from '../../src/protocol/messages.ts';
import * as resources from '../../src/protocol/resources.ts';
import { resumeRequestSchema } from '../../src/protocol/resume-request.ts';
import { runInputSchema } from '../protocols/ag-ui/request.ts';
import { uiRequestSchema } from '../protocols/ai-sdk/request.ts';
import { completionRequestSchema } from '../protocols/openai/request.ts';

const object = z.record(z.string(), z.unknown());
const list = (item: z.ZodType) => z.object({ data: z.array(item), next_cursor: z.string().nullable() });
const event = (name: string, data: z.ZodType) => z.object({ event: z.literal(name), id: z.string().optional(), data });
const result = doneSchema.extend({ steps: z.array(stepSchema) });

/** The schemas that have a name in the document. */
export const SCHEMAS = {
  ChatRequest: chatRequestSchema,
  ResumeRequest: resumeRequestSchema,
  Message: messageSchema,
  RunEvent: z.discriminatedUnion('event', [
    event('process_step', z.object({ step: z.union([stepSchema, stepDeltaSchema]) })),
    event('done', doneSchema),
    event('error', runErrorSchema),
  ]),
  Step: stepSchema,
  StepDelta: stepDeltaSchema,
  Done: doneSchema,
  RunError: runErrorSchema,
  Usage: usageSchema,
  RunResult: result,
  UndoResult: result.extend({ effects: z.array(resources.effectSchema) }),
  Run: resources.runRecordSchema,
  RunListing: resources.runListingSchema,
  RunList: list(resources.runListingSchema),
  BranchRunList: list(resources.runRecordSchema),
  CancelledRun: z.object({ run_id: z.string(), status: runStatusSchema }),
  CancelledRuns: z.object({ run_ids: z.array(z.string()) }),
  ReadToken: resources.readTokenSchema,
  Conversation: resources.conversationSchema,
  ConversationList: list(resources.conversationSchema),
  ConversationPatch: resources.conversationPatchSchema,
  MessageList: list(resources.storedMessageSchema),
  ToolList: list(resources.toolListingSchema),
  ModelList: list(resources.modelListingSchema),
  AgentList: list(resources.agentListingSchema),
  UsageReport: resources.usageReportSchema,
  ChatCompletionRequest: completionRequestSchema,
  UiChatRequest: uiRequestSchema,
  RunAgentInput: runInputSchema,
  ProtocolObject: object,
  Health: z.object({ status: z.literal('ok') }),
  Refusal: z.object({ error: z.object({ code: z.string(), message: z.string(), details: object }) }),
} satisfies Record<string, z.ZodType>;

export type SchemaName = keyof typeof SCHEMAS;
