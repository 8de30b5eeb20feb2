import type { ModelOutcome } from '../model/provider.ts';
import type { Step } from '../protocol/events.ts';
import type { ProviderState } from '../protocol/messages.ts';
import type { Attempt, LoggedAs } from './entries.ts';
import { assistantMessage } from './messages.ts';
import type { RunState } from './state.ts';
import { addStep, changeStep, shownArguments } from './steps.ts';

// The part of the fold that follows the model's answer, from its first step until it is kept or withdrawn.

export function openText(state: RunState, { kind, at }: LoggedAs<'text.opened'>): void {
  state.answer.steps.push(addStep(state, at, { type: kind, status: 'streaming', content: '' }));
}

export function openCall(state: RunState, { id, name, hidden, at }: LoggedAs<'call.opened'>): void {
  const step = addStep(state, at, {
    type: 'tool_call',
    status: 'streaming',
    tool_call_id: id,
    id_ref: id,
    name,
    arguments: '',
    ...(hidden && { hidden }),
  });
  state.answer.steps.push(step);
  state.answer.calls.push({ step, id, name, hidden, arguments: '' });
}

export function closeStep(state: RunState, index: number, content: string, status: Step['status']): void {
  const call = state.answer.calls.find((made) => made.step === index);
  if (call) call.arguments = content;
  changeStep(state, index, call ? { status, arguments: shownArguments(call) } : { status, content });
}

export function record(state: RunState, { open, ...attempt }: Attempt): Attempt['open'] {
  state.attempts.push(attempt);
  return open;
}

/** A model call that died with its process. What it cost is not known. */
export function lostAttempt({ spec }: RunState): Attempt {
  return { model: spec.model, tokens: { prompt: 0, completion: 0 }, estimated: true, durationMs: 0, open: [] };
}

export function keepAnswer(
  state: RunState,
  open: Attempt['open'],
  finish?: ModelOutcome['finish'],
  providerState?: ProviderState,
): void {
  for (const { step, content } of open) closeStep(state, step, content, finish ? 'done' : 'stopped');
  const { steps, calls } = state.answer;
  if (!finish && steps.length === 0) return;
  const text = steps
    .map((index) => state.steps[index])
    .map((step) => (step?.type === 'text' ? step.content : ''))
    .join('');
  state.iterations.push({
    steps,
    calls,
    text,
    finish,
    toolChoice: state.toolChoice,
    firstMessage: state.messages.length,
  });
  if (finish || text || calls.length > 0) state.messages.push(assistantMessage(text, calls, providerState));
  state.answer = { steps: [], calls: [] };
  state.owesAnswer = false;
  state.held = state.spec.stepMode === true;
  state.toolChoice = state.spec.toolChoice === 'none' ? 'none' : 'auto';
}

export function discardAnswer(state: RunState, open: Attempt['open']): void {
  for (const index of state.answer.steps) {
    const unfinished = open.find(({ step }) => step === index);
    if (unfinished) closeStep(state, index, unfinished.content, 'discarded');
    else changeStep(state, index, { status: 'discarded' });
  }
  state.answer = { steps: [], calls: [] };
}

export function undoIteration(state: RunState): void {
  const iteration = state.iterations.pop();
  if (!iteration) return;
  state.undone.push({ position: state.changes.length, calls: iteration.calls });
  for (const index of iteration.steps) changeStep(state, index, { status: 'discarded' });
  state.messages.length = iteration.firstMessage;
  state.toolChoice = iteration.toolChoice;
  state.held = state.owesAnswer = true;
  state.steered = false;
}
