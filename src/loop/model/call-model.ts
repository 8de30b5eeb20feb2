import type { ActiveRun } from '../../live/active-run.ts';
import type { Attempt } from '../../log/entries.ts';
import { historyOf } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { ProviderError } from '../../model/provider.ts';
import { toolOf } from '../calls/client-tool.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { AnswerWriter } from './answer-writer.ts';
import { buildPrompt } from './prompt.ts';
import { askWithRetries } from './retry.ts';

/** A call that failed for good, after its retries. What is done about it is for `decide` to say. */
export interface ModelFailure {
  model: Model;
  error: ProviderError;
  /** The failed answer, which is not yet logged. A summary has none: its attempts are logged as they end. */
  attempt?: Attempt;
}

/** Asks the model for the next iteration's answer. */
export async function callModel(
  run: ActiveRun,
  model: Model,
  deps: LoopDependencies,
): Promise<ModelFailure | undefined> {
  const { state, earlier } = run;
  reportMissingTools(run, deps);
  const question = () => {
    const prompt = buildPrompt(state, model, { earlier, tools: deps.tools });
    return { request: prompt.request, sink: new AnswerWriter(run, prompt) };
  };
  const result = await askWithRetries(run, model, question, deps);
  if (!result) return undefined;
  const { attempt, outcome } = result;
  if (outcome) {
    const providerState =
      outcome.state === undefined ? undefined : { provider: model.provider.name, data: outcome.state };
    const summaryId = historyOf(state, earlier)[0]?.private?.summaryId;
    run.append({ type: 'model.finished', attempt, finish: outcome.finish, state: providerState, summaryId });
    return undefined;
  }
  const { error } = result;
  if (!run.interrupted && error instanceof ProviderError)
    return { model, error, attempt: { ...attempt, error: error.code } };
  run.append({ type: 'model.stopped', attempt });
  if (!run.interrupted) throw error;
  return undefined;
}

function reportMissingTools(run: ActiveRun, { tools }: LoopDependencies): void {
  const { spec } = run.state;
  const report = (content: string) => run.noticeOnce('tool_unavailable', content);
  for (const source of spec.unavailable ?? []) report(`The tools of ${source} cannot be reached just now.`);
  for (const name of spec.tools) if (!toolOf(spec, tools, name)) report(`The tool ${name} is no longer there.`);
}
