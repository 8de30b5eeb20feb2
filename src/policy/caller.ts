import type { Guest } from '../live/read-right.ts';
import { awaitedRoles, shownCalls } from '../log/calls.ts';
import type { RunOrigin } from '../log/entries.ts';
import type { RunState } from '../log/state.ts';
import { Refusal } from '../protocol/refusal.ts';
import type { IdempotencyKey } from '../store/idempotency.ts';
import { hashOf, type JsonObject } from '../support/json.ts';
import type { Who } from '../tools/tool.ts';

/** Who owns everything where nobody has to say who they are. */
export const LOCAL_OWNER = 'local';

export interface Caller {
  owner: string;
  claims?: JsonObject;
  roles?: string[];
  /** Of a request's roles, those that its token gave. The others are the config's, which can change. */
  tokenRoles?: string[];
  /** When the token expires. An API key does not. */
  expiresAt?: number;
  origin?: RunOrigin;
  /** May use `/admin`. It gives no rights on any other route. */
  isAdmin?: boolean;
}

export function checkAdmin({ isAdmin }: Caller): void {
  if (!isAdmin) throw new Refusal('forbidden', 'This needs a role with admin: true.');
}

export const isAwaited = ({ roles = [] }: Caller, state: RunState): boolean =>
  awaitedRoles(state).some((role) => roles.includes(role));

/** A wait that names a role is for those who have it, and any other is for the run's owner. */
export const mayAnswer = (caller: Caller, { owner }: RunState, role: string | undefined): boolean =>
  role ? caller.roles?.includes(role) === true : caller.owner === owner;

/** Whoever has replied may send that reply again, since the response can get lost, until the run has gone on from its next ending. */
export function mayReply(caller: Caller, state: RunState): boolean {
  const replies = state.iterations.flatMap(shownCalls).flatMap(({ replied }) => replied ?? []);
  return (
    isAwaited(caller, state) || replies.some(({ by, position }) => by === caller.owner && !hasGoneOn(state, position))
  );
}

/** Whether the run has gone on from the first ending after this event. */
function hasGoneOn({ changes }: RunState, position: number): boolean {
  const ending = changes.indexOf('ending', position);
  return ending !== -1 && ending < changes.length - 1;
}

/** An approver reads for as long as they could reply. Nothing limits the owner. */
export function guestOf(caller: Caller, { owner }: RunState): Guest | undefined {
  if (caller.owner === owner) return undefined;
  return { mayRead: (state) => mayReply(caller, state), mayWait: (state) => isAwaited(caller, state) };
}

/** For one who is about to reply. If another approver gets in first with the same reply, they still see what comes of it. */
export function replyingGuestOf(caller: Caller, state: RunState): Guest | undefined {
  const guest = guestOf(caller, state);
  if (!guest || !isAwaited(caller, state)) return guest;
  const position = state.changes.length;
  return { ...guest, mayRead: (now) => !hasGoneOn(now, position) || guest.mayRead(now) };
}

export function idempotencyKey({ owner }: Caller, key: string | undefined, asked: unknown): IdempotencyKey | undefined {
  return key === undefined ? undefined : { owner, key, hash: hashOf(asked) };
}

export const whoIs = ({ owner, claims = {} }: Caller): Who => ({ owner, claims });
