import type { RunStatus } from '../protocol/events.ts';
import type { RunListing } from '../protocol/resources.ts';
import type { WebhookEvent } from '../protocol/webhooks.ts';
import { type Spending, spendingOf } from './booking.ts';
import { awaitedRoles, isHeld, isWaiting, openCalls, shownCalls } from './calls.ts';
import type { InternalMessage, Logged, Settlement } from './entries.ts';
import { isFiltered } from './filtered.ts';
import { type Call, messageCount, type RunState } from './state.ts';
import { listingOf, statusAfter } from './views.ts';
import { webhookEventOf } from './webhook-events.ts';

/** A run that is `waiting` for its children needs no node, and callers see it as running. */
export type StoredStatus = RunStatus | 'waiting';

export const shownStatus = (status: StoredStatus): RunStatus => (status === 'waiting' ? 'running' : status);

/** What the store must know, beside the log, of a run that pauses, waits or ends. */
export interface Settling {
  owner: string;
  status: StoredStatus;
  /** Absent where the run is ended without being read. */
  listing?: RunListing;
  inboxRead: number;
  /** The run's tokens so far, which its owner is charged. */
  tokensUsed: number;
  /** For the ledger. Where it is absent, the run is booked from its log soon after. */
  spending?: Spending;
  /** The roles whose approval it waits for. Absent where it never has. */
  roles?: string[];
  /** The sign-ins that it waits for. Absent where no tool has ever made it wait. */
  signIns?: SignInWait[];
  /** When a pause expires. */
  wakeAt?: number;
  /** This node holds a tool's open work, so the run is to come back to it. */
  returnsHere?: boolean;
  /** What a run that ends leaves to its conversation. */
  turn?: TurnEnd;
  /** Called only where there are receivers. */
  webhookEvent?(): WebhookEvent | undefined;
}

export interface SignInWait {
  /** The connection's. */
  name: string;
  /** A sign-in that gives any other grant ends the wait. */
  refusedGrant: string;
}

export interface TurnEnd {
  messages: InternalMessage[];
  /** The index in the run of the first of them. */
  from: number;
  /** A provider refused the prompt that ended with the last message before these. */
  wasFiltered?: boolean;
  /** What models read from now on, in place of all but the branch's last `keeps` messages. */
  summary?: { replacement: InternalMessage[]; keeps: number };
}

export function settlingOf(state: RunState, settlement: Logged<Settlement>): Settling {
  const { inboxRead, conversation, messages, input } = state;
  const ended = settlement.type === 'run.ended' ? settlement : undefined;
  const status = storedStatusAfter(settlement);
  const common = {
    status,
    listing: listingOf({ ...state, ended }, shownStatus(status)),
    owner: state.owner,
    inboxRead,
    webhookEvent: () => webhookEventOf(state, settlement),
    tokensUsed: state.tokensUsed,
    spending: spendingOf(state, settlement.at, ended && statusAfter(ended.outcome)),
    // A descendant's calls are answered at the root.
    roles: !state.parent && everWaitedForRole(state) ? awaitedRoles(state) : undefined,
    signIns: wasEverSuspended(state) ? openCalls(state).flatMap((call) => signInWaitOf(call) ?? []) : undefined,
  };
  if (settlement.type !== 'run.ended')
    return { ...common, wakeAt: wakeAtOf(state, settlement), returnsHere: openCalls(state).some(isHeld) };
  // If a summary did not cure an overflow, the history was not its cause, and should not pay for it.
  const inVain = 'failure' in settlement.outcome && settlement.outcome.failure.code === 'context_overflow';
  const last = inVain ? undefined : state.compactions.at(-1);
  const summary = last && { replacement: last.replacement, keeps: messageCount(state) - last.from };
  const wasFiltered =
    'failure' in settlement.outcome && settlement.outcome.failure.filtered && !messages.some(isFiltered);
  return {
    ...common,
    turn: conversation && { messages, from: input.length, wasFiltered, summary },
  };
}

function storedStatusAfter(settlement: Settlement): StoredStatus {
  if (settlement.type === 'run.ended') return statusAfter(settlement.outcome);
  return settlement.type === 'run.paused' ? 'paused' : 'waiting';
}

/** It is the root that ends the waits of a whole tree, so that an expiry and an answer cannot both win. */
function wakeAtOf({ parent }: RunState, settlement: Exclude<Settlement, { type: 'run.ended' }>): number | undefined {
  if (settlement.type === 'run.waiting') return settlement.wakeAt;
  return parent ? undefined : settlement.expiresAt;
}

const everWaitedForRole = ({ iterations, undone }: RunState) =>
  [...iterations, ...undone].some((each) =>
    shownCalls(each).some(({ wait, approval }) => wait?.role ?? approval?.role),
  );

const wasEverSuspended = ({ iterations, undone }: RunState) =>
  [...iterations, ...undone].some(({ calls }) => calls.some(({ suspension }) => suspension));

export function signInWaitOf(call: Call): SignInWait | undefined {
  const { wait, suspension } = call;
  if (!isWaiting(call) || wait?.kind !== 'sign_in' || !wait.connection) return undefined;
  return { name: wait.connection, refusedGrant: suspension?.refusedGrant ?? '' };
}
