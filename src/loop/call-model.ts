import { setTimeout as sleep } from 'node:timers/promises';
import { ProviderError } from '../model/provider.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { RunFailure } from '../runs/entries.ts';
import { toolOf } from '../tools/client-tool.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import { attemptCall } from './attempt.ts';
import { noticeOnce } from './notice.ts';
import { buildPrompt } from './prompt.ts';
import type { Services } from './services.ts';

const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 8000;
const MAX_RETRY_AFTER_MS = 30_000;

/** One model call, with its retries. It leaves the run with one more iteration, or stopping. */
export async function callModel(run: ActiveRun, { models, tools, limits }: Services): Promise<void> {
  const { state } = run;
  const model = models.find(state.spec.model);
  if (!model) {
    return fail(run, {
      code: 'provider_rejected',
      message: `The provider of ${state.spec.model} is no longer configured.`,
      retryable: false,
    });
  }
  reportMissingTools(run, tools);

  for (let retries = 0; !run.interrupted; retries++) {
    const result = await attemptCall(run, model, () => buildPrompt(run, model, tools), limits.stallTimeoutMs);
    const { attempt, outcome } = result;
    if (outcome) {
      const providerState =
        outcome.state === undefined ? undefined : { provider: model.provider.name, data: outcome.state };
      return run.append({ type: 'model.finished', attempt, finish: outcome.finish, state: providerState });
    }
    const { error } = result;
    if (run.interrupted || !(error instanceof ProviderError && error.retryable && retries < limits.providerRetries)) {
      run.append({ type: 'model.stopped', attempt });
      if (run.interrupted) return;
      if (!(error instanceof ProviderError)) throw error;
      return fail(run, {
        code: error.code,
        message: error.message,
        retryable: error.retryable,
        requestId: attempt.requestId,
      });
    }
    const waitMs = backoff(error, retries);
    run.append({ type: 'model.discarded', attempt });
    run.append({
      type: 'notice',
      code: 'retry',
      content: `Trying again in ${(waitMs / 1000).toFixed(1)} s: ${error.message}`,
    });
    await run.unlessInterrupted(sleep(waitMs, undefined, { ref: false }));
  }
}

function reportMissingTools(run: ActiveRun, registry: ToolRegistry): void {
  const { tools, unavailable = [] } = run.state.spec;
  const report = (content: string) => noticeOnce(run, 'tool_unavailable', content);
  for (const source of unavailable) report(`The tools of ${source} cannot be reached just now.`);
  for (const name of tools) if (!toolOf(run.state.spec, registry, name)) report(`The tool ${name} is no longer there.`);
}

function fail(run: ActiveRun, failure: RunFailure): void {
  run.append({ type: 'run.stopping', outcome: { failure } });
}

function backoff({ retryAfterMs }: ProviderError, retries: number): number {
  if (retryAfterMs !== undefined) return Math.min(retryAfterMs, MAX_RETRY_AFTER_MS);
  // Jitter, so that runs which failed together do not come back together.
  return Math.min(FIRST_BACKOFF_MS * 2 ** retries, MAX_BACKOFF_MS) * (0.75 + Math.random() / 4);
}
