import { stepId } from '../protocol/stream.ts';
import type { CallResult } from '../tools/result.ts';
import { findCall, findShownCall, isDeferred, isWaiting } from './calls.ts';
import type { InboxItem, LoggedAs, Wait } from './entries.ts';
import { resultMessages } from './messages.ts';
import type { Call, RunState } from './state.ts';
import { addStep, changeStep, shownArguments } from './steps.ts';

// The part of the fold that follows a tool call, from the end of the answer that made it to its result.

export function callAt(state: RunState, step: number): Call {
  const call = findCall(state.iterations.at(-1), step);
  if (!call) throw new Error(`Step ${step} of run ${state.id} is not a call of its last iteration.`);
  return call;
}

export function hideCall(state: RunState, { step }: LoggedAs<'call.hidden'>): void {
  const call = callAt(state, step);
  call.hidden = true;
  changeStep(state, step, { hidden: true, arguments: shownArguments(call), progress: undefined });
  const at = state.iterations.at(-1)?.firstMessage ?? 0;
  const asked = state.messages[at];
  if (asked) asked.private = { ...asked.private, hidden: [...(asked.private?.hidden ?? []), call.id] };
}

export function rewriteCall(state: RunState, { step, arguments: revised }: LoggedAs<'call.rewritten'>): void {
  const call = callAt(state, step);
  call.revised = revised;
  changeStep(state, step, { arguments: shownArguments(call) });
}

export function awaitCaller(state: RunState, { step, wait, arguments: revised }: LoggedAs<'call.waiting'>): void {
  const call = callAt(state, step);
  call.approval = undefined;
  call.revised = revised;
  beginWait(state, call, wait);
}

export function suspendCall(state: RunState, { type, at, step, ...suspension }: LoggedAs<'call.suspended'>): void {
  const call = callAt(state, step);
  if (call.started) call.started.isSuspended = true;
  call.suspension = suspension;
  beginWait(state, call, suspension.wait);
}

export function deferCall(state: RunState, { step, expiresAt, durationMs }: LoggedAs<'call.deferred'>): void {
  const call = callAt(state, step);
  if (call.started) call.started.isSuspended = true;
  call.callback = { ...call.callback, durationMs };
  // An approval is all that can have come before, and the step goes on saying who gave it.
  call.wait = { kind: 'callback', expiresAt };
  call.reply = call.callback.reply;
  if (!call.reply) changeStep(state, step, { status: 'waiting' });
}

export function receiveCallback(state: RunState, { step, reply }: Extract<InboxItem, { type: 'callback' }>): void {
  const call = findCall(state.iterations.at(-1), step);
  if (!call || call.result) return;
  call.callback = { ...call.callback, reply };
  if (isDeferred(call)) receiveReply(state, { type: 'answer', step, reply });
}

function beginWait(state: RunState, call: Call, wait: Wait): void {
  const again = call.wait && { answered_by: undefined };
  if (again) call.earlierWaits = (call.earlierWaits ?? 0) + 1;
  call.wait = wait;
  call.reply = undefined;
  changeStep(state, call.step, { status: 'waiting', arguments: shownArguments(call), ...again });
}

/** Returns the call, if it has taken the reply. */
export function receiveReply(
  state: RunState,
  { step, reply, by, wait }: Extract<InboxItem, { type: 'answer' }>,
): Call | undefined {
  // A cancel or an undo may have got there first.
  const call = findShownCall(state, step);
  if (!call || !isWaiting(call) || (wait !== undefined && wait !== (call.earlierWaits ?? 0))) return undefined;
  call.reply = reply;
  call.replied = { by, position: state.changes.length };
  if (call.suspension && call.suspension.wait === call.wait) call.suspension.reply = reply;
  else if (reply.type === 'approved')
    call.approval = { role: call.wait?.role, isEdit: reply.arguments !== undefined, wait: call.earlierWaits ?? 0 };
  if (reply.type === 'approved' && reply.arguments !== undefined) {
    call.revised = reply.arguments;
    call.edited = true;
  }
  changeStep(state, step, {
    status: 'done',
    arguments: shownArguments(call),
    ...(by !== undefined && { answered_by: by }),
  });
  return call;
}

export function finishCall(state: RunState, { step, result, at }: LoggedAs<'call.finished'>): void {
  const call = callAt(state, step);
  if (isWaiting(call)) changeStep(state, step, { status: 'stopped' });
  call.result = result;
  addResultStep(state, call, result, at);
  const iteration = state.iterations.at(-1);
  if (!iteration || --iteration.unfinished > 0) return;
  for (const message of resultMessages(state, iteration.calls)) state.messages.push(message);
}

export function addResultStep(state: RunState, call: Call, result: CallResult, at: number): void {
  const { content, images, files, sources, code } = result;
  const resultStep = addStep(state, at, {
    type: 'tool_result',
    status: 'done',
    tool_call_id: call.id,
    id_ref: stepId(call.step),
    name: call.name,
    ...(call.hidden
      ? { content: '', hidden: true }
      : { content, ...(images && { images }), ...(files && { files }), ...(sources && { sources }) }),
    ...(call.via && { run_id: call.via.origin.runId }),
    success: !code,
    duration_ms: result.durationMs ?? 0,
    ...(code && { code }),
    ...(result.mayHaveRun && { may_have_run: true }),
  });
  state.iterations.at(-1)?.steps.push(resultStep);
}
