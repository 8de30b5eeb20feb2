import { z } from 'zod';

// Pieces that the config schemas of all kinds of tool share.

/** Node's timers fire at once beyond this. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export const millisecondsSchema = z.int().positive().max(MAX_TIMER_MS);

export const toolNameSchema = z.string().regex(/^[^*\p{Cc}]{1,256}$/u, 'must be 1 to 256 characters, without *');

export const functionSchema = <Signature>() =>
  z.custom<Signature>((value) => typeof value === 'function', 'expected a function');

export const policySchema = z.strictObject({ repeatable: z.boolean(), timeoutMs: millisecondsSchema }).partial();
