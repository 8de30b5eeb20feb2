import { callIdAt } from '../protocol/call-ids.ts';
import { stepId } from '../protocol/stream.ts';
import { type CallResult, failure } from '../tools/result.ts';
import { findShownCall, isDeferred, isWaiting, liveChildren } from './calls.ts';
import type { InboxItem, LoggedAs, Report, ReportedCall } from './entries.ts';
import { addResultStep, callAt, receiveReply } from './fold-calls.ts';
import { type Call, type Child, type RunState, tokensOf } from './state.ts';
import { addStep, changeStep, shownArguments } from './steps.ts';

// The part of the fold that follows a run's children: what they report, and what they must be told.

export function addChild(state: RunState, { step, runId, at }: LoggedAs<'call.delegated'>): void {
  const call = callAt(state, step);
  call.started = { repeatable: false, isSuspended: true };
  call.child = { runId, call, startedAt: at, relayed: new Map() };
  state.children ??= new Map();
  state.children.set(runId, call.child);
  if (!call.hidden) changeStep(state, step, { run_id: runId, progress: { message: 'Working', progress: 0 } });
}

export function cancelChildren(state: RunState): void {
  for (const child of liveChildren(state)) cancelChild(state, child);
}

export function cancelChild(state: RunState, child: Child | undefined): void {
  if (!child || child.isCancelled) return;
  child.isCancelled = true;
  tell(state, child, { type: 'cancel' });
}

/** An answer to a call of a descendant goes down the tree, one run at a time. False for any other. */
export function relayAnswer(state: RunState, answer: Extract<InboxItem, { type: 'answer' | 'callback' }>): boolean {
  const { via } = (state.children && findShownCall(state, answer.step)) || {};
  if (!via) return false;
  if (!receiveReply(state, { ...answer, type: 'answer' })) return true;
  via.isAnswerOnItsWay = true;
  tell(state, via.child, { ...answer, step: via.step });
  return true;
}

/** The owner's newer token holds for the whole tree. */
export function passRolesOn(state: RunState, roles: string[]): void {
  if (JSON.stringify(roles) === JSON.stringify(state.roles)) return;
  for (const child of liveChildren(state)) tell(state, child, { type: 'roles', roles });
}

function tell(state: RunState, { runId }: Child, item: InboxItem): void {
  state.letters ??= [];
  state.letters.push({ runId, item });
}

export function receiveReport(state: RunState, report: Report, at: number): void {
  const child = state.children?.get(report.runId);
  if (!child || child.result) return;
  const { costs = [], calls = [], progress, result } = report;
  for (const cost of costs) {
    state.costs.push(cost);
    state.tokensBelow += tokensOf(cost);
  }
  child.isPaused = report.isPaused;
  child.result = result && { ...result, durationMs: Math.max(0, at - child.startedAt) };
  const step = state.steps[child.call.step];
  if (step?.type !== 'tool_call' || step.status === 'discarded') return;

  if (report.isRefused) changeStep(state, step.index, { run_id: undefined, progress: undefined });
  if (progress && !child.call.hidden && JSON.stringify(progress) !== JSON.stringify(step.progress))
    changeStep(state, step.index, { progress });
  for (const call of calls) relay(state, child, call, at);
  if (result) closeRelayed(state, child, at);
}

/** Only a run that was given up leaves any open. */
export function closeRelayed(state: RunState, child: Child, at: number): void {
  for (const call of child.relayed.values())
    if (!call.result) finishRelayed(state, call, failure('outcome_unknown', 'Its run ended early.'), at);
}

function relay(state: RunState, child: Child, reported: ReportedCall, at: number): void {
  const call = child.relayed.get(reported.step) ?? openRelayed(state, child, reported, at);
  const { wait, earlierWaits, replied, approval, result } = reported;
  const isNewWait = earlierWaits !== call.earlierWaits || wait.kind !== call.wait?.kind;
  if (isNewWait) Object.assign(call, { wait, earlierWaits, approval, reply: undefined });
  if (call.via && (isNewWait || replied || result)) call.via.isAnswerOnItsWay = false;
  // A callback or a sign-in reaches the child itself. What it said is the child's business.
  if (replied) call.reply ??= { type: 'withdrawn' };
  if (replied || isNewWait) call.revised = reported.arguments;
  call.hidden = reported.hidden;

  const step = state.steps[call.step];
  const status = call.reply ? 'done' : 'waiting';
  const shown = shownArguments(call);
  const by = (isNewWait || replied) && !isDeferred(call) ? { answered_by: replied?.by } : undefined;
  if (isNewWait || (step?.type === 'tool_call' && (step.status !== status || step.arguments !== shown)))
    changeStep(state, call.step, { status, arguments: shown, hidden: call.hidden, ...by });
  if (result) finishRelayed(state, call, result, at);
}

function openRelayed(state: RunState, child: Child, reported: ReportedCall, at: number): Call {
  const { origin, name, arguments: json, hidden, wait, earlierWaits, approval } = reported;
  // Models of different runs give the same ids.
  const id = callIdAt(origin.runId, origin.step);
  const via = { child, step: reported.step, origin };
  const call: Call = { step: state.steps.length, id, name, arguments: json, hidden, wait, earlierWaits, approval, via };
  addStep(state, at, {
    type: 'tool_call',
    status: 'waiting',
    tool_call_id: id,
    id_ref: id,
    name,
    arguments: shownArguments(call),
    run_id: origin.runId,
    parent_step_id: stepId(child.call.step),
    ...(hidden && { hidden }),
  });
  child.relayed.set(reported.step, call);
  const iteration = state.iterations.at(-1);
  if (iteration) iteration.relayed = [...(iteration.relayed ?? []), call];
  iteration?.steps.push(call.step);
  return call;
}

function finishRelayed(state: RunState, call: Call, result: CallResult, at: number): void {
  if (isWaiting(call)) changeStep(state, call.step, { status: 'stopped' });
  call.result = result;
  const hidden = call.hidden ?? call.via?.origin.hidden ?? call.via?.child.call.hidden;
  addResultStep(state, { ...call, hidden }, result, at);
}
