import type { Verdict } from '../../hooks/interventions.ts';
import type { ActiveRun } from '../../live/active-run.ts';
import { historyOf, offeredBy } from '../../log/state.ts';
import { usageOf } from '../../log/views.ts';
import { quote } from '../../support/text.ts';
import { deferredOf } from '../calls/lookup.ts';
import type { LoopDependencies } from '../dependencies.ts';

/** Asks `beforeModelCall` how the next model call is to be made, and logs what it says. */
export async function directCall(run: ActiveRun, { hooks, models, tools: registry }: LoopDependencies): Promise<void> {
  const { state, earlier } = run;
  const { spec } = state;
  // The hook sees the real tools, and not the two that lead to deferred ones.
  const searchTools = spec.search ? [spec.search.find, spec.search.use] : [];
  const deferred = deferredOf(spec, registry)?.names() ?? [];
  const given = {
    iteration: state.iterations.length + 1,
    messages: historyOf(state, earlier).map(({ private: _, ...message }) => message),
    usage: usageOf(state.costs),
    model: state.usualModel ?? state.model,
    tools: [...spec.tools.filter((name) => !searchTools.includes(name)), ...deferred],
  };
  const check = ({ model, tools, toolChoice }: Verdict<'beforeModelCall'>) => {
    if (model !== undefined) models.resolve(model);
    if (typeof toolChoice === 'object' && !given.tools.filter(offeredBy(tools)).includes(toolChoice.name))
      throw new Error(`toolChoice names ${quote(toolChoice.name)}, which is not among the call's tools.`);
  };
  const verdict = await run.unlessInterrupted(hooks.ask('beforeModelCall', state, given, { check }));
  if (!verdict || run.interrupted) return;
  const { deny, model, tools: lists, toolChoice } = verdict;
  const tools = lists && deferred.some(offeredBy(lists)) ? lists.map((list) => [...list, ...searchTools]) : lists;
  if (deny !== undefined) run.append({ type: 'answer.denied', text: deny });
  else run.append({ type: 'model.directed', model: model && models.resolve(model).id, tools, toolChoice });
}
