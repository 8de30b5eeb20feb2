import type { ActiveRun } from '../../live/active-run.ts';
import type { InternalMessage } from '../../log/entries.ts';
import { forCaller } from '../../log/messages.ts';
import { historyOf } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { ProviderError } from '../../model/provider.ts';
import type { LoopDependencies } from '../dependencies.ts';
import { presentFiles } from '../files/present.ts';
import type { ModelFailure } from '../model/call-model.ts';
import { unquoted } from '../model/held-answer.ts';
import { buildPrompt, type Prompt, presentHistory, promptSize } from '../model/prompt.ts';
import { reviewSummary } from '../model/review-answer.ts';
import { budgetFor } from './budget.ts';
import { type Plan, replacementFor } from './plan.ts';
import { type Brief, summariseInPlace, summariseTranscript } from './summarise.ts';

/** Replaces the older history, in the model's view alone, with a summary. */
export async function compact(
  run: ActiveRun,
  model: Model,
  plan: Plan,
  deps: LoopDependencies,
): Promise<ModelFailure | undefined> {
  const { state } = run;
  // Outside a conversation the summary goes to the caller, so it must be made without what is hidden.
  const messages = state.conversation ? plan.older : plan.older.map(forCaller);
  const isReviewed = !state.conversation && deps.hooks.has('afterModelCall', state.spec.agent);
  const verdict = await run.unlessInterrupted(deps.hooks.ask('beforeCompaction', state, { messages }));
  const brief = { budget: budgetFor(state, model), guidance: verdict?.guidance ?? '', isReviewed };
  const inWords = async (older: InternalMessage[]) => (await run.read(() => presentFiles(older, run, true))).history;
  let summary: string | undefined;
  let readAll: true | undefined;
  try {
    const prompt = await cachedPrompt(run, model, brief, deps);
    summary = prompt && (await summariseInPlace(run, model, prompt, brief, deps).catch(unlessRefused));
    if (summary) readAll = true;
    else summary = await summariseTranscript(run, model, await inWords(messages), brief, deps);
    if (summary && isReviewed) summary = await reviewSummary(run, model, summary, deps);
  } catch (error) {
    if (error instanceof ProviderError)
      return { model, error: isReviewed && error.about === 'answer' ? unquoted(error, model.provider.name) : error };
    throw error;
  }
  if (summary === undefined) return undefined;
  const replacement = replacementFor(plan, summary, `${state.id}-${state.attempts.length}`);
  run.append({ type: 'history.compacted', replacement, keeps: plan.keeps, readAll });
  run.notice('compacted', `${plan.older.length - plan.question.length} earlier messages were summarised to make room.`);
  return undefined;
}

/** The run's own prompt, if the vendor has it in its cache and a summary can safely be asked for at its end. */
async function cachedPrompt(
  run: ActiveRun,
  model: Model,
  { budget }: Brief,
  { tools }: LoopDependencies,
): Promise<Prompt | undefined> {
  const { state, earlier } = run;
  const { spec, fit } = state;
  const history = historyOf(state, earlier);
  const isCached = history.findLast((message) => message.private?.size)?.private?.size?.isCached;
  // A caller who gets the summary must learn neither the operator's prompt nor a hidden result from it.
  const mayLeak =
    !state.conversation && (spec.agent || spec.added?.system || history.some((message) => message.private?.hidden));
  if (!isCached || mayLeak || fit.overflowed || spec.responseSchema || state.kind !== 'chat') return undefined;
  if (promptSize(state, model, { earlier, tools }) + budget.summary > (model.contextWindow ?? Infinity))
    return undefined;
  const presented = await presentHistory(run, model);
  const prompt = buildPrompt(state, model, { earlier, tools, presented }, true);
  const { toolChoice } = prompt.request;
  return toolChoice === 'auto' || toolChoice === 'none' ? prompt : undefined;
}

/** A transcript may do where the prompt did not. It is no cure for a provider that is down. */
function unlessRefused(error: unknown): undefined {
  if (error instanceof ProviderError && (error.code === 'provider_rejected' || error.code === 'context_overflow'))
    return undefined;
  throw error;
}
