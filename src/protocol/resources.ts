import { z } from 'zod';
import { doneSchema, runErrorSchema, runStatusSchema, stepSchema, usageSchema } from './events.ts';
import { messageSchema } from './messages.ts';

export const runRecordSchema = doneSchema.partial({ stop_reason: true, content: true }).extend({
  id: z.string(),
  status: runStatusSchema,
  created_at: z.iso.datetime(),
  ended_at: z.iso.datetime().optional(),
  input: z.array(messageSchema),
  steps: z.array(stepSchema),
  model_calls: z.array(
    z.object({ model: z.string(), usage: usageSchema, request_id: z.string().optional(), duration_ms: z.int() }),
  ),
  error: z.object({ code: runErrorSchema.shape.code, message: z.string(), retryable: z.boolean() }).optional(),
});

export type RunRecord = z.infer<typeof runRecordSchema>;
