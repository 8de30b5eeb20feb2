import type { ModelOutcome } from '../model/provider.ts';
import type { Step } from '../protocol/events.ts';
import type { ProviderState } from '../protocol/messages.ts';
import { unreachable } from '../support/errors.ts';
import type { CallResult } from '../tools/result.ts';
import type { Attempt, InboxItem, Logged } from './entries.ts';
import { assistantMessage, resultMessages } from './messages.ts';
import { type Call, openCalls, type RunState } from './state.ts';
import { addStep, changeStep, stepId } from './steps.ts';

/** Moves a run's state on by one entry. A live run and one read from the store both come about this way. */
export function apply(state: RunState, entry: Logged): void {
  const iteration = state.iterations.length + 1;
  switch (entry.type) {
    case 'run.started':
      break;
    case 'run.recovered':
      state.recoveries++;
      discardAnswer(state, []);
      break;
    case 'run.stopping':
      state.stopping ??= entry.outcome;
      break;
    case 'inbox.read':
      state.inboxRead++;
      receive(state, entry.item);
      break;
    case 'notice':
      addStep(state, entry.at, { type: 'notice', status: 'done', code: entry.code, content: entry.content, iteration });
      break;
    case 'text.opened':
      state.answer.steps.push(
        addStep(state, entry.at, { type: entry.kind, status: 'streaming', content: '', iteration }),
      );
      break;
    case 'text.closed':
      closeStep(state, entry.step, entry.content, 'done');
      break;
    case 'call.opened': {
      const { id, name, hidden } = entry;
      const step = addStep(state, entry.at, {
        type: 'tool_call',
        status: 'streaming',
        tool_call_id: id,
        id_ref: id,
        name,
        arguments: '',
        ...(hidden && { hidden }),
        iteration,
      });
      state.answer.steps.push(step);
      state.answer.calls.push({ step, id, name, hidden, arguments: '' });
      break;
    }
    case 'model.finished':
      state.recoveries = 0;
      keepAnswer(state, record(state, entry.attempt), entry.finish, entry.state);
      break;
    case 'model.stopped':
      keepAnswer(state, record(state, entry.attempt));
      break;
    case 'model.discarded':
      discardAnswer(state, record(state, entry.attempt));
      break;
    case 'call.started':
      callAt(state, entry.step).started = { repeatable: entry.repeatable };
      break;
    case 'call.progressed':
      changeStep(state, entry.step, { progress: entry.progress });
      break;
    case 'call.finished':
      state.recoveries = 0;
      finishCall(state, callAt(state, entry.step), entry.result, entry.at);
      break;
    case 'run.ended':
      state.ended = { outcome: entry.outcome, at: entry.at };
      state.changes.push('ending');
      break;
    default:
      unreachable(entry);
  }
}

function receive(state: RunState, item: InboxItem): void {
  if (item.type === 'cancel') state.stopping ??= { reason: 'cancelled' };
}

function record(state: RunState, { open, ...attempt }: Attempt): Attempt['open'] {
  state.attempts.push(attempt);
  return open;
}

function closeStep(state: RunState, index: number, content: string, status: Step['status']): void {
  const call = state.answer.calls.find((made) => made.step === index);
  if (call) call.arguments = content;
  changeStep(state, index, call ? { status, arguments: call.hidden ? '{}' : content } : { status, content });
}

function keepAnswer(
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
  state.iterations.push({ steps, calls, text, finish });
  if (finish || text || calls.length > 0) state.messages.push(assistantMessage(text, calls, providerState));
  state.answer = { steps: [], calls: [] };
}

function discardAnswer(state: RunState, open: Attempt['open']): void {
  for (const index of state.answer.steps) {
    const unfinished = open.find(({ step }) => step === index);
    if (unfinished) closeStep(state, index, unfinished.content, 'discarded');
    else changeStep(state, index, { status: 'discarded' });
  }
  state.answer = { steps: [], calls: [] };
}

function callAt(state: RunState, step: number): Call {
  const call = state.iterations.at(-1)?.calls.find((made) => made.step === step);
  if (!call) throw new Error(`Step ${step} of run ${state.id} is not a call of its last iteration.`);
  return call;
}

function finishCall(state: RunState, call: Call, result: CallResult, at: number): void {
  call.result = result;
  const step = addStep(state, at, {
    type: 'tool_result',
    status: 'done',
    tool_call_id: call.id,
    id_ref: stepId(call.step),
    name: call.name,
    ...(call.hidden
      ? { content: '', hidden: true }
      : { content: result.content, ...(result.images && { images: result.images }) }),
    success: !result.code,
    duration_ms: result.durationMs ?? 0,
    ...(result.code && { code: result.code }),
    ...(result.mayHaveRun && { may_have_run: true }),
    iteration: state.iterations.length,
  });
  const iteration = state.iterations.at(-1);
  iteration?.steps.push(step);
  if (iteration && openCalls(state).length === 0) state.messages.push(...resultMessages(state, iteration.calls));
}
