import { createHash } from 'node:crypto';
import { callIdAt } from '../protocol/call-ids.ts';
import { type Message, mapAttachments, textOf } from '../protocol/messages.ts';
import { urlOf, withUrl } from './attachments.ts';
import type { InternalMessage } from './entries.ts';
import { resultMessages } from './messages.ts';
import { historyOf, type Iteration, openCalls, type RunState } from './state.ts';

// A history as a client of another protocol posts it, beside the run that it continues. The client has the last word
// on what it can see. The run adds what it cannot: signed reasoning, hidden results, and calls that it was never shown.

/** Of a data URL, the length and this much of its end stand for the whole. Compressed formats end in a checksum. */
const SAMPLE_CHARS = 4096;

type Assistant = Extract<Message, { role: 'assistant' }>;
type Result = Extract<Message, { role: 'tool' }>;

/** The calls of the last assistant message, and what has come after it. */
export interface Tail {
  before: Message[];
  callIds: string[];
  results: Map<string, Result>;
  others: Message[];
}

export function tailOf(messages: Message[]): Tail {
  const at = messages.findLastIndex(({ role }) => role === 'assistant');
  const [last, rest] = [messages[at], messages.slice(at + 1)];
  return {
    before: messages.slice(0, Math.max(at, 0)),
    callIds: last?.role === 'assistant' ? (last.tool_calls ?? []).map(({ id }) => id) : [],
    results: resultsIn(rest),
    others: rest.filter(({ role }) => role !== 'tool'),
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
  return iterations.findLastIndex(({ calls }) => calls.some(({ step }) => ids.has(callIdAt(id, step))));
}

/** The first of the iterations that a client sees as the one message of this iteration. */
export function roundStart({ spec, legs }: RunState, iteration: number): number {
  return spec.unattended ? (legs.findLast((leg) => leg.iterations <= iteration)?.iterations ?? 0) : iteration;
}

/** The posted history, with the run's own messages in place of the client's copies of them. */
export function withOwnMessages(state: RunState, posted: Message[]): InternalMessage[] {
  const results = resultsIn(posted);
  const iterations = new Map(
    state.iterations.flatMap(({ calls }, at) => calls.map(({ step }) => [callIdAt(state.id, step), at] as const)),
  );
  const placed = new Set<number | undefined>();
  return posted.flatMap((message) => {
    if (message.role === 'tool') return placed.has(iterations.get(message.tool_call_id)) ? [] : message;
    const calls = (message.role === 'assistant' && message.tool_calls) || [];
    const at = calls.map(({ id }) => iterations.get(id)).find((found) => found !== undefined);
    if (at === undefined) return message;
    // Some clients make a message of each call.
    if (placed.has(at)) return [];
    placed.add(at);
    return roundOf(state, at, message as Assistant, results);
  });
}

/** All that the model had read and written where the run stands, and then these messages. */
export function historyAfter(state: RunState, added: Message[]): InternalMessage[] {
  const open = openCalls(state).length > 0 ? (state.iterations.at(-1)?.calls ?? []) : [];
  const ownIds = new Map(open.map(({ step, id }) => [callIdAt(state.id, step), id]));
  const withOwnId = (message: Message) =>
    message.role === 'tool'
      ? { ...message, tool_call_id: ownIds.get(message.tool_call_id) ?? message.tool_call_id }
      : message;
  return [...historyOf(state, []), ...resultMessages(state, open), ...added.map(withOwnId)];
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
