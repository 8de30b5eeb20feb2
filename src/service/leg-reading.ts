import type { Feed } from '../live/feed.ts';
import { type Feeds, noSuchRun } from '../live/feeds.ts';
import { Reader } from '../live/reader.ts';
import type { LegRequest } from '../log/entries.ts';
import { iterationOf, type Tail } from '../log/posted-history.ts';
import type { RunState } from '../log/state.ts';
import { callIdOf, isRelayed } from '../protocol/call-ids.ts';
import type { Step } from '../protocol/events.ts';
import type { JsonObject } from '../support/json.ts';

/** One leg of a run to send, and which of the run's steps its client lacks. */
export interface Reading {
  reader: Reader;
  /** From 0. */
  leg: number;
  createdAt: number;
  echo?: JsonObject;
  isNew(step: Step): boolean;
}

export const FROM_THE_START = { after: 0, appendOnly: true };

/** `posted` has begun the leg, and the run may not have read it yet. */
export function readingOf(
  feed: Feed,
  leg: number,
  { tail, posted }: { tail?: Tail; posted?: LegRequest } = {},
): Reading {
  const { state } = feed;
  return {
    reader: new Reader(feed, { ...FROM_THE_START, leg: { number: leg, spec: posted?.spec } }),
    leg,
    createdAt: state.legs[leg]?.at ?? posted?.at ?? state.createdAt,
    echo: (state.legs[leg] ?? posted)?.asked?.echo,
    isNew: tail && !state.spec.unattended ? newsSince(state, tail) : stepsOfLeg(state, leg),
  };
}

/** Lends out the run as it stood when this leg ended, or as it stands if the leg has not. */
export async function atEndOf<T>(feeds: Feeds, feed: Feed, leg: number, work: (feed: Feed) => T): Promise<T> {
  const { id, legs } = feed.state;
  if (!legs[leg] && !isUnread(feed, leg)) throw noSuchRun(id);
  const pausedAt = legs[leg]?.pausedAt;
  return pausedAt === undefined ? work(feed) : feeds.useAsAt(feed, pausedAt, work);
}

export async function untilRead(feed: Feed, leg: number): Promise<void> {
  if (!isUnread(feed, leg)) return;
  for await (const _ of new Reader(feed, { after: feed.committed })) if (!isUnread(feed, leg)) return;
}

/** A leg's id is given out once its request is in the inbox, which may be before the run has read it. */
const isUnread = ({ state, posted }: Feed, leg: number) => leg === state.legs.length && posted > state.inboxRead;

/** Without the results that began it, which are its client's own. */
function stepsOfLeg({ legs }: RunState, leg: number): Reading['isNew'] {
  return ({ index, iteration, type }) => {
    const [own, next] = [legs[leg], legs[leg + 1]];
    if (!own || index < own.steps || index >= (next?.steps ?? Infinity)) return false;
    return type !== 'tool_result' || iteration > own.iterations;
  };
}

/**
 * A client that sees every call may have missed a leg, or been answered by an approver elsewhere. It has everything up
 * to the iteration that made its last calls, except the results that it did not send.
 */
function newsSince(state: RunState, { callIds, results }: Tail): Reading['isNew'] {
  const known = new Set(callIds);
  const iteration = iterationOf(state, callIds) + 1;
  return (step) => {
    if (step.iteration > iteration) return true;
    const callId = callIdOf(state.id, step);
    // A descendant's call may have come after the client's last request.
    if (step.iteration === iteration && isRelayed(step) && !known.has(callId)) return true;
    return step.type === 'tool_result' && known.has(callId) && !results.has(callId);
  };
}

export const hasRecovery = (steps: Step[]): boolean =>
  steps.some((step) => step.type === 'notice' && step.code === 'recovered');
