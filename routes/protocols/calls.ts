import type { Done, Pending, Step } from '../../src/protocol/events.ts';
import { HIDDEN_RESULT } from '../../src/protocol/messages.ts';
import { stepId } from '../../src/protocol/stream.ts';
import type { CallStep, ResultStep } from './pieces.ts';

/** A call's id names its run and its step: no client sends back anything else by which a paused run could be found. */
export function callIdOf(runId: string, step: Step): string {
  const index = step.type === 'tool_result' ? step.id_ref.slice(step.id_ref.indexOf('-') + 1) : step.index;
  return `call_${runId}_${index}`;
}

export function parseCallId(id: string): { runId: string; stepId: string } | undefined {
  const [, runId, index] = /^call_([0-9A-Z]{26})_(\d{1,8})$/.exec(id) ?? [];
  return runId ? { runId, stepId: stepId(Number(index)) } : undefined;
}

export type WaitingCall = Pending & { step: CallStep; callId: string };

export function waitingCalls({ run_id, pending = [] }: Done, steps: Step[]): WaitingCall[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  return pending.flatMap((waiting) => {
    const step = byId.get(waiting.step_id);
    return step?.type === 'tool_call' ? { ...waiting, step, callId: callIdOf(run_id, step) } : [];
  });
}

export const shownResult = ({ hidden, content }: ResultStep): string => (hidden ? HIDDEN_RESULT : content);
