import { createHash } from 'node:crypto';
import { callIdAt } from '../protocol/call-ids.ts';
import { type Message, mapAttachments, textOf, toolCallsOf } from '../protocol/messages.ts';
import { urlOf, withUrl } from './attachments.ts';
import { openCalls, shownCalls } from './calls.ts';
import type { Asked, InternalMessage, LegRequest } from './entries.ts';
import { resultMessages } from './messages.ts';
import { currentLeg, historyOf, type Iteration, type RunState, wholeHistory } from './state.ts';

// A history as a client of another protocol posts it, beside the run that it continues. The client has the last word
// on what it can see. The run adds what it cannot: signed reasoning, hidden results, and calls that it was never shown.

/** Of a data URL, the length and this much of its end stand for the whole. Compressed formats end in a checksum. */
const SAMPLE_CHARS = 4096;

type Assistant = Extract<Message, { role: 'assistant' }>;
type Result = Extract<Message, { role: 'tool' }>;

/** The calls of the last answer, and what has come after it. */
export interface Tail {
  before: Message[];
  callIds: string[];
  results: Map<string, Result>;
  others: Message[];
}

/** Some clients make a message of each call, and put its result straight after it. Only the run knows which were one answer. */
export function tailOf(messages: Message[], state?: RunState): Tail {
  const last = messages.findLastIndex(({ role }) => role === 'assistant');
  const calls = shownCalls(state?.iterations[iterationOf(state, callIdsIn(messages[last]))] ?? { calls: [] });
  const together = new Set(state && calls.map(({ step }) => callIdAt(state.id, step)));
  const first = messages.findIndex((message) => callIdsIn(message).some((id) => together.has(id)));
  const at = first >= 0 ? first : last;
  const rest = messages.slice(at + 1);
  return {
    before: messages.slice(0, Math.max(at, 0)),
    callIds: at >= 0 ? messages.slice(at).flatMap(callIdsIn) : [],
    results: resultsIn(rest),
    others: rest.filter((message) => !isOfRound(message)),
  };
}

export function fingerprintOf(messages: Message[]): string {
  const hash = createHash('sha256');
  for (const message of messages) {
    const sampled = mapAttachments(message, (part) => {
      const url = urlOf(part) ?? '';
      return url.length > SAMPLE_CHARS ? withUrl(part, `${url.length}:${url.slice(-SAMPLE_CHARS)}`) : part;
    });
    hash.update(JSON.stringify(sampled));
  }
  return hash.digest('base64url');
}

/** The index of the iteration that made one of these calls, or -1. */
export function iterationOf({ id, iterations }: RunState, callIds: string[]): number {
  const ids = new Set(callIds);
  return iterations.findLastIndex((each) => shownCalls(each).some(({ step }) => ids.has(callIdAt(id, step))));
}

/** What the model is to read before the calls that are being answered, if the client has changed it since its last request. */
export function rewriteFor(state: RunState, posted: Message[], tail: Tail): LegRequest['rewrite'] {
  const known = currentLeg(state).asked?.history;
  // A conversation's history is the server's.
  if (state.conversation || !known) return undefined;
  if (beginsWith(posted, known) && tail.before.slice(known.length).every(isOfRound)) return undefined;
  const first = state.iterations[roundStart(state, iterationOf(state, tail.callIds))];
  return first && { replacement: withOwnMessages(state, tail.before), from: state.input.length + first.firstMessage };
}

/** The posted history, with the run's own messages in place of the client's copies of them. */
export function withOwnMessages(state: RunState, posted: Message[]): InternalMessage[] {
  const opening = state.legs[0].asked?.history;
  // A run that has branched off from another has that one's own messages in its input.
  return opening?.length && beginsWith(posted, opening)
    ? [...state.input, ...withOwnRounds(state, posted.slice(opening.length))]
    : withOwnRounds(state, posted);
}

/** A result among these messages that answers neither a call of the run's nor one that comes with it. */
export function strayResultIn(state: RunState, added: Message[]): string | undefined {
  const own = state.iterations.flatMap(shownCalls).map(({ step }) => callIdAt(state.id, step));
  const made = new Set([...own, ...added.flatMap(callIdsIn)]);
  return [...resultsIn(added).keys()].find((id) => !made.has(id));
}

