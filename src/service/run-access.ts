import type { Feed } from '../live/feed.ts';
import { type Feeds, noSuchRun } from '../live/feeds.ts';
import { Reader } from '../live/reader.ts';
import type { RunState } from '../log/state.ts';
import type { Caller } from '../policy/caller.ts';
import type { RunStatus } from '../protocol/events.ts';
import { Refusal } from '../protocol/refusal.ts';
import { CANCEL } from '../store/inbox-store.ts';
import { clock } from '../support/clock.ts';

/** How long a cancel waits to see the run end. It takes longer only where the run's node has died. */
const CANCEL_WAIT_MS = 2000;

/** Lends out a run of the caller's, or one that they have other business with. Any other does not exist. */
export function useRun<T>(
  feeds: Feeds,
  caller: Caller,
  id: string,
  work: (feed: Feed) => T | Promise<T>,
  hasBusiness?: (caller: Caller, state: RunState) => boolean,
): Promise<T> {
  return feeds.use(id, (feed) => {
    const { owner, parent } = feed.state;
    // Others do their business with a tree at its root.
    if (parent?.hidden || (owner !== caller.owner && (parent || !hasBusiness?.(caller, feed.state))))
      throw noSuchRun(id);
    return work(feed);
  });
}

/** A child can be read and cancelled by itself. All else is done to its whole tree. */
export function checkRoot({ parent }: RunState, verb: string): void {
  if (parent) throw new Refusal('invalid_request', `This is a child run: ${verb} its root, ${parent.rootId}, instead.`);
}

/** Returns the run's status once it has ended, or when the wait for that is over. */
export async function cancelRun(feeds: Feeds, feed: Feed): Promise<RunStatus> {
  if (feed.state.ended) return feed.status;
  await feeds.post(feed, [CANCEL]);
  const reader = new Reader(feed, { after: feed.committed });
  const timer = clock.after(CANCEL_WAIT_MS, () => reader.close());
  await reader.ending();
  clock.cancel(timer);
  return feed.status;
}
