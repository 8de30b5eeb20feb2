import type { Step, StepDelta } from '../../src/protocol/events.ts';
import { streamedText } from '../../src/protocol/stream.ts';

export type CallStep = Extract<Step, { type: 'tool_call' }>;
export type ResultStep = Extract<Step, { type: 'tool_result' }>;
export type NoticeStep = Extract<Step, { type: 'notice' }>;

/** A call that has started a child run. */
export const isDelegating = (step: Step): step is CallStep =>
  step.type === 'tool_call' && step.run_id !== undefined && step.parent_step_id === undefined;

/** What becomes of a step, for a client that can only append. */
export type Piece =
  | { type: 'start' | 'end'; step: Step }
  | { type: 'delta'; step: Step; delta: string }
  /** The arguments of a call that has ended have been rewritten. */
  | { type: 'revised'; step: CallStep }
  | { type: 'result'; step: ResultStep };

interface Progress {
  step: Step;
  /** How much of its text has been sent. Absent until the step has been started. */
  sent?: number;
  ended?: true;
}

/** Cuts steps into pieces, so that each is started once, ended once, and has its text sent once. */
export class StepSplitter {
  readonly #steps = new Map<number, Progress>();

  /** Whether this takes back something that has been sent. */
  withdraws(step: Step): boolean {
    return step.status === 'discarded' && this.#steps.get(step.index)?.sent !== undefined;
  }

  append({ index, delta }: StepDelta): Piece[] {
    const progress = this.#steps.get(index);
    return progress ? advance(progress, delta) : [];
  }

  replace(step: Step): Piece[] {
    if (step.status === 'discarded' || step.type === 'notice' || step.type === 'user') return [];
    if (step.type === 'tool_result') return [{ type: 'result', step }];
    const before = this.#steps.get(step.index);
    const progress = { ...before, step };
    this.#steps.set(step.index, progress);
    const text = streamedText(step);
    if (before?.ended)
      return step.type === 'tool_call' && text !== streamedText(before.step) ? [{ type: 'revised', step }] : [];
    const rest = text.slice(progress.sent);
    // A step starts with its first text, so that a retry before then goes unseen.
    if (step.status === 'streaming') return rest ? advance(progress, rest) : [];
    progress.ended = true;
    return [...advance(progress, rest), { type: 'end', step }];
  }
}

function advance(progress: Progress, delta: string): Piece[] {
  const { step, sent } = progress;
  const pieces: Piece[] = sent === undefined ? [{ type: 'start', step }] : [];
  if (delta) pieces.push({ type: 'delta', step, delta });
  progress.sent = (sent ?? 0) + delta.length;
  return pieces;
}
