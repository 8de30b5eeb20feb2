import type { Ticket } from '../files/ticket.ts';
import { runInfo } from '../hooks/run-info.ts';
import type { Feeds } from '../live/feeds.ts';
import { shownCalls, waitingCalls } from '../log/calls.ts';
import type { Additions, InternalMessage } from '../log/entries.ts';
import { hasBeen } from '../log/fold-handoff.ts';
import { isOwnIn } from '../log/posted-history.ts';
import type { RunState } from '../log/state.ts';
import type { Applicant } from '../policy/admission.ts';
import type { Agents, Merged } from '../policy/agents.ts';
import type { Caller } from '../policy/caller.ts';
import { reachableFrom } from '../policy/handoffs.ts';
import type { ChatRequest } from '../protocol/chat-request.ts';
import { attachmentsOf, type Message, textOf } from '../protocol/messages.ts';
import { stepId } from '../protocol/stream.ts';
import type { StoredConversation } from '../store/conversation-store.ts';
import { clock } from '../support/clock.ts';
import { canonicalExact, tryParseExact } from '../support/exact-json.ts';
import { newId } from '../support/ids.ts';
import { isObject, nestsTooDeep, tryParseJson } from '../support/json.ts';
import { resultOf } from '../tools/result.ts';
import type { CallAnswer } from './answers.ts';
import { type InputGate, withPassed } from './input-gate.ts';

// What `beforeRun` is shown of each kind of request, and what the request is once it has passed.

/** A request that starts a run, or steers one. */
interface Opening {
  caller: Caller;
  request: ChatRequest;
  options: { preface?: string; isKnown?(message: Message): boolean; whole?: Message[] };
  stored: StoredConversation | undefined;
  merged: Merged;
  ticket: Ticket;
  input: InternalMessage[];
}

interface Screened extends Pick<Applicant, 'maySteer' | 'isCounted'> {
  /** For the run, where the hook has been told one. */
  id?: string;
  input: InternalMessage[];
  added?: Additions;
}

export const unscreened = ({ input }: Opening): Screened => ({ input });

export async function screenOpening(
  opening: Opening,
  deps: { gate: InputGate; feeds: Feeds; agents: Agents },
): Promise<Screened> {
  const { caller, request, options, stored, merged, ticket, input } = opening;
  const { gate, feeds, agents } = deps;
  const { agent, context = {} } = merged.settings;
  const activeId = request.if_busy === 'steer' ? stored?.active_run_id : undefined;
  // The run that is steered has its own agent, whichever the request names.
  const [active] = await feeds.viewEach(activeId ? [activeId] : [], ({ state }) => ({
    agent: state.spec.agent,
    state,
  }));
  const hasPassed = (other?: string) =>
    !other ||
    other === agent ||
    (active && (other === active.state.admittedAs || hasBeen(active.state, other))) ||
    !gate.guards(other);
  // The run may be handed off before it reads the message, to an agent whose own hook has not seen it.
  const isUnseen = (next: string) => next !== agent && next !== active?.agent && agents.get(next)?.hooks?.beforeRun;
  const nextAgents = (other?: string) =>
    active?.state.provisional ? agents.list().map(([name]) => name) : reachableFrom(agents, active?.agent ?? other);
  const maySteer = (other?: string) => hasPassed(other) && !nextAgents(other).some(isUnseen);
  if (!gate.guards(agent) && !gate.guards(active?.agent)) return { input, maySteer };

  const id = newId();
  const { owner, claims = {}, origin } = caller;
  const { conversation_id: conversationId, metadata, system = stored?.settings.system } = request;
  const run = { runId: activeId ?? id, ...origin, createdAt: clock.now(), owner, claims, context, agent };
  const messages = input.filter((message) => !options.isKnown?.(message));
  const passage = await gate.passOpening({
    run: { ...run, conversationId, metadata },
    otherAgents: [active?.agent],
    messages,
    instructions: joined([system, options.preface]),
    ticket,
    history: options.whole,
  });
  const isAllNew = messages.length === input.length;
  const passed = isAllNew ? passage.input : [...withPassed(input, passage), ...passage.extra];
  return { id, input: passed, added: passage.added, maySteer, isCounted: true };
}

