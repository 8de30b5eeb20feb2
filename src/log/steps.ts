import type { Step } from '../protocol/events.ts';
import { stepId } from '../protocol/stream.ts';
import type { Call, RunState } from './state.ts';

// An event's id counts the changes that are made here. An entry that has been released must therefore
// make the same changes for ever, or the ids that clients hold of stored runs would shift.

type Own<Kind> = Kind extends unknown ? Omit<Kind, 'id' | 'index' | 'iteration' | 'created_at'> : never;

export function addStep(state: RunState, at: number, fields: Own<Step>): number {
  const index = state.steps.length;
  // A result or a descendant's call belongs to the iteration that led to it; anything else, a hosted result too, to
  // the one that is starting.
  const isOfLast = fields.type === 'tool_result' ? !fields.hosted : 'parent_step_id' in fields;
  const iteration = state.iterations.length + (isOfLast ? 0 : 1);
  const step = Object.assign({ id: stepId(index), index }, fields, {
    iteration,
    created_at: new Date(at).toISOString(),
  });
  state.steps.push(step);
  state.changes.push(step);
  return index;
}

export function changeStep(state: RunState, index: number, fields: Partial<Own<Step>>): void {
  // A spread would give every step a hidden class of its own, which makes all that reads them slow.
  const step = Object.assign({}, state.steps[index], fields) as Step;
  state.steps[index] = step;
  state.changes.push(step);
}

export const shownArguments = (call: Call): string => (call.hidden ? '{}' : (call.revised ?? call.arguments));
