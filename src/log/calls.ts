import type { Wait } from './entries.ts';
import type { Answer, Call, Child, Iteration, RunState } from './state.ts';

// Where a run's calls and children stand.

export const isWaiting = ({ wait, reply, result }: Call): boolean => wait !== undefined && !reply && !result;

export const isDeferred = ({ wait }: Pick<Call, 'wait'>): boolean => wait?.kind === 'callback';

export const isQuestion = (wait?: Wait): boolean => wait?.kind === 'input' || wait?.kind === 'sign_in';

/** Of a call without a result: its tool is at work, or was when its driver died. */
export const isUnderWay = ({ started }: Call): boolean => started !== undefined && !started.isSuspended;

/** Of a call without a result: its tool waits for an answer in the memory of one node. */
export const isHeld = ({ started, suspension }: Call): boolean => Boolean(started?.isSuspended && suspension?.isHeld);

/** The calls that have no result yet. Only the last iteration can have any. */
export function openCalls(state: RunState): Call[] {
  return state.iterations.at(-1)?.calls.filter((call) => !call.result) ?? [];
}

export const awaitsCallback = (state: RunState): boolean => waitingCalls(state).some(isDeferred);

/** Whether a pause now would wait for nothing that the one before did not. */
export function wouldRepeatPause(state: RunState): boolean {
  const waiting = waitingCalls(state);
  return waiting.length > 0 && waiting.every(({ wait, pausedFor }) => wait === pausedFor);
}

export const hasOpenCalls = (state: RunState): boolean => (state.iterations.at(-1)?.unfinished ?? 0) > 0;

/** By halving: an answer can have thousands of calls, and they are in the order of their steps. */
export function findCall(answer: Pick<Answer, 'calls'> | undefined, step: number): Call | undefined {
  const calls = answer?.calls ?? [];
  for (let low = 0, high = calls.length; low < high; ) {
    const middle = (low + high) >> 1;
    const call = calls[middle] as Call;
    if (call.step === step) return call;
    if (call.step < step) low = middle + 1;
    else high = middle;
  }
  return undefined;
}

/** An iteration's calls as callers see them: with those of descendants. */
export const shownCalls = ({ calls, relayed }: Pick<Iteration, 'calls' | 'relayed'>): Call[] =>
  relayed ? [...calls, ...relayed] : calls;

export function findShownCall({ iterations }: RunState, step: number): Call | undefined {
  const iteration = iterations.findLast(({ calls }) => (calls[0]?.step ?? Infinity) <= step);
  return findCall(iteration, step) ?? findCall({ calls: iteration?.relayed ?? [] }, step);
}

/** All that waits for someone outside, in the run or below it. */
export function waitingCalls({ iterations }: RunState): Call[] {
  const last = iterations.at(-1);
  return last ? shownCalls(last).filter(isWaiting) : [];
}

export const awaitsChild = ({ child }: Call): boolean => child !== undefined && !child.result;

/** Of a call without a result: its driver can get on with it. */
export const isReady = (call: Call): boolean => !isWaiting(call) && !awaitsChild(call);

/** They may be of an iteration that has been undone. */
export const liveChildren = ({ children }: RunState): Child[] =>
  [...(children?.values() ?? [])].filter(({ result }) => !result);

/** Whether a live child will report again without anyone's answer. */
export const isAtWork = ({ isPaused, isCancelled, relayed }: Child): boolean =>
  !isPaused || isCancelled || [...relayed.values()].some(({ via }) => via?.isAnswerOnItsWay);

export const awaitedRoles = (state: RunState): string[] => [
  ...new Set(waitingCalls(state).flatMap(({ wait }) => wait?.role ?? [])),
];
