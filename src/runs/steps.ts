import type { Step } from '../protocol/events.ts';
import type { RunState } from './state.ts';

type Own<Kind> = Kind extends unknown ? Omit<Kind, 'id' | 'index' | 'created_at'> : never;

export const stepId = (index: number): string => `step-${index}`;

export function addStep(state: RunState, at: number, fields: Own<Step>): number {
  const index = state.steps.length;
  const step = { id: stepId(index), index, ...fields, created_at: new Date(at).toISOString() };
  state.steps.push(step);
  state.changes.push(step);
  return index;
}

export function changeStep(state: RunState, index: number, fields: Partial<Own<Step>>): void {
  const step = { ...state.steps[index], ...fields } as Step;
  state.steps[index] = step;
  state.changes.push(step);
}

/** The text that a step streams: a call's arguments, or any other step's content. */
export const streamedText = (step: Step): string => (step.type === 'tool_call' ? step.arguments : step.content);

export function withStreamedText(step: Step, text: string): Step {
  return step.type === 'tool_call' ? { ...step, arguments: text } : { ...step, content: text };
}
