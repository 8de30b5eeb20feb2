import { z } from 'zod';
import { tryParseExact } from '../support/exact-json.ts';
import { isObject } from '../support/json.ts';
import { deliverySchema, MAX_TOOLS, toolChoiceSchema, userText } from './chat-request.ts';
import { listOf } from './list-of.ts';

/** An object, or its JSON text as a `tool_call` step has it. Only in text can a long integer arrive whole. */
const editedArguments = z.preprocess(
  (value) => (typeof value === 'string' ? (tryParseExact(value) ?? value) : value),
  z.record(z.string(), z.unknown()),
);

const replySchema = z
  .strictObject({
    step_id: z.string(),
    approve: z.boolean().nullish(),
    reason: z.string().max(10_000).nullish(),
    arguments: editedArguments.nullish(),
    result: z.unknown().optional(),
    success: z.boolean().nullish(),
    cancel: z.literal(true).nullish().describe('Closes a question without answering or declining it.'),
    question: z
      .int()
      .min(0)
      .nullish()
      .describe("From `pending`. The answer then never goes to the call's next question."),
  })
  .refine(
    (answer) => (typeof answer.approve === 'boolean' || answer.cancel ? answer.result == null : 'result' in answer),
    'give either approve or result',
  )
  .refine((answer) => !(answer.approve && answer.cancel), 'give either approve or cancel')
  .refine((answer) => answer.approve || !isObject(answer.arguments), 'arguments go only with approve: true');

export const resumeRequestSchema = z.strictObject({
  answers: listOf(replySchema, MAX_TOOLS)
    .optional()
    .describe('For each waiting call, `approve`, or the `result` of a client tool or a question.'),
  message: userText.optional().describe('A user message to join the run.'),
  tool_choice: toolChoiceSchema.optional().describe('For the next model call.'),
  ...deliverySchema.shape,
});

export type ResumeRequest = z.output<typeof resumeRequestSchema>;
export type ReplyRequest = z.output<typeof replySchema>;
export type ResumeRequestInput = z.input<typeof resumeRequestSchema>;
