import type { ActiveRun } from '../live/active-run.ts';
import { waitingCalls } from '../log/calls.ts';
import { type RunState, timeTaken } from '../log/state.ts';
import { clock, type Timer } from '../support/clock.ts';
import type { LoopDependencies } from './dependencies.ts';

/** Time does not count while a run is queued or paused, or has lost its driver. It does while its children work. */
export function startTimeout(run: ActiveRun, deps: LoopDependencies): Timer | undefined {
  const { spec } = run.state;
  const limit = timeLimitOf(run.state, deps);
  if (limit === Infinity) return undefined;
  if (spec.timeoutMs && spec.timeoutMs > limit)
    run.noticeOnce('setting_ignored', `timeout_ms is cut to ${limit}, which is this server's RUN_TIMEOUT_MS.`);
  const message = `The run did not finish within ${limit} ms.`;
  const fail = () => run.fail({ code: 'timeout', message, retryable: false });
  const left = limit - timeTaken(run.state);
  return left > 0 ? clock.after(left, fail) : void fail();
}

/** A pause between steps has no call that waits, and lasts as long as one would. */
export function pauseExpiry(state: RunState, { limits }: LoopDependencies): number {
  const expiry = firstExpiry(state);
  return expiry === Infinity ? clock.now() + limits.waitTimeoutMs : expiry;
}

/** For a run that waits for its children: when its time is up or, at the root, when one of the tree's waits is. */
export function wakeTime(state: RunState, deps: LoopDependencies): number | undefined {
  if (state.stopping) return undefined;
  const timeUp = clock.now() + timeLimitOf(state, deps) - timeTaken(state);
  const time = state.parent ? timeUp : Math.min(timeUp, firstExpiry(state));
  return time === Infinity ? undefined : Math.ceil(time);
}

const firstExpiry = (state: RunState) => Math.min(...waitingCalls(state).flatMap(({ wait }) => wait?.expiresAt ?? []));

const timeLimitOf = ({ spec }: RunState, { limits }: LoopDependencies) =>
  Math.min(spec.timeoutMs ?? Infinity, limits.runTimeoutMs || Infinity);
