import { z } from 'zod';
import { parseQuestionId } from '../../../src/protocol/call-ids.ts';
import { clientToolSchema, MAX_MESSAGES, MAX_TOOLS } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import type { Approval, ProtocolRequest } from '../../../src/service/leg-request.ts';
import { chatIdSchema } from '../fields.ts';
import { aliasesIn, contextFrom, settingsIn, type Translation, translatedRequest } from '../front-end.ts';
import { type AgUiMessage, messageSchema, messagesOf } from './messages.ts';

const MAX_CONTEXT_ENTRIES = 1000;

const object = z.record(z.string(), z.unknown());

/** What resolves the interrupt of a call that needs approval. */
const approvalSchema = z.object({
  approved: z.boolean(),
  reason: z.string().max(10_000).optional(),
  editedArgs: object.optional(),
});

const resumeSchema = z.discriminatedUnion('status', [
  z
    .object({
      status: z.literal('resolved'),
      interruptId: z.string(),
      payload: object
        .nullish()
        .describe(
          'For an approval, `{approved, reason?, editedArgs?}`. For a question, what its `responseSchema` asks for.',
        ),
    })
    .superRefine(({ interruptId, payload }, context) => {
      if (parseQuestionId(interruptId).question !== undefined) return;
      for (const { message, path } of approvalSchema.safeParse(payload).error?.issues ?? [])
        context.addIssue({ code: 'custom', message, path: ['payload', ...path] });
    }),
  z.object({ status: z.literal('cancelled'), interruptId: z.string() }),
]);

export const runInputSchema = z.object({
  threadId: chatIdSchema,
  runId: chatIdSchema,
  messages: listOf(messageSchema, MAX_MESSAGES),
  tools: listOf(clientToolSchema.shape.function, MAX_TOOLS).optional(),
  context: listOf(z.object({ description: z.string(), value: z.string() }), MAX_CONTEXT_ENTRIES).optional(),
  state: z.unknown().optional(),
  forwardedProps: object.optional(),
  resume: listOf(resumeSchema, MAX_TOOLS).optional(),
});

export type RunInput = z.output<typeof runInputSchema>;

export const labelOf = (threadId: string): string => `ag-ui:${threadId}`;

export function translate({ messages, forwardedProps, resume = [] }: RunInput): Translation {
  const callIds = resume.map(callIdIn);
  // CopilotKit adds the answer to an interrupt as a tool message too. The call's real result is still to come.
  const standsIn = (message: AgUiMessage) => message.role === 'tool' && callIds.includes(message.toolCallId);
  return {
    settings: [...aliasesIn(forwardedProps, 'forwardedProps.'), ...settingsIn(forwardedProps, 'forwardedProps.')],
    messages: messages.map((message) => (standsIn(message) ? [] : messagesOf(message))),
    answers: { place: 'resume', callIds },
  };
}

export function requestOf(input: RunInput, translation: Translation): ProtocolRequest {
  const { threadId, messages, tools = [], resume = [] } = input;
  return {
    request: translatedRequest(translation),
    preface: prefaceOf(input),
    keepsSettings: true,
    addedTools: tools.map((tool) => ({ type: 'function', function: tool })),
    approvals: new Map(resume.map((entry) => [callIdIn(entry), approvalOf(entry)])),
    failedCalls: new Set(messages.flatMap((each) => (each.role === 'tool' && each.error ? each.toolCallId : []))),
    label: labelOf(threadId),
  };
}

function prefaceOf({ context = [], state = {} }: RunInput): string | undefined {
  const lines = context.map(({ description, value }) => `${description}: ${value}`);
  // A client that has no state sends an empty one.
  const json = JSON.stringify(state);
  if (json !== '{}') lines.push(`State: ${json}`);
  return contextFrom(lines);
}

export const callIdIn = ({ interruptId }: { interruptId: string }): string => parseQuestionId(interruptId).callId;

function approvalOf(entry: z.output<typeof resumeSchema>): Approval {
  const { question } = parseQuestionId(entry.interruptId);
  if (question !== undefined)
    return entry.status === 'cancelled'
      ? { question, cancel: true }
      : { question, approve: true, result: entry.payload ?? {} };
  if (entry.status === 'cancelled') return { approve: false };
  const { approved, reason, editedArgs } = approvalSchema.parse(entry.payload);
  return approved ? { approve: true, arguments: editedArgs } : { approve: false, reason };
}
