import type { LoggedAs, RunSpec } from './entries.ts';
import { currentLeg, messageCount, type RunState } from './state.ts';
import { addStep } from './steps.ts';

// The part of the fold that follows a run from one agent to the next.

export function changeAgent(state: RunState, { at, spec, history, joining }: LoggedAs<'agent.changed'>): void {
  const iteration = state.iterations.at(-1);
  if (!iteration) throw new Error(`Run ${state.id} has no iteration that could have handed it off.`);
  iteration.handedOffFrom = state.spec;
  goOnWith(state, spec);
  state.toolChoice = spec.toolChoice;
  state.joining = joining ?? state.joining;
  const from = messageCount(state);
  if (history) state.compactions.push({ replacement: history, from, readTo: from });
  const content = `Handed off to ${spec.agent}.`;
  iteration.steps.push(addStep(state, at, { type: 'notice', status: 'done', code: 'handed_off', content }));
}

/** Nothing that was learnt of one agent's model holds for another's. */
export function goOnWith(state: RunState, spec: RunSpec): void {
  state.spec = spec;
  state.model = spec.model;
  state.usualModel = state.direction = undefined;
  state.failedModels.length = 0;
  state.fit = {};
}

export const handoffsInLeg = (state: RunState): number =>
  state.iterations.slice(currentLeg(state).iterations).filter(({ handedOffFrom }) => handedOffFrom).length;

/** Whether the run is this agent's, or was before a handoff. */
export const hasBeen = ({ spec, iterations }: RunState, agent: string | undefined): boolean =>
  spec.agent === agent || iterations.some(({ handedOffFrom }) => handedOffFrom && handedOffFrom.agent === agent);
