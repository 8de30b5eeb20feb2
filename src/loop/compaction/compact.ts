import type { ActiveRun } from '../../live/active-run.ts';
import { forCaller } from '../../log/messages.ts';
import type { Model } from '../../model/catalog.ts';
import { ProviderError } from '../../model/provider.ts';
import type { LoopDependencies } from '../dependencies.ts';
import type { ModelFailure } from '../model/call-model.ts';
import { budgetFor } from './budget.ts';
import { type Plan, replacementFor } from './plan.ts';
import { summarise } from './summarise.ts';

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
  const guidance = (await run.unlessInterrupted(deps.hooks.ask('beforeCompaction', state, { messages }))) ?? '';
  let summary: string | undefined;
  try {
    summary = await summarise(run, model, messages, { budget: budgetFor(state, model), guidance }, deps);
  } catch (error) {
    if (error instanceof ProviderError) return { model, error };
    throw error;
  }
  if (summary === undefined) return undefined;
  const replacement = replacementFor(plan, summary, `${state.id}-${state.attempts.length}`);
  run.append({ type: 'history.compacted', replacement, keeps: plan.keeps });
  run.notice('compacted', `${plan.older.length - plan.question.length} earlier messages were summarised to make room.`);
  return undefined;
}
