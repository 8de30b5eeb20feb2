import { textOf } from '../protocol/messages.ts';
import { failure } from '../tools/result.ts';
import {
  awaitsCallback,
  hasOpenCalls,
  isUnderWay,
  liveChildren,
  openCalls,
  waitingCalls,
  wouldRepeatPause,
} from './calls.ts';
import {
  type InboxItem,
  type LegRequest,
  LOG_FORMAT,
  type Logged,
  type LoggedAs,
  type Outcome,
  UnknownLog,
  unknownKind,
} from './entries.ts';
import { markFiltered, suspectsIn } from './filtered.ts';
import {
  acceptOutput,
  addAttempt,
  closeStep,
  denyAnswer,
  directCall,
  discardAnswer,
  finishHostedCall,
  keepAnswer,
  lostAttempt,
  noteWrapper,
  openCall,
  openHostedCall,
  openText,
  rejectOutput,
  undoIteration,
} from './fold-answer.ts';
import {
  awaitCaller,
  callAt,
  deferCall,
  finishCall,
  hideCall,
  receiveCallback,
  receiveReply,
  rewriteCall,
  suspendCall,
} from './fold-calls.ts';
import {
  addChild,
  cancelChild,
  cancelChildren,
  closeRelayed,
  passRolesOn,
  receiveReport,
  relayAnswer,
} from './fold-children.ts';
import { changeAgent, confirmAgent } from './fold-handoff.ts';
import { currentLeg, messageCount, type RunState, withAdditions } from './state.ts';
import { addStep, changeStep } from './steps.ts';

/** Moves a run's state on by one entry. A live run and one read from the store both come about this way. */
export function apply(state: RunState, entry: Logged): void {
  keepTime(state, entry);
  state.paused = state.waitsForChildren = undefined;
  switch (entry.type) {
    case 'run.started':
      break;
    case 'run.recovered':
      if (!entry.handedOver) countCrash(state);
      discardAnswer(state, state.answer.steps.length > 0 ? addAttempt(state, lostAttempt(state)) : []);
      break;
    case 'run.stopping':
      if ('failure' in entry.outcome && entry.outcome.failure.filtered)
        markFiltered(state.messages.at(-1) ?? state.input.at(-1));
      stop(state, entry.outcome);
      break;
    case 'run.given_up':
      closeAll(state, entry.at);
      break;
    case 'inbox.read':
      state.inboxRead++;
      receive(state, entry.item, entry.at);
      break;
    case 'messages.joined':
      joinMessages(state, entry.at);
      break;
    case 'notice':
      addStep(state, entry.at, { type: 'notice', status: 'done', code: entry.code, content: entry.content });
      break;
    case 'text.opened':
      openText(state, entry);
      break;
    case 'text.closed':
      closeStep(state, entry.step, entry.content, 'done');
      break;
    case 'call.opened':
      openCall(state, entry);
      break;
    case 'call.unwrapped':
      noteWrapper(state, entry);
      break;
    case 'text.mended':
      changeStep(state, entry.step, { content: entry.content });
      break;
    case 'text.cited':
      changeStep(state, entry.step, { sources: entry.sources });
      break;
    case 'hosted.opened':
      openHostedCall(state, entry);
      break;
    case 'hosted.finished':
      finishHostedCall(state, entry);
      break;
    case 'model.finished':
      noteProgress(state);
      keepAnswer(state, addAttempt(state, entry.attempt), entry);
      break;
    case 'model.stopped':
      keepAnswer(state, addAttempt(state, entry.attempt));
      break;
    case 'model.directed':
      directCall(state, entry);
      break;
    case 'answer.held':
      addAttempt(state, entry.attempt);
      break;
    case 'answer.passed':
      noteProgress(state);
      keepAnswer(state, entry.open, entry);
      break;
    case 'answer.rejected':
      state.feedback = [...state.feedback, entry.feedback];
      state.direction = undefined;
      break;
    case 'answer.denied':
      denyAnswer(state, entry);
      break;
    case 'model.discarded':
      discardAnswer(state, addAttempt(state, entry.attempt));
      break;
    case 'model.switched':
      if (entry.failed) state.failedModels.push(state.model);
      state.model = entry.model;
      state.usualModel = undefined;
      state.fit = {};
      break;
    case 'context.overflowed':
      state.fit.learnedWindow = entry.window;
      state.fit.overflowed = true;
      state.fit.summaryTried = false;
      break;
    case 'media.dropped':
      state.fit.drops = entry.scope ?? 'older';
      break;
    case 'unanswered.dropped':
      for (const message of suspectsIn(state.input)) markFiltered(message);
      break;
    case 'summary.attempted':
      addAttempt(state, entry.attempt);
      break;
    case 'summary.failed':
      state.fit.summaryTried = state.fit.summaryFailed = true;
      break;
    case 'history.compacted':
      addCompaction(state, entry);
      break;
    case 'output.accepted':
      acceptOutput(state);
      break;
    case 'output.rejected':
      rejectOutput(state, entry.problems);
      break;
    case 'tools.withdrawn':
      state.spec = { ...state.spec, tools: state.spec.tools.filter((name) => !entry.names.includes(name)) };
      break;
    case 'tools.changed':
      state.spec = {
        ...state.spec,
        tools: entry.tools,
        search: entry.search,
        signIns: entry.signIns,
        toolInstructions: entry.toolInstructions,
      };
      break;
    case 'agent.changed':
      changeAgent(state, entry);
      break;
    case 'agent.confirmed':
      confirmAgent(state, entry);
      break;
    case 'search.narrowed':
      narrowSearch(state, entry.patterns);
      break;
    case 'call.hidden':
      hideCall(state, entry);
      break;
    case 'call.rewritten':
      rewriteCall(state, entry);
      break;
    case 'call.waiting':
      awaitCaller(state, entry);
      break;
    case 'call.started':
      callAt(state, entry.step).started = { repeatable: entry.repeatable, inheritedKey: entry.inheritedKey };
      break;
    case 'call.suspended':
      suspendCall(state, entry);
      break;
    case 'call.addressed':
      callAt(state, entry.step).callback ??= {};
      break;
    case 'call.deferred':
      deferCall(state, entry);
      break;
    case 'call.delegated':
      addChild(state, entry);
      break;
    case 'child.cancelled':
      cancelChild(state, callAt(state, entry.step).child);
      break;
    case 'call.progressed':
      changeStep(state, entry.step, { progress: entry.progress });
      break;
    case 'call.finished':
      clearTool(state, entry);
      finishCall(state, entry);
      break;
    case 'run.paused':
      pause(state, entry);
      break;
    case 'run.waiting':
      state.waitsForChildren = true;
      break;
    case 'run.ended':
      state.ended = { outcome: entry.outcome, at: entry.at, missedTurn: entry.missedTurn };
      state.changes.push('ending');
      break;
    default:
      unknownKind(entry);
  }
}