/** All that the model had read and written where the run stands, which is known, and then these messages. */
export function historyAfter(state: RunState, added: Message[]) {
  const open = openCalls(state).length > 0 ? (state.iterations.at(-1)?.calls ?? []) : [];
  const ownIds = new Map(open.map(({ step, id }) => [callIdAt(state.id, step), id]));
  const withOwnId = (message: Message) =>
    message.role === 'tool'
      ? { ...message, tool_call_id: ownIds.get(message.tool_call_id) ?? message.tool_call_id }
      : message;
  // Some clients send the calls again with their results.
  const fresh = added.filter((message) => !callIdsIn(message).some((id) => ownIds.has(id)));
  const own = [...historyOf(state, []), ...resultMessages(state, open)];
  const known = new Set<Message>(own);
  const history: InternalMessage[] = [...own, ...fresh.map(withOwnId)];
  return { history, isKnown: (message: Message) => known.has(message) };
}

/** Whether a message says the same as one that the run has. */
export function isOwnIn(state: RunState): (message: Message) => boolean {
  const gist = (message: Message) =>
    fingerprintOf([{ role: message.role, content: message.content, tool_calls: toolCallsOf(message) } as Message]);
  let known: Set<string> | undefined;
  const all = () => [
    ...wholeHistory(state, []),
    ...state.compactions.flatMap(({ replacement }) => replacement),
    ...resultMessages(state, state.iterations.at(-1)?.calls ?? []),
  ];
  return (message) => {
    known ??= new Set(all().map(gist));
    return known.has(gist(message));
  };
}

/** The first of the iterations that a client sees as the one message of this iteration. */
function roundStart({ spec, iterations }: RunState, iteration: number): number {
  let first = iteration;
  while (spec.unattended && first > 0 && !hasWaited(iterations[first - 1])) first--;
  return first;
}

const hasWaited = (iteration?: Iteration) => iteration?.relayed ?? iteration?.calls.some(({ wait }) => wait);

function withOwnRounds(state: RunState, posted: Message[]): InternalMessage[] {
  const results = resultsIn(posted);
  const iterations = new Map(
    state.iterations.flatMap((each, at) => shownCalls(each).map(({ step }) => [callIdAt(state.id, step), at] as const)),
  );
  const placed = new Set<number | undefined>();
  return posted.flatMap((message) => {
    if (message.role === 'tool') return placed.has(iterations.get(message.tool_call_id)) ? [] : message;
    const at = callIdsIn(message)
      .map((id) => iterations.get(id))
      .find((found) => found !== undefined);
    if (at === undefined) return message;
    // Some clients make a message of each call.
    if (placed.has(at)) return [];
    placed.add(at);
    return roundOf(state, at, message as Assistant, results);
  });
}

function roundOf(state: RunState, last: number, posted: Assistant, results: Map<string, Result>): InternalMessage[] {
  const iterations = state.iterations.slice(roundStart(state, last), last + 1);
  const written = (text: string) => text.replace(/\s+/g, '');
  const isEdited =
    written(textOf(posted.content)) !== written(iterations.map(({ text }) => text).join('')) &&
    !state.spec.refusedRoles?.includes('assistant');
  return iterations.flatMap((iteration) => {
    const own = state.messages[iteration.firstMessage];
    if (own?.role !== 'assistant') return [];
    const content = iteration === iterations.at(-1) ? posted.content : null;
    // The provider's count was of another prompt, and its state may hold the text.
    const answer = { ...own, private: { ...own.private, size: undefined } };
    return [
      isEdited ? { ...answer, content, provider_state: undefined } : answer,
      ...resultsOf(state, iteration, results),
    ];
  });
}

function resultsOf(state: RunState, { calls }: Iteration, posted: Map<string, Result>): InternalMessage[] {
  const own = resultsIn(resultMessages(state, calls));
  return calls.flatMap((call) => {
    const theirs = posted.get(callIdAt(state.id, call.step));
    const isTheirs = call.wait?.kind === 'client_tool' || !(call.hidden || state.spec.refusedRoles?.includes('tool'));
    const isRewritten = theirs && isTheirs && textOf(theirs.content) !== call.result?.content;
    const lostAttachments = theirs && call.result?.attachments && typeof theirs.content === 'string';
    return isRewritten || lostAttachments ? { ...theirs, tool_call_id: call.id } : (own.get(call.id) ?? []);
  });
}

const resultsIn = (messages: Message[]) =>
  new Map(messages.flatMap((message) => (message.role === 'tool' ? [[message.tool_call_id, message] as const] : [])));

const callIdsIn = (message?: Message) => toolCallsOf(message).map(({ id }) => id);

const isOfRound = ({ role }: Message) => role === 'assistant' || role === 'tool';

const beginsWith = (posted: Message[], { length, hash }: Asked['history']) =>
  fingerprintOf(posted.slice(0, length)) === hash;
