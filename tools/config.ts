import { z } from 'zod';
import { MAX_TIMER_MS } from '../src/support/timers.ts';
import { MAX_STORED_CHARS } from '../src/tools/result.ts';
import type { Approval, ToolPolicy } from '../src/tools/tool.ts';

// Pieces that the config schemas of all kinds of tool share.

const millisecondsSchema = z.int().positive().max(MAX_TIMER_MS);

export const toolNameSchema = z.string().regex(/^[^*\p{Cc}]{1,256}$/u, 'must be 1 to 256 characters, without *');

export const functionSchema = <Signature>() =>
  z.custom<Signature>((value) => typeof value === 'function', 'expected a function');

export const policySchema = z
  .strictObject({
    approval: z.union([
      z.boolean(),
      z.strictObject({ role: z.string().min(1) }),
      functionSchema<Exclude<ToolPolicy['approval'], Approval | undefined>>(),
    ]),
    repeatable: z.boolean(),
    timeoutMs: millisecondsSchema,
    concurrency: z.int().positive(),
    maxResultChars: z.int().positive().max(MAX_STORED_CHARS),
    bind: z.record(
      z.string(),
      z.string().regex(/^(owner|(context|claims)\..+)$/, 'must be owner, context.NAME or claims.NAME'),
    ),
    visibility: z.enum(['full', 'name']),
    deferred: z.boolean(),
  })
  .partial();

/** A source's name is the part of its tools' names before the first dot. */
export const sourceNameSchema = z
  .string()
  .regex(/^[^*.\p{Cc}]{1,100}$/u, 'must be 1 to 100 characters, without . or *');
