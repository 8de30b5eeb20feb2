import type { ActiveRun } from '../../live/active-run.ts';
import { isDeferred, isUnderWay } from '../../log/calls.ts';
import type { Call } from '../../log/state.ts';
import { clock } from '../../support/clock.ts';
import { failure, type RawResult } from '../../tools/result.ts';
import type { LoopDependencies } from '../dependencies.ts';

/** Makes a call wait for its callback. Returns the result if that has come already. */
export function defer(
  run: ActiveRun,
  call: Call,
  { limits }: LoopDependencies,
  { timeoutMs = limits.waitTimeoutMs, durationMs }: { timeoutMs?: number; durationMs?: number } = {},
): RawResult | undefined {
  run.append({ type: 'call.deferred', step: call.step, expiresAt: clock.now() + Math.ceil(timeoutMs), durationMs });
  return resultOfCallback(call);
}

/** A tool that a crash cut off may have sent its token. It is run again only if that is safe, and still of use. */
export const isLeftToCallback = (call: Call): boolean =>
  isDeferred(call) ||
  (isUnderWay(call) && call.callback !== undefined && (!call.started?.repeatable || call.callback.reply !== undefined));

export function resultOfCallback({ callback: { reply, durationMs } = {} }: Call): RawResult | undefined {
  if (reply?.type === 'result')
    return { content: String(reply.result), code: reply.success ? undefined : 'failed', durationMs };
  return reply && { ...failure('timeout', 'The tool began its work, but no result came in time.', true), durationMs };
}
