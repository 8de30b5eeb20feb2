import type { RunOrigin } from '../log/entries.ts';
import { awaitedRoles, type RunState } from '../log/state.ts';
import type { IdempotencyKey } from '../store/idempotency.ts';
import { hashOf, type JsonObject } from '../support/json.ts';

/** Who owns everything where nobody has to say who they are. */
export const LOCAL_OWNER = 'local';

export interface Caller {
  owner: string;
  claims?: JsonObject;
  roles?: string[];
  /** Of a request's roles, those that its token gave. The others are the config's, which can change. */
  tokenRoles?: string[];
  origin?: RunOrigin;
}

export const isAwaited = ({ roles = [] }: Caller, state: RunState): boolean =>
  awaitedRoles(state).some((role) => roles.includes(role));

/** Whoever has replied may send that reply again, since the response can get lost, until the run has gone on from its next ending. */
export function mayReply(caller: Caller, state: RunState): boolean {
  const replies = state.iterations.flatMap(({ calls }) => calls.flatMap(({ replied }) => replied ?? []));
  const hasGoneOnSince = (position: number) => state.changes.slice(position, -1).includes('ending');
  return (
    isAwaited(caller, state) || replies.some(({ by, position }) => by === caller.owner && !hasGoneOnSince(position))
  );
}

export function idempotencyKey({ owner }: Caller, key: string | undefined, asked: unknown): IdempotencyKey | undefined {
  return key === undefined ? undefined : { owner, key, hash: hashOf(asked) };
}