/** Children hear of it at once, or an answer that was read with it could reach them first. */
function stop(state: RunState, outcome: Outcome): void {
  state.stopping ??= outcome;
  cancelChildren(state);
}

function closeAll(state: RunState, at: number): void {
  discardAnswer(state, []);
  for (const child of liveChildren(state)) closeRelayed(state, child, at);
  for (const { step, started, wait, child } of openCalls(state)) {
    const result =
      started || child || wait?.kind === 'client_tool'
        ? failure('outcome_unknown', 'The run was given up before this call had a result.', !started?.repeatable)
        : failure('not_run', 'The tool was not run: the run was given up.');
    finishCall(state, { type: 'call.finished', step, result, at });
  }
}

function keepTime(state: RunState, entry: Logged): void {
  const since = entry.type === 'run.recovered' ? undefined : state.activeAt;
  state.activeMs += since === undefined ? 0 : Math.max(0, entry.elapsedMs ?? entry.at - since);
  state.activeAt = entry.type === 'run.paused' || entry.type === 'run.started' ? undefined : entry.at;
}

function pause(state: RunState, { at, expiresAt }: LoggedAs<'run.paused'>): void {
  state.paused = { at, expiresAt, isRepeat: wouldRepeatPause(state) };
  for (const call of waitingCalls(state)) call.pausedFor = call.wait;
  state.changes.push('ending');
  if (!awaitsCallback(state)) currentLeg(state).pausedAt ??= state.changes.length;
}

function countCrash(state: RunState): void {
  state.crashes++;
  const running = openCalls(state).flatMap((call) => (isUnderWay(call) ? call.name : []));
  state.suspectTools = [...new Set([...state.suspectTools, ...running])];
}

