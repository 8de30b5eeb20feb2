import type { Model } from '../model/catalog.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { RunState } from '../runs/state.ts';
import { notice } from './notice.ts';
import type { Services } from './services.ts';

/** The model for the next call: the run's current one, unless that is gone or resting and another remains. */
export function currentModel(run: ActiveRun, services: Services): Model | undefined {
  const { state } = run;
  const model = bestOf([state.model, ...alternatives(state)], services);
  if (model && model.id !== state.model) switchTo(run, model, false, `${state.model} is not available just now.`);
  return model;
}

export function fallbackModel(state: RunState, services: Services): Model | undefined {
  return bestOf(alternatives(state), services);
}

/** A model that has `failed` is not tried again in this run. One that was only passed over may be. */
export function switchTo(run: ActiveRun, model: Model, failed: boolean, why: string): void {
  run.append({ type: 'model.switched', model: model.id, failed });
  notice(run, 'fallback', `Going on with ${model.id}. ${why}`);
}

function alternatives({ spec, model, failedModels }: RunState): string[] {
  return spec.fallbackModels
    ? [spec.model, ...spec.fallbackModels].filter((id) => id !== model && !failedModels.includes(id))
    : [];
}

function bestOf(ids: string[], { models, health }: Services): Model | undefined {
  const configured = ids.flatMap((id) => models.find(id) ?? []);
  return configured.find(({ provider }) => !health.isResting(provider.name)) ?? configured[0];
}
