import { z } from 'zod';
import { runSettingsSchema } from '../protocol/chat-request.ts';

const presetSchema = runSettingsSchema.omit({ agent: true });

/** One entry of the config file's `agents`: fields of a request, and what a request may not change. */
export const agentSchema = presetSchema.extend({
  description: z.string().optional(),
  /** `true` is every field but `context`. */
  locked: z.union([z.literal(true), z.array(presetSchema.keyof())]).optional(),
  /** `system` covers `developer`, and `tool` covers an assistant's calls. */
  refuseRoles: z.array(z.enum(['system', 'tool', 'assistant'])).optional(),
});

export type Agent = z.output<typeof agentSchema>;
export type AgentConfig = z.input<typeof agentSchema>;
export type Field = keyof z.output<typeof presetSchema>;

export const FIELDS: Field[] = presetSchema.keyof().options;
