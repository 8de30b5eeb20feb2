import { NO_ANSWER } from '../../hooks/interventions.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import type { Attempt, Completion } from '../../log/entries.ts';
import type { Model } from '../../model/catalog.ts';
import { ProviderError } from '../../model/provider.ts';
import type { LoopDependencies } from '../dependencies.ts';
import type { HeldAnswer } from './held-answer.ts';

/** How often in a row a hook may have the model asked again. */
const MAX_RETRIES = 2;

/** Puts a whole answer to `afterModelCall`, and logs what that lets through. */
export async function reviewAnswer(
  run: ActiveRun,
  answer: HeldAnswer,
  attempt: Attempt,
  completion: Completion,
  { hooks, logger }: LoopDependencies,
): Promise<void> {
  const { state } = run;
  // The tokens are spent, whatever happens while the hook thinks.
  run.append({ type: 'answer.held', attempt, finish: completion.finish });
  await run.commit();
  if (run.interrupted) return;
  const given = { iteration: state.iterations.length + 1, model: attempt.model, ...answer.content() };
  const verdict = await run.unlessInterrupted(hooks.ask('afterModelCall', state, given));
  if (!verdict || run.interrupted) return;
  const { deny, retry, text = given.text } = verdict;
  if (deny !== undefined) run.append({ type: 'answer.denied', text: deny });
  else if (retry === undefined) {
    // The provider's state may hold the text that is replaced.
    const kept =
      text === given.text ? { open: answer.release(run) } : { open: answer.releaseAs(run, text), state: undefined };
    run.append({ type: 'answer.passed', ...completion, ...kept });
  } else if (state.feedback.length < MAX_RETRIES) {
    run.append({ type: 'answer.rejected', feedback: retry });
    run.notice('retry', 'Trying again: the answer did not pass a check.');
  } else {
    logger.warn({ run_id: state.id, hook: 'afterModelCall' }, `hook rejected ${MAX_RETRIES + 1} answers in a row`);
    run.append({ type: 'answer.denied', text: NO_ANSWER });
  }
  answer.tellNotices(run);
}

/** What the hook lets through of a summary that the caller will read. One that it stops has failed, and the run goes on. */
export async function reviewSummary(
  run: ActiveRun,
  { id: model }: Model,
  text: string,
  { hooks }: LoopDependencies,
): Promise<string | undefined> {
  const iteration = run.state.iterations.length + 1;
  const given = { iteration, model, text, thinking: '', calls: [], sources: [], isSummary: true as const };
  const verdict = await run.unlessInterrupted(hooks.ask('afterModelCall', run.state, given));
  if (!verdict || run.interrupted) return undefined;
  if ((verdict.deny ?? verdict.retry) !== undefined || verdict.text === '')
    throw new ProviderError('provider_rejected', 'The summary did not pass a check.');
  return verdict.text ?? text;
}
