import type { z } from 'zod';
import { StepstreamError } from '../../client/errors.ts';
import type { SignedIn } from '../../routes/authenticate.ts';
import { knownRefusal } from '../../routes/errors.ts';
import { type Caller, LOCAL_OWNER } from '../../src/policy/caller.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import { asJson } from '../../src/support/json.ts';
import type { Runtime } from '../runtime.ts';

/** What `authenticate` returns fits here as it is. */
export interface CallOptions extends Partial<SignedIn> {
  /** With these, the config's roles apply. Without, everything may be used, and no role's approval can be given. */
  roles?: readonly string[];
  /** Cancels the run. The events go on to its ending. */
  signal?: AbortSignal;
  idempotencyKey?: string;
}

/**
 * Gives the way to do some work for the caller that the options name. It fails as the typed client would.
 * @internal
 */
export function callsOn({ core, hasAuthenticate, hasAuth }: Runtime) {
  function callerOf({ owner: given = LOCAL_OWNER, claims, roles, expiresAt }: CallOptions): Caller {
    // `authenticate` makes text of a number. Without it, a program may have stored runs under the number itself.
    const owner = hasAuthenticate && typeof given === 'number' ? String(given) : given;
    const held = [...(roles ?? []), ...core.roles.of(String(owner))];
    return {
      owner,
      claims: claims && asJson(claims),
      roles: roles && held,
      tokenRoles: roles && [...roles],
      expiresAt: expiresAt?.getTime(),
      isAdmin: (!hasAuth && owner === LOCAL_OWNER) || core.roles.grantAdmin(held),
    };
  }

  return async <Result>(options: CallOptions | undefined, work: (caller: Caller) => Result | Promise<Result>) => {
    try {
      // `deleteOwner('ann')` must not act as `local`.
      if (options && typeof options !== 'object') throw new Refusal('invalid_request', 'Name the owner as { owner }.');
      return await work(callerOf(options ?? {}));
    } catch (error) {
      throw forProgram(error);
    }
  };
}

export function forProgram(error: unknown): unknown {
  const refusal = knownRefusal(error);
  return refusal ? new StepstreamError(refusal.code, refusal.message, refusal.status, refusal.details) : error;
}

/** An export's lines as copies, because the program may change them, and its failure as the typed client throws it. */
export async function* linesFor<Line>(lines: AsyncIterable<Line>): AsyncIterable<Line> {
  try {
    for await (const line of lines) yield asJson(line) as Line;
  } catch (error) {
    throw forProgram(error);
  }
}

/** The options that a route has as its query. A mistyped `owner` must not read as someone else, so unknown ones are refused. */
export function queryOf<Schema extends z.ZodObject>(
  schema: Schema,
  { owner, claims, roles, expiresAt, signal, idempotencyKey, ...query }: CallOptions = {},
): z.output<Schema> {
  return parseRequest(schema.strict(), asJson(query)) as z.output<Schema>;
}
