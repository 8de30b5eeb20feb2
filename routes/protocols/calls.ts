import { callIdOf, parseQuestionId, questionIdOf } from '../../src/protocol/call-ids.ts';
import type { Done, Pending, Step } from '../../src/protocol/events.ts';
import { HIDDEN_RESULT } from '../../src/protocol/messages.ts';
import type { CallStep, ResultStep } from './pieces.ts';

export { callIdOf, parseQuestionId, questionIdOf };

export type WaitingCall = Pending & { step: CallStep; callId: string };

export function waitingCalls({ run_id, pending = [] }: Pick<Done, 'run_id' | 'pending'>, steps: Step[]): WaitingCall[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  return pending.flatMap((waiting) => {
    const step = byId.get(waiting.step_id);
    return step?.type === 'tool_call' ? { ...waiting, step, callId: callIdOf(run_id, step) } : [];
  });
}

export const shownResult = ({ hidden, content }: ResultStep): string => (hidden ? HIDDEN_RESULT : content);
