import type { Core } from '../../src/core.ts';
import type { Reader } from '../../src/live/reader.ts';
import type { Caller } from '../../src/policy/caller.ts';
import type { ChatRequest, ClientTool } from '../../src/protocol/chat-request.ts';
import type { Step } from '../../src/protocol/events.ts';
import { type Message, textOf } from '../../src/protocol/messages.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import type { RunRecord } from '../../src/protocol/resources.ts';
import type { ReplyRequest } from '../../src/protocol/resume-request.ts';
import { callIdOf, parseCallId } from './calls.ts';

export type Approval = Pick<ReplyRequest, 'approve' | 'reason' | 'arguments'>;

/** One request of another protocol, in this server's terms. Its messages are the client's whole history. */
export interface ProtocolRequest {
  request: ChatRequest;
  addedTools?: ClientTool[];
  /** By the id of the call. */
  approvals?: Map<string, Approval>;
  failedCalls?: Set<string>;
  /** Names the client's chat, which has one run at a time. */
  label?: string;
  unattended?: boolean;
  idempotencyKey?: string;
  /** Whether the request may continue this run. By default it may. */
  continues?(run: RunRecord): boolean;
}

/** A run to send, and which of its steps the client lacks. */
export interface Reading {
  reader: Reader;
  isNew(step: Step): boolean;
}

const FROM_THE_START = { after: 0, appendOnly: true };

/** Continues the run that the history ends in, since that knows more than the history does, or starts one. */
export async function startOrContinue(core: Core, caller: Caller, asked: ProtocolRequest): Promise<Reading> {
  const tail = tailOf(asked.request.messages ?? []);
  const run = await findRun(core, caller, parseCallId(tail.callIds[0] ?? '')?.runId);
  const reader = run && (asked.continues?.(run) ?? true) && (await continueRun(core, caller, run, tail, asked));
  if (run && reader) return { reader, isNew: newsSince(run, tail) };

  const { label, request, addedTools, unattended, idempotencyKey } = asked;
  // Without a label, only the history can tell which run the client has left behind.
  if (label === undefined && run?.status === 'paused' && !request.if_busy) await core.runs.cancelEach(caller, [run.id]);
  const runId = await core.runs.start(caller, withoutStored(request), {
    label,
    addedTools,
    unattended,
    idempotencyKey,
  });
  return { reader: await core.runs.followStarted(caller, runId, FROM_THE_START), isNew: () => true };
}

export async function replay({ runs }: Core, caller: Caller, runId: string): Promise<Reading> {
  return { reader: await runs.follow(caller, runId, FROM_THE_START), isNew: () => true };
}

/** A run of the caller's own that is still stored. */
export async function findRun({ runs }: Core, caller: Caller, id?: string): Promise<RunRecord | undefined> {
  if (id === undefined) return undefined;
  try {
    const run = await runs.read(caller, id);
    return run.owner === caller.owner ? run : undefined;
  } catch (error) {
    if (error instanceof Refusal && error.code === 'not_found') return undefined;
    throw error;
  }
}

/** The calls of the last assistant message, and what has come after it. */
interface Tail {
  callIds: string[];
  results: Map<string, string>;
  others: Message[];
}

function tailOf(messages: Message[]): Tail {
  const at = messages.findLastIndex(({ role }) => role === 'assistant');
  const [last, rest] = [messages[at], messages.slice(at + 1)];
  return {
    callIds: last?.role === 'assistant' ? (last.tool_calls ?? []).map(({ id }) => id) : [],
    results: new Map(rest.flatMap((each) => (each.role === 'tool' ? [[each.tool_call_id, textOf(each.content)]] : []))),
    others: rest.filter(({ role }) => role !== 'tool'),
  };
}

async function continueRun(
  core: Core,
  caller: Caller,
  run: RunRecord,
  tail: Tail,
  asked: ProtocolRequest,
): Promise<Reader | undefined> {
  const answers = answersTo(run, tail, asked);
  const { pending = [] } = run;
  const resume = (message?: string) => {
    const tool_choice = toolChoiceFor(core, caller, asked.request);
    return core.pauses.resume(caller, run.id, { answers, message, tool_choice }, FROM_THE_START);
  };
  if (tail.others.length > 0) {
    // Only a user's text can join a run, and only one that has nothing more to wait for.
    const joins = answers.length > 0 && answers.length === pending.length && tail.others.every(isUserText);
    return joins ? resume(tail.others.map(({ content }) => textOf(content)).join('\n\n')) : undefined;
  }
  const isPaused = run.status === 'paused';
  if (answers.length > 0 || (isPaused && pending.length === 0)) return resume();
  // An approval that comes again, or late, is told what came of the call. A new run might make it twice.
  const wasAsked = tail.callIds.some((id) => asked.approvals?.has(id) && !tail.results.has(id));
  return isPaused || wasAsked ? core.runs.follow(caller, run.id, FROM_THE_START) : undefined;
}

const isUserText = ({ role, content }: Message) =>
  role === 'user' && (typeof content === 'string' || content.every(({ type }) => type === 'text'));

function answersTo(
  { id: runId, pending = [] }: RunRecord,
  tail: Tail,
  { approvals, failedCalls }: ProtocolRequest,
): ReplyRequest[] {
  const callIds = new Map(
    tail.callIds.flatMap((id) => {
      const call = parseCallId(id);
      return call?.runId === runId ? [[call.stepId, id]] : [];
    }),
  );
  return pending.flatMap(({ step_id, kind }): ReplyRequest | [] => {
    const id = callIds.get(step_id) ?? '';
    const approval = approvals?.get(id);
    if (kind === 'approval') return approval ? { step_id, ...approval } : [];
    return tail.results.has(id) ? { step_id, result: tail.results.get(id), success: !failedCalls?.has(id) } : [];
  });
}

function toolChoiceFor({ catalog }: Core, caller: Caller, { agent, tool_choice }: ChatRequest) {
  const isLocked = catalog.agents(caller).some(({ name, locked }) => name === agent && locked.includes('tool_choice'));
  return isLocked ? undefined : tool_choice;
}

/** The client has everything up to the iteration that made its last calls, except the results that it did not send. */
function newsSince({ id, steps }: RunRecord, { callIds, results }: Tail): Reading['isNew'] {
  const known = new Set(callIds);
  const iteration = steps.findLast((step) => known.has(callIdOf(id, step)))?.iteration ?? 0;
  return (step) => {
    if (step.iteration > iteration) return true;
    const callId = callIdOf(id, step);
    return step.type === 'tool_result' && known.has(callId) && !results.has(callId);
  };
}

/** A stored conversation already has everything up to the last answer. */
function withoutStored(request: ChatRequest): ChatRequest {
  const { conversation_id, messages = [] } = request;
  const answered = messages.findLastIndex(({ role }) => role === 'assistant' || role === 'tool');
  return conversation_id === undefined ? request : { ...request, messages: messages.slice(answered + 1) };
}