/** Only a tool that has come back by itself has a duration. A result that the crash gave it proves nothing. */
function clearTool(state: RunState, { step, result }: LoggedAs<'call.finished'>): void {
  if (state.crashes === 0 || result.durationMs === undefined) return;
  const { name } = callAt(state, step);
  state.suspectTools = state.suspectTools.filter((suspect) => suspect !== name);
  noteProgress(state);
}

function noteProgress(state: RunState): void {
  if (state.suspectTools.length === 0) state.crashes = 0;
}

function addCompaction(state: RunState, { replacement, keeps, readAll }: LoggedAs<'history.compacted'>): void {
  const count = messageCount(state);
  const before = state.compactions.at(-1);
  const from = Math.max(count - keeps, before?.from ?? -Infinity);
  // What it keeps may reach into a client's rewrite, whose messages are not the run's.
  const rewritten = before?.replacement.slice(before.replacement.length - (from - (count - keeps))) ?? [];
  state.compactions.push({ replacement: [...replacement, ...rewritten], from, readTo: readAll ? count : from });
  state.fit.summaryTried = true;
  state.fit.summaryFailed = false;
}

function narrowSearch(state: RunState, patterns: string[]): void {
  const { search } = state.spec;
  if (search) state.spec = { ...state.spec, search: { ...search, scope: [...search.scope, patterns] } };
}

function receive(state: RunState, item: InboxItem, at: number): void {
  if ('roles' in item && item.roles) {
    passRolesOn(state, item.roles);
    state.roles = item.roles;
  }
  switch (item.type) {
    case 'cancel':
      stop(state, { reason: 'cancelled' });
      break;
    case 'answer':
      if (!relayAnswer(state, item)) receiveReply(state, item);
      break;
    case 'report':
      receiveReport(state, item, at);
      break;
    case 'roles':
    case 'wake':
      break;
    case 'callback':
      if (!relayAnswer(state, item)) receiveCallback(state, item);
      break;
    case 'steer':
      state.joining = [...state.joining, ...item.messages];
      state.steered = true;
      break;
    case 'resume':
      if (item.message) state.joining = [...state.joining, { role: 'user', content: item.message }];
      state.toolChoice = item.toolChoice ?? state.toolChoice;
      // Going on with an iteration's calls is not yet leave to start the next.
      if (!hasOpenCalls(state)) state.awaitsResume = false;
      break;
    case 'add':
      state.spec = withAdditions(state.spec, item.added);
      state.joining = [...state.joining, ...(item.messages ?? [])];
      break;
    case 'request':
      beginLeg(state, item);
      break;
    case 'format':
      if (item.format > LOG_FORMAT) throw new UnknownLog();
      break;
    case 'undo':
      cancelChildren(state);
      undoIteration(state);
      break;
    default:
      unknownKind(item);
  }
}

function beginLeg(
  state: RunState,
  { at, asked, spec = state.spec, toolChoice, rewrite, messages = [] }: LegRequest,
): void {
  const { steps, iterations, undone, costs, tokensUsed, tokensBelow, activeMs } = state;
  const counts = {
    steps: steps.length,
    iterations: iterations.length,
    undone: undone.length,
    costs: costs.length,
  };
  state.legs.push({ at, asked, ...counts, tokensUsed: tokensUsed + tokensBelow, activeMs });
  if (spec.model !== state.spec.model) [state.model, state.usualModel] = [spec.model, undefined];
  if (spec.model !== state.spec.model || rewrite) state.fit = {};
  state.spec = spec;
  state.failedModels.length = 0;
  state.toolChoice = toolChoice ?? (spec.toolChoice === 'none' ? 'none' : 'auto');
  state.joining = [...state.joining, ...messages];
  if (rewrite) state.compactions.push({ ...rewrite, readTo: rewrite.from });
}

function joinMessages(state: RunState, at: number): void {
  for (const message of state.joining) {
    state.messages.push(message);
    if (message.role === 'user') addStep(state, at, { type: 'user', status: 'done', content: textOf(message.content) });
  }
  state.joining = [];
  state.direction = undefined;
  state.owesAnswer = true;
  state.awaitsResume = state.steered = false;
}
