import type { AgentChange, LoggedAs, RunSpec } from './entries.ts';
import { currentLeg, messageCount, type RunState } from './state.ts';
import { addStep } from './steps.ts';

// The part of the fold that follows a run from one agent to the next.

export function changeAgent(state: RunState, { at, ...change }: LoggedAs<'agent.changed'>): void {
  const iteration = state.iterations.at(-1);
  if (!iteration) throw new Error(`Run ${state.id} has no iteration that could have handed it off.`);
  iteration.handedOffFrom = state.spec;
  applyChange(state, change);
  const content = `Handed off to ${change.spec.agent}.`;
  iteration.steps.push(addStep(state, at, { type: 'notice', status: 'done', code: 'handed_off', content }));
}

/** It makes no step: to its caller, the run is like one that was asked for only now. */
export function confirmAgent(state: RunState, { spec, history, joining }: LoggedAs<'agent.confirmed'>): void {
  state.provisional = undefined;
  if (spec) applyChange(state, { spec, history, joining });
}

function applyChange(state: RunState, { spec, history, joining }: AgentChange): void {
  goOnWith(state, spec);
  state.toolChoice = spec.toolChoice;
  state.joining = joining ?? state.joining;
  const from = messageCount(state);
  if (history) state.compactions.push({ replacement: history, from, readTo: from });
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
