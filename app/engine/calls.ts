import type { z } from 'zod';
import { StepstreamError } from '../../client/errors.ts';
import { knownRefusal } from '../../routes/errors.ts';
import { type Caller, LOCAL_OWNER } from '../../src/policy/caller.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import type { JsonObject } from '../../src/support/json.ts';

export interface CallOptions {
  /** Whose run it is. */
  owner?: string;
  claims?: Record<string, unknown>;
  /** With these, the config's roles apply. Without, everything may be used, and no role's approval can be given. */
  roles?: string[];
  /** Cancels the run. The events go on to its ending. */
  signal?: AbortSignal;
  idempotencyKey?: string;
}

/** Does some work for the caller that the options name. It fails as the typed client would. */
export async function callAs<Result>(
  { owner = LOCAL_OWNER, claims, roles }: CallOptions = {},
  work: (caller: Caller) => Result | Promise<Result>,
): Promise<Result> {
  try {
    return await work({ owner, claims, roles });
  } catch (error) {
    throw forProgram(error);
  }
}

export function forProgram(error: unknown): unknown {
  const refusal = knownRefusal(error);
  return refusal ? new StepstreamError(refusal.code, refusal.message, refusal.status, refusal.details) : error;
}

/** The options that a route has as its query. A mistyped `owner` must not read as someone else, so unknown ones are refused. */
export function queryOf<Schema extends z.ZodObject>(
  schema: Schema,
  { owner, claims, roles, signal, idempotencyKey, ...query }: CallOptions = {},
): z.output<Schema> {
  return parseRequest(schema.strict(), asSent(query)) as z.output<Schema>;
}

/** A run must be the same before and after it is read back from its log. */
export const asSent = (value: unknown): JsonObject => JSON.parse(JSON.stringify(value) ?? 'null');
