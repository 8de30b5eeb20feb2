import type { ActiveRun } from '../../live/active-run.ts';
import { isOverBudget } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { ProviderError } from '../../model/provider.ts';
import { backoff, sleep } from '../../support/timers.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { type AttemptResult, attemptCall, type Question } from './attempt.ts';
import type { AttemptSink } from './attempt-sink.ts';
import { chargeTokens, reservationFor, reserveTokens } from './daily-tokens.ts';

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8000;
/** Long enough for a quota that is counted by the minute. */
const MAX_RETRY_AFTER_MS = 90_000;

/** Asks one model, again where that may help. The last attempt is the caller's to log; there is none if the run is stopped, or out of budget, in between. */
export async function askWithRetries<Sink extends AttemptSink>(
  run: ActiveRun,
  model: Model,
  question: Question<Sink>,
  deps: LoopDependencies,
): Promise<AttemptResult<Sink> | undefined> {
  const { limits, health, dailyTokens } = deps;
  for (let retries = 0; !run.interrupted && !isOverBudget(run.state); retries++) {
    if (dailyTokens) await reserveTokens(run, reservationFor(question(model).request, model, dailyTokens), dailyTokens);
    if (run.interrupted) break;
    const result = await attemptCall(run, model, question, deps);
    const error = result.outcome ? undefined : result.error;
    if (run.interrupted) return result;
    if (!(error instanceof ProviderError && error.retryable && retries < limits.providerRetries)) {
      health.note(model.provider.name, error);
      return result;
    }
    const waitMs = waitBefore(error, retries);
    run.append({ type: 'model.discarded', attempt: { ...result.attempt, error: error.code } });
    run.notice('retry', `Trying again in ${(waitMs / 1000).toFixed(1)} s: ${error.message}`);
    await chargeTokens(run, deps);
    await run.unlessInterrupted(sleep(waitMs, { ref: false }));
  }
  return undefined;
}

function waitBefore({ retryAfterMs }: ProviderError, retries: number): number {
  if (retryAfterMs !== undefined) return Math.min(retryAfterMs, MAX_RETRY_AFTER_MS);
  // Jitter, so that runs which failed together do not come back together.
  return backoff(retries, FIRST_BACKOFF_MS, MAX_BACKOFF_MS) * (0.75 + Math.random() / 4);
}
