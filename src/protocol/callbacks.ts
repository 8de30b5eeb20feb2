import { z } from 'zod';
import { isObject } from '../support/json.ts';

export const callbackSchema = z
  .strictObject({
    result: z.unknown().optional().describe("The call's result: text, or any JSON. It is required."),
    success: z.boolean().nullish().describe('`false` tells the model that the call has failed.'),
  })
  .refine((body) => 'result' in body, { path: ['result'], message: 'is required' });

/** In any other request, a `null` field counts as absent. Here it is a result, and is read as its JSON like any other. */
export const withNullAsText = <Body>(body: Body): Body =>
  isObject(body) && body.result === null ? { ...body, result: 'null' } : body;

export const callbackReceiptSchema = z.object({
  run_id: z.string(),
  repeated: z.boolean().describe('The same callback had come before, so this one has changed nothing.'),
});

export type Callback = z.input<typeof callbackSchema>;
export type CallbackReceipt = z.infer<typeof callbackReceiptSchema>;
