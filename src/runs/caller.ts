import type { IdempotencyKey } from '../store/idempotency.ts';
import { hashOf, type JsonObject } from '../support/json.ts';
import type { RunOrigin } from './entries.ts';
import type { Feed } from './feed.ts';
import { type Feeds, noSuchRun } from './feeds.ts';

/** Who owns everything where nobody has to say who they are. */
export const LOCAL_OWNER = 'local';

export interface Caller {
  owner: string;
  claims?: JsonObject;
  origin?: RunOrigin;
}

/** Lends out a run of the caller's. Anyone else's does not exist. */
export function useRun<T>(feeds: Feeds, caller: Caller, id: string, work: (feed: Feed) => T | Promise<T>): Promise<T> {
  return feeds.use(id, (feed) => {
    if (feed.state.owner !== caller.owner) throw noSuchRun(id);
    return work(feed);
  });
}

export function idempotencyKey({ owner }: Caller, key: string | undefined, asked: unknown): IdempotencyKey | undefined {
  return key === undefined ? undefined : { owner, key, hash: hashOf(asked) };
}
