import type { ActiveRun } from '../../live/active-run.ts';
import type { Attempt, Completion, InternalMessage } from '../../log/entries.ts';
import { suspectsIn } from '../../log/filtered.ts';
import { historyOf } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { type ModelOutcome, ProviderError } from '../../model/provider.ts';
import { HistoryEstimate } from '../../model/tokens.ts';
import type { Step } from '../../protocol/events.ts';
import { toolOf } from '../calls/lookup.ts';
import { budgetFor } from '../compaction/budget.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { AnswerCut } from './answer-limit.ts';
import { AnswerWriter } from './answer-writer.ts';
import { isUnsent } from './attempt.ts';
import { SMALLEST_WINDOW, wasPromptCut } from './cut-prompt.ts';
import { HeldAnswer } from './held-answer.ts';
import { buildPrompt, type PromptSources, presentHistory } from './prompt.ts';
import { askWithRetries } from './retry.ts';
import { reviewAnswer } from './review-answer.ts';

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
  reportMissingTools(run, model, deps);
  reportEarlierCompaction(run, model);
  const presented = await presentHistory(run, model);
  for (const { code, content } of presented?.notices ?? []) run.noticeOnce(code, content);
  const sources = { earlier: run.earlier, tools: deps.tools, presented };
  const result = await askForAnswer(run, model, sources, deps);
  if (!result) return undefined;
  if (!result.outcome) return noteError(run, model, result.attempt, result.error);
  const { attempt, outcome, sink } = result;
  if (outcome.finish === 'refusal' && sink.steps.length === 0 && suspectsIn(run.state.input).length > 0) {
    const error = new ProviderError('provider_rejected', `${model.id} refused.`, { about: 'content' });
    return { model, attempt, error };
  }
  const history = historyOf(run.state, run.earlier);
  const estimate = () => run.memoFor(model.id).get(HistoryEstimate).of(history);
  const isCut = wasPromptCut(attempt, estimate, () => buildPrompt(run.state, model, sources).request);
  const completion = completionOf(model, outcome, sink, history);
  if (sink instanceof HeldAnswer) await reviewAnswer(run, sink, attempt, completion, deps);
  else run.append({ type: 'model.finished', attempt, ...completion });
  if (isCut) reportCut(run, model, attempt.tokens.prompt);
  return undefined;
}

/** Asks once more where the model calls a tool although it was told not to, and where it says nothing. */
async function askForAnswer(run: ActiveRun, model: Model, sources: PromptSources, deps: LoopDependencies) {
  const Writer = deps.hooks.has('afterModelCall', run.state.spec.agent) ? HeldAnswer : AnswerWriter;
  const ask = (insists: boolean) => {
    const question = () => {
      const prompt = buildPrompt(run.state, model, sources, insists);
      return { request: prompt.request, sink: new Writer(run, prompt), notes: prompt.notes };
    };
    return askWithRetries(run, model, question, deps);
  };
  let result = await ask(false);
  if (result?.outcome && result.sink.asked.pleadsForAnswer && result.sink.steps.some(isCallToRun)) {
    run.append({ type: 'model.discarded', attempt: result.attempt });
    result = await ask(true);
  }
  if (result?.outcome?.finish === 'stop' && isWorthAnotherTry(run, result.sink)) {
    run.append({ type: 'model.discarded', attempt: result.attempt });
    run.notice('retry', 'Trying again: the model said nothing after its tools had run.');
    result = await ask(result.sink.asked.pleadsForAnswer);
  }
  return result;
}

function completionOf(model: Model, given: ModelOutcome, answer: AnswerWriter, history: InternalMessage[]): Completion {
  // The provider's state is that of all it wrote, so it does not go with an answer that a stop text has cut.
  const { finish, state }: ModelOutcome = answer.wasStopped ? { finish: 'stop' } : given;
  const { notes } = answer.asked;
  return {
    finish,
    state: state === undefined ? undefined : { provider: model.provider.name, data: state },
    summaryId: history[0]?.private?.summaryId,
    notes: notes.length > 0 ? notes : undefined,
  };
}

/** Logs an attempt that ended early, unless it is a failure of the provider's, which `decide` must hear of. */
function noteError(run: ActiveRun, model: Model, attempt: Attempt, error: unknown): ModelFailure | undefined {
  if (isUnsent(error)) {
    run.append({ type: 'model.discarded', attempt });
    return undefined;
  }
  // A run that stops runs none of the answer's calls, of which there may be thousands.
  if (error instanceof AnswerCut) run.stop({ reason: error.stopReason });
  if (!run.interrupted && error instanceof ProviderError)
    return { model, error, attempt: { ...attempt, error: error.code } };
  run.append({ type: 'model.stopped', attempt });
  if (error instanceof AnswerCut) run.notice('answer_cut', error.message);
  if (!run.interrupted) throw error;
  return undefined;
}

/** Models now and then fall silent after a tool. A caller of `/chat` is told so, but OpenAI's protocols have no word for it. */
function isWorthAnotherTry({ state, earlier }: ActiveRun, answer: AnswerWriter): boolean {
  const { spec, iterations } = state;
  if (!spec.unattended || spec.stop || historyOf(state, earlier).at(-1)?.role !== 'tool') return false;
  // Taking thinking back can fail a stream, which is too much where the client knows the results, and silence may be meant.
  const hasUnseenResults = iterations.at(-1)?.calls.some(({ wait }) => wait?.kind !== 'client_tool');
  return answer.steps.every(({ type }) => hasUnseenResults && type === 'thinking');
}

const isCallToRun = (step: Step) => step.type === 'tool_call' && !step.hosted;

function reportMissingTools(run: ActiveRun, model: Model, { tools }: LoopDependencies): void {
  const { spec } = run.state;
  const report = (content: string) => run.noticeOnce('tool_unavailable', content);
  for (const source of spec.unavailable ?? []) report(`The tools of ${source} cannot be reached just now.`);
  for (const name of spec.uncallable ?? []) report(`The tool ${name} is left out: no arguments can fit its schema.`);
  if (spec.search?.notice) run.noticeOnce('tools_deferred', spec.search.notice);
  for (const name of spec.tools) {
    const tool = toolOf(spec, tools, name);
    if (!tool) report(`The tool ${name} is no longer there.`);
    else if (tool.hosted?.has(model.provider.name) === false)
      report(`The tool ${name} cannot be used with ${model.id}.`);
  }
}

function reportEarlierCompaction(run: ActiveRun, model: Model): void {
  const wish = run.state.spec.compactAtTokens;
  if (wish === undefined) return;
  const { prompt } = budgetFor(run.state, model, Infinity);
  if (prompt >= wish) return;
  const why = `three quarters of the window of ${model.id}`;
  run.noticeOnce('setting_ignored', `compact_at_tokens is cut to ${Math.floor(prompt)}, which is ${why}.`);
}

/** The rest of the run treats it as an overflow, and so compacts. */
function reportCut(run: ActiveRun, { id }: Model, tokens: number): void {
  run.append({ type: 'context.overflowed', window: Math.max(tokens, SMALLEST_WINDOW) });
  run.notice(
    'prompt_cut',
    `${id} read only ${tokens} tokens of a longer prompt, so it may have missed earlier messages. Raise the context size of its server, or set the model's contextWindow in the config.`,
  );
}
