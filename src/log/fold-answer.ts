import type { Step } from '../protocol/events.ts';
import { findCall } from './calls.ts';
import type { Attempt, Completion, LoggedAs } from './entries.ts';
import { markFiltered } from './filtered.ts';
import { goOnWith } from './fold-handoff.ts';
import { assistantMessage } from './messages.ts';
import { type Iteration, type RunState, tokensOf } from './state.ts';
import { addStep, changeStep, shownArguments } from './steps.ts';

// The part of the fold that follows the model's answer, from its first step until it is kept or withdrawn.

export function directCall(state: RunState, { model: chosen, tools, toolChoice }: LoggedAs<'model.directed'>): void {
  const usual = state.usualModel ?? state.model;
  const model = chosen ?? usual;
  if (model !== state.model) state.fit = {};
  state.model = model;
  state.usualModel = model === usual ? undefined : usual;
  state.direction = { tools, toolChoice };
}

export function openText(state: RunState, { kind, at }: Omit<LoggedAs<'text.opened'>, 'type'>): void {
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

export function noteWrapper(state: RunState, { step, name, arguments: json }: LoggedAs<'call.unwrapped'>): void {
  const call = findCall(state.answer, step);
  if (call) call.wrapper = { name, arguments: json };
}

/** A hosted call is part of the answer, and no `Call`: there is nothing for the loop to run. */
export function openHostedCall(state: RunState, { id, name, at }: LoggedAs<'hosted.opened'>): void {
  const fields = { tool_call_id: id, id_ref: id, name, arguments: '', hosted: true } as const;
  state.answer.steps.push(addStep(state, at, { type: 'tool_call', status: 'streaming', ...fields }));
}

export function finishHostedCall(state: RunState, { id, result, at }: LoggedAs<'hosted.finished'>): void {
  const call = state.steps.findLast((step) => step.type === 'tool_call' && step.hosted && step.tool_call_id === id);
  if (call?.type !== 'tool_call') return;
  const { content, success, sources } = result;
  const step = addStep(state, at, {
    type: 'tool_result',
    status: 'done',
    tool_call_id: id,
    id_ref: call.id,
    name: call.name,
    content,
    success,
    duration_ms: Math.max(0, at - Date.parse(call.created_at)),
    hosted: true,
    ...(!success && { code: 'failed' }),
    ...(sources?.length && { sources }),
  });
  state.answer.steps.push(step);
}

export function closeStep(state: RunState, index: number, content: string, status: Step['status']): void {
  const call = findCall(state.answer, index);
  if (call) call.arguments = content;
  if (state.steps[index]?.type !== 'tool_call') changeStep(state, index, { status, content });
  else changeStep(state, index, { status, arguments: call ? shownArguments(call) : content });
}

export function addAttempt(state: RunState, { open, ...attempt }: Attempt): Attempt['open'] {
  state.attempts.push({ ...attempt, agent: state.spec.agent });
  state.costs.push(attempt);
  state.tokensUsed += tokensOf(attempt);
  return open;
}

/** A model call that died with its process. What it cost is not known. */
export function lostAttempt({ model }: RunState): Attempt {
  return { model, tokens: { prompt: 0, completion: 0 }, estimated: true, durationMs: 0, open: [] };
}

export function denyAnswer(state: RunState, { text, at }: LoggedAs<'answer.denied'>): void {
  const step = state.steps.length;
  openText(state, { kind: 'text', at });
  keepAnswer(state, [{ step, content: text }], { finish: 'refusal', isFromHook: true });
}

/** Its attempt has been added. An answer that was stopped is not `finished`. */
export function keepAnswer(
  state: RunState,
  open: Attempt['open'],
  finished?: Completion & { isFromHook?: true },
): void {
  const finish = finished?.finish;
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
    unfinished: calls.length,
    text,
    finish,
    toolChoice: state.toolChoice,
    direction: state.direction,
    firstMessage: state.messages.length,
  });
  if (finish || text || calls.length > 0) {
    // With hosted tools the provider's count adds up several rounds, and is no measure of the next prompt.
    const isCounted =
      finished && !finished.isFromHook && !steps.some((index) => 'hosted' in (state.steps[index] ?? {}));
    const message = assistantMessage(text, calls, finished?.state, isCounted ? sizeOf(state, finished) : undefined);
    if (finished?.notes) message.private = { ...message.private, notes: finished.notes };
    const { model, fit } = state;
    if (fit.drops) message.private = { ...message.private, dropped: { model, scope: fit.drops } };
    if (finish === 'refusal' && !finished?.isFromHook) markFiltered(message);
    state.messages.push(message);
  }
  state.answer = { steps: [], calls: [] };
  state.owesAnswer = state.fit.overflowed = state.fit.summaryTried = false;
  state.correction = state.direction = state.fit.drops = undefined;
  state.feedback = [];
  // Steps are taken at the root, where a child is one call.
  state.awaitsResume = state.spec.stepMode === true && !state.parent;
  state.toolChoice = state.spec.toolChoice === 'none' ? 'none' : 'auto';
}

function sizeOf({ attempts }: RunState, { summaryId }: Completion) {
  const { tokens, estimated } = attempts.at(-1) ?? {};
  if (estimated || !tokens?.prompt) return undefined;
  const isCached = tokens.cached || tokens.cacheWrites ? (true as const) : undefined;
  return { tokens: tokens.prompt + tokens.completion, summaryId, isCached };
}

export function discardAnswer(state: RunState, open: Attempt['open']): void {
  const contents = new Map(open.map(({ step, content }) => [step, content]));
  for (const index of state.answer.steps) {
    const content = contents.get(index);
    if (content !== undefined) closeStep(state, index, content, 'discarded');
    else changeStep(state, index, { status: 'discarded' });
  }
  state.answer = { steps: [], calls: [] };
}

export function undoIteration(state: RunState): void {
  const position = state.changes.length;
  const { calls = [], relayed } = withdrawIteration(state) ?? {};
  state.undone.push({ position, calls, relayed });
  state.awaitsResume = true;
  state.steered = false;
}

export function acceptOutput(state: RunState): void {
  const iteration = state.iterations.at(-1);
  if (iteration) iteration.isOutput = true;
  state.wrongAnswers = 0;
}

export function rejectOutput(state: RunState, problems: string): void {
  state.correction = { answer: withdrawIteration(state)?.text ?? '', problems };
  state.wrongAnswers++;
  state.awaitsResume = false;
}

function withdrawIteration(state: RunState): Iteration | undefined {
  const iteration = state.iterations.pop();
  if (!iteration) return undefined;
  for (const index of iteration.steps) changeStep(state, index, { status: 'discarded' });
  // Messages that joined since are the caller's, and stay.
  state.messages.splice(iteration.firstMessage, 1 + iteration.calls.length);
  // A summary that speaks of the iteration goes with it.
  while ((state.compactions.at(-1)?.readTo ?? 0) > state.input.length + iteration.firstMessage) state.compactions.pop();
  if (iteration.handedOffFrom) goOnWith(state, iteration.handedOffFrom);
  state.toolChoice = iteration.toolChoice;
  state.owesAnswer = true;
  return iteration;
}
