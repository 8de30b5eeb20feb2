import type { Step } from './events.ts';
import { stepId, stepIndexOf } from './stream.ts';

// In other protocols a call's id names its run and its step: no client sends back anything else by which a paused
// run could be found.

export const callIdAt = (runId: string, step: number): string => `call_${runId}_${step}`;

export function callIdOf(runId: string, step: Step): string {
  return callIdAt(runId, step.type === 'tool_result' ? stepIndexOf(step.id_ref) : step.index);
}

export function parseCallId(id: string): { runId: string; stepId: string } | undefined {
  const [, runId, index] = /^call_([0-9A-Z]{26})_(\d{1,8})$/.exec(id) ?? [];
  return runId ? { runId, stepId: stepId(Number(index)) } : undefined;
}

/** A call can ask several questions, one after another. Each has an id of its own, so that no answer goes to the next. */
export const questionIdOf = (callId: string, question: number): string => `${callId}_q${question}`;

/** For the id of a question or of a call. */
export function parseQuestionId(id: string): { callId: string; question?: number } {
  const [, callId = '', question] = /^(.+)_q(\d{1,3})$/.exec(id) ?? [];
  return parseCallId(callId) ? { callId, question: Number(question) } : { callId: id };
}

/** Whether a step is a descendant's call, or its result. */
export const isRelayed = (step: Step): boolean =>
  step.type === 'tool_call'
    ? step.parent_step_id !== undefined
    : step.type === 'tool_result' && step.run_id !== undefined;
