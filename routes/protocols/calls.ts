import { callIdOf } from '../../src/protocol/call-ids.ts';
import type { Done, Pending, Source, Step } from '../../src/protocol/events.ts';
import { HIDDEN_RESULT } from '../../src/protocol/messages.ts';
import type { CallStep, ResultStep } from './pieces.ts';

export type WaitingCall = Pending & { step: CallStep; callId: string };

export function waitingCalls({ run_id, pending = [] }: Pick<Done, 'run_id' | 'pending'>, steps: Step[]): WaitingCall[] {
  const byId = new Map(steps.map((step) => [step.id, step]));
  return pending.flatMap((waiting) => {
    const step = byId.get(waiting.step_id);
    return step?.type === 'tool_call' ? { ...waiting, step, callId: callIdOf(run_id, step) } : [];
  });
}

export const shownResult = ({ hidden, content }: ResultStep): string => (hidden ? HIDDEN_RESULT : content);

/** What a text cites, and the sources of the tools that have run since the text before it. These protocols have no other place for those. */
export function sourcesOf(text: Step & { sources?: Source[] }, steps: Step[]): Source[] {
  let from = text.index;
  while (from > 0 && (steps[from - 1]?.type !== 'text' || steps[from - 1]?.status === 'discarded')) from--;
  const ofTools = steps
    .slice(from, text.index)
    .flatMap((step) => (step.type === 'tool_result' && step.status === 'done' && !step.hosted && step.sources) || []);
  return [...(text.sources ?? []), ...new Map(ofTools.map((source) => [source.url, source])).values()];
}
