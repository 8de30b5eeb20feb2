import { compact, isDue, mayShrink } from '../compaction/compact.ts';
import type { Model } from '../model/catalog.ts';
import { hasOlderMedia } from '../model/media.ts';
import { ProviderError } from '../model/provider.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { Attempt } from '../runs/entries.ts';
import { toolOf } from '../tools/client-tool.ts';
import { AnswerWriter } from './answer-writer.ts';
import { currentModel, fallbackModel, switchTo } from './fallback.ts';
import { notice, noticeOnce } from './notice.ts';
import { buildPrompt, promptSize } from './prompt.ts';
import { askWithRetries } from './retry.ts';
import type { Services } from './services.ts';

/** Where an overflow does not name the window, it is taken to be this much of the prompt that did not fit. */
const GUESSED_WINDOW_SHARE = 0.7;
const SMALLEST_GUESSED_WINDOW = 2000;

/** Takes one step toward the next iteration: the model's answer, or what has to come before it can be had. */
export async function callModel(run: ActiveRun, services: Services): Promise<void> {
  const { state } = run;
  const model = currentModel(run, services);
  if (!model)
    return run.fail({
      code: 'provider_rejected',
      message: `The provider of ${state.model} is no longer configured.`,
      retryable: false,
    });
  if (isDue(run, model, services)) return compact(run, model, services);
  reportMissingTools(run, services);

  const question = () => {
    const prompt = buildPrompt(run, model, services.tools);
    return { request: prompt.request, sink: new AnswerWriter(run, prompt) };
  };
  const result = await askWithRetries(run, model, question, services);
  if (!result) return;
  const { attempt, outcome } = result;
  if (outcome) {
    const providerState =
      outcome.state === undefined ? undefined : { provider: model.provider.name, data: outcome.state };
    const summaryId = run.history()[0]?.private?.summaryId;
    return run.append({ type: 'model.finished', attempt, finish: outcome.finish, state: providerState, summaryId });
  }
  const { error } = result;
  if (!run.interrupted && error instanceof ProviderError)
    return recoverFrom(error, { ...attempt, error: error.code }, run, model, services);
  run.append({ type: 'model.stopped', attempt });
  if (!run.interrupted) throw error;
}

/** A smaller prompt, another model, or else the end of the run. */
function recoverFrom(error: ProviderError, attempt: Attempt, run: ActiveRun, model: Model, services: Services): void {
  if (error.code === 'context_overflow' && !run.state.overflowed) {
    const window =
      error.contextWindow ??
      Math.max(SMALLEST_GUESSED_WINDOW, Math.floor(promptSize(run, model, services.tools) * GUESSED_WINDOW_SHARE));
    if (mayShrink(run, model, window)) {
      run.append({ type: 'model.discarded', attempt });
      run.append({ type: 'context.overflowed', window });
      return;
    }
  }
  if (error.code === 'provider_rejected' && !run.state.dropsMedia && hasOlderMedia(run.history())) {
    run.append({ type: 'model.discarded', attempt });
    run.append({ type: 'media.dropped' });
    notice(run, 'retry', `Trying again without the earlier attachments: ${error.message}`);
    return;
  }
  const next = fallbackModel(run.state, services);
  run.append({ type: next ? 'model.discarded' : 'model.stopped', attempt });
  if (next) switchTo(run, next, true, error.message);
  else run.fail({ code: error.code, message: error.message, retryable: error.retryable, requestId: attempt.requestId });
}

function reportMissingTools(run: ActiveRun, { tools }: Services): void {
  const { spec } = run.state;
  const report = (content: string) => noticeOnce(run, 'tool_unavailable', content);
  for (const source of spec.unavailable ?? []) report(`The tools of ${source} cannot be reached just now.`);
  for (const name of spec.tools) if (!toolOf(spec, tools, name)) report(`The tool ${name} is no longer there.`);
}
