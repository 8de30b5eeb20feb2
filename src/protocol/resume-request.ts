import { z } from 'zod';
import { isObject, nestsTooDeep, tryParseJson } from '../support/json.ts';
import { deliverySchema, MAX_TOOLS, toolChoiceSchema, userText } from './chat-request.ts';
import { listOf } from './list-of.ts';

/** An object, or its JSON text as a `tool_call` step has it. */
const editedArguments = z.preprocess(
  (value) => (typeof value === 'string' && !nestsTooDeep(value) ? (tryParseJson(value) ?? value) : value),
  z.record(z.string(), z.unknown()),
);

const answerSchema = z
  .strictObject({
    step_id: z.string(),
    approve: z.boolean().nullish(),
    reason: z.string().max(10_000).nullish(),
    arguments: editedArguments.nullish(),
    result: z.unknown().optional(),
    success: z.boolean().nullish(),
  })
  .refine(
    (answer) => (typeof answer.approve === 'boolean' ? answer.result == null : 'result' in answer),
    'give either approve or result',
  )
  .refine((answer) => answer.approve || !isObject(answer.arguments), 'arguments go only with approve: true');

export const resumeRequestSchema = z.strictObject({
  answers: listOf(answerSchema, MAX_TOOLS).optional(),
  message: userText.optional(),
  tool_choice: toolChoiceSchema.optional(),
  ...deliverySchema.shape,
});

export type ResumeRequest = z.output<typeof resumeRequestSchema>;
export type Answer = z.output<typeof answerSchema>;
export type ResumeRequestInput = z.input<typeof resumeRequestSchema>;
