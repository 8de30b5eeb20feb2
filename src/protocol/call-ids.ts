import type { Step } from './events.ts';
import { stepId } from './stream.ts';

// In other protocols a call's id names its run and its step: no client sends back anything else by which a paused
// run could be found.

export const callIdAt = (runId: string, step: number): string => `call_${runId}_${step}`;

export function callIdOf(runId: string, step: Step): string {
  return callIdAt(
    runId,
    step.type === 'tool_result' ? Number(step.id_ref.slice(step.id_ref.indexOf('-') + 1)) : step.index,
  );
}

export function parseCallId(id: string): { runId: string; stepId: string } | undefined {
  const [, runId, index] = /^call_([0-9A-Z]{26})_(\d{1,8})$/.exec(id) ?? [];
  return runId ? { runId, stepId: stepId(Number(index)) } : undefined;
}