/** What a request gives a run that waits. */
interface Joining {
  /** The history before the waiting calls, where the client has changed it. */
  replacement: InternalMessage[];
  answers: CallAnswer[];
  messages: Message[];
}

/** The agents of the descendants that these answers are for. Their hooks have a say in what they will read. */
export const askingAgents = (state: RunState, answers: CallAnswer[]): string[] =>
  waitingCalls(state).flatMap(({ step, via }) =>
    answers.some(({ step_id }) => step_id === stepId(step)) ? (via?.origin.agent ?? []) : [],
  );

/** The same request, where it has nothing for the hook. */
export async function screenJoining(
  gate: InputGate,
  state: RunState,
  request: Joining & { ticket: Ticket; instructions?: (string | undefined)[]; whole?: Message[] },
): Promise<Joining & { added?: Additions }> {
  const otherAgents = askingAgents(state, request.answers);
  if (![state.spec.agent, ...otherAgents].some((agent) => gate.guards(agent))) return request;
  const { replacement, answers, messages, ticket, whole } = request;
  const isOwn = isOwnIn(state);
  const results = resultsOf(state, answers);
  const news = [...replacement.filter((message) => !isOwn(message)), ...results.values(), ...messages];
  const instructions = joined(request.instructions ?? []);
  if (news.length === 0 && !instructions) return request;
  const passage = await gate.passJoining({
    run: runInfo(state),
    otherAgents,
    messages: news,
    instructions,
    ticket,
    history: whole,
  });
  return {
    replacement: withPassed(replacement, passage),
    answers: answers.map((answer) => {
      const shown = results.get(answer);
      const passed = shown && passage.inPlace.get(shown);
      return passed && passed !== shown ? answerFrom(passed, answer) : answer;
    }),
    messages: [...withPassed(messages, passage), ...passage.extra],
    added: passage.added,
  };
}

/** The model reads a client's result, the reason for a denial, and an approver's edit, in a tool's message. */
function resultsOf(state: RunState, answers: CallAnswer[]): Map<CallAnswer, Message> {
  const ids = new Map(state.iterations.flatMap(shownCalls).map(({ step, id }) => [stepId(step), id] as const));
  return new Map(
    answers.flatMap((answer) => {
      const { step_id, attachments } = answer;
      const text = textForModel(answer);
      if (text === undefined) return [];
      const content = attachments ? [{ type: 'text' as const, text }, ...attachments] : text;
      return [[answer, { role: 'tool', tool_call_id: ids.get(step_id) ?? '', content }] as const];
    }),
  );
}

function textForModel(answer: CallAnswer): string | undefined {
  if (isDeclined(answer)) return answer.reason || undefined;
  if (answer.approve) return answer.arguments ? canonicalExact(answer.arguments) : undefined;
  return resultOf(answer.result).content;
}

function answerFrom(message: Message, answer: CallAnswer): CallAnswer {
  const [text, attachments] = [textOf(message.content), attachmentsOf(message)];
  if (isDeclined(answer)) return { ...answer, reason: text };
  // Arguments, and the answer to a tool's question, have to stay an object.
  if (answer.approve) {
    if (text === textForModel(answer)) return answer;
    const edited = isObject(answer.arguments) ? tryParseExact(text) : undefined;
    return isObject(edited)
      ? { ...answer, arguments: edited }
      : { step_id: answer.step_id, approve: false, reason: text };
  }
  const parsed = isObject(answer.result) && !nestsTooDeep(text) ? tryParseJson(text) : undefined;
  const result = JSON.stringify(parsed) === text ? parsed : text;
  return { ...answer, result, attachments: attachments.length > 0 ? attachments : undefined };
}

const isDeclined = ({ approve, cancel }: CallAnswer) => approve === false || cancel === true;

const joined = (texts: (string | undefined)[]) => texts.filter(Boolean).join('\n\n') || undefined;
