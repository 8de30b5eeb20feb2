import type { IdempotencyKey } from '../store/idempotency.ts';
import { hashOf, type JsonObject } from '../support/json.ts';
import type { RunOrigin } from './entries.ts';
import type { Feed } from './feed.ts';
import { type Feeds, noSuchRun } from './feeds.ts';
import { awaitedRoles, type RunState } from './state.ts';

/** Who owns everything where nobody has to say who they are. */
export const LOCAL_OWNER = 'local';

export interface Caller {
  owner: string;
  claims?: JsonObject;
  roles?: string[];
  origin?: RunOrigin;
}

/** Lends out a run of the caller's, or one that they have other business with. Any other does not exist. */
export function useRun<T>(
  feeds: Feeds,
  caller: Caller,
  id: string,
  work: (feed: Feed) => T | Promise<T>,
  hasBusiness?: (caller: Caller, state: RunState) => boolean,
): Promise<T> {
  return feeds.use(id, (feed) => {
    if (feed.state.owner !== caller.owner && !hasBusiness?.(caller, feed.state)) throw noSuchRun(id);
    return work(feed);
  });
}

export const isAwaited = ({ roles = [] }: Caller, state: RunState): boolean =>
  awaitedRoles(state).some((role) => roles.includes(role));

/** Whoever has answered may send that answer again, since its reply can get lost, until the run is past its next ending. */
export function mayAnswer(caller: Caller, state: RunState): boolean {
  const isRecent = (position: number) =>
    [-1, state.changes.length - 1].includes(state.changes.indexOf('ending', position));
  const answers = state.iterations.flatMap(({ calls }) => calls.flatMap(({ answered }) => answered ?? []));
  return isAwaited(caller, state) || answers.some(({ by, position }) => by === caller.owner && isRecent(position));
}

export function idempotencyKey({ owner }: Caller, key: string | undefined, asked: unknown): IdempotencyKey | undefined {
  return key === undefined ? undefined : { owner, key, hash: hashOf(asked) };
}
