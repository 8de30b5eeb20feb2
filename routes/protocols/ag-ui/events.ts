import type { Reader } from '../../../src/live/reader.ts';
import { callIdOf, isRelayed, questionIdOf } from '../../../src/protocol/call-ids.ts';
import type { Done, Step } from '../../../src/protocol/events.ts';
import { newId } from '../../../src/support/ids.ts';
import { shownResult, type WaitingCall, waitingCalls } from '../calls.ts';
import type { CallStep, NoticeStep, Piece, ResultStep } from '../pieces.ts';
import type { Encoder, Failure } from '../stream.ts';
import { type AgUiMessage, answerId, parseAnswerId } from './messages.ts';
import type { RunInput } from './request.ts';
import { Transcript } from './transcript.ts';

const PROTOCOL_VERSION = '1.0';

/** It states no limits: assistant-ui offers its own buttons only if any `reason` will do. */
const RESPONSE_SCHEMA = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, reason: { type: 'string' }, editedArgs: { type: 'object' } },
  required: ['approved'],
};

const VISITED_SCHEMA = { type: 'object', properties: { approved: { type: 'boolean' } }, required: ['approved'] };

export const runErrorOf = ({ code, message }: Failure): object => ({ type: 'RUN_ERROR', message, code });

/** One try at an iteration. Its text and calls are one assistant message, as a model must get them back. */
interface Attempt {
  iteration: number;
  messageId: string;
  /** Where its messages begin in the transcript. */
  from: number;
  /** The message of each step that has been started, by the step's index. */
  messageIds: Map<number, string>;
  open: Map<number, Step>;
  thoughts: number;
}

/** A run as AG-UI's events. What AG-UI calls a run ends at a pause, and its ids are the client's. */
export class AgUiEvents implements Encoder {
  readonly #reader: Reader;
  readonly #ids: Pick<RunInput, 'threadId' | 'runId'>;
  readonly #transcript: Transcript;
  /** The calls whose arguments this request has edited. */
  readonly #edited: Set<string>;
  readonly #resendsFrom: number | undefined;
  /** Sets the ids of messages apart from those of messages that were taken back. */
  #suffix = '';
  #attempt: Attempt | undefined;

  /** The client's messages from `resendsFrom` on are taken back first. */
  constructor(reader: Reader, { threadId, runId, messages, resume = [] }: RunInput, resendsFrom?: number) {
    this.#resendsFrom = resendsFrom;
    this.#reader = reader;
    this.#ids = { threadId, runId };
    this.#transcript = new Transcript(messages);
    this.#edited = new Set(
      resume.flatMap((entry) => (entry.status === 'resolved' && entry.payload?.editedArgs ? entry.interruptId : [])),
    );
  }

  open(): object[] {
    const started = { type: 'RUN_STARTED', ...this.#ids, protocolVersion: PROTOCOL_VERSION };
    if (this.#resendsFrom === undefined) return [started];
    return [started, this.#transcript.snapshot(...this.#takeBack(this.#resendsFrom))];
  }

  piece(piece: Piece): object[] {
    if (piece.type === 'result') return this.#result(piece.step);
    if (piece.type === 'revised') return this.#revise(piece.step);
    const { step } = piece;
    // A descendant's call may come in a later response than its iteration's message, which a client cannot add to.
    if (!this.#attempt && isRelayed(step)) this.#begin(step.iteration, `-${step.id}`);
    const attempt = this.#attemptAt(step.iteration);
    if (piece.type === 'start') {
      const id = step.type === 'thinking' ? reasoningId(attempt.messageId, attempt.thoughts++) : attempt.messageId;
      attempt.messageIds.set(step.index, id);
      attempt.open.set(step.index, step);
    }
    const messageId = attempt.messageIds.get(step.index) ?? attempt.messageId;
    if (piece.type === 'end') {
      attempt.open.delete(step.index);
      this.#transcript.add(messageId, step, this.#callId(step));
    }
    return this.#spell(piece, messageId);
  }

  notice({ code, content }: NoticeStep): object[] {
    return [{ type: 'CUSTOM', name: 'notice', value: { code, content } }];
  }

  progress(step: CallStep): object[] {
    const value = { toolCallId: this.#callId(step), run_id: step.run_id, progress: step.progress };
    return [{ type: 'CUSTOM', name: 'progress', value }];
  }

  /** The first step of an attempt to be withdrawn takes all of the attempt with it. */
  withdraw({ index, iteration }: Step): object[] | undefined {
    const failed = this.#attempt;
    if (failed?.iteration !== iteration) return undefined;
    if (!failed.messageIds.has(index)) return [];
    const endings = [...failed.open.values()].flatMap((step) =>
      this.#spell({ type: 'end', step }, failed.messageIds.get(step.index) ?? failed.messageId),
    );
    const blank = this.#takeBack(failed.from);
    const next = this.#begin(iteration);
    // assistant-ui keeps the message that it is writing through any snapshot, so it is moved on to the next one first.
    const moveOn = [textStart(next.messageId), textEnd(next.messageId)];
    return [...endings, ...moveOn, this.#transcript.snapshot(...blank)];
  }

  finish(done: Done): object[] {
    const { usage, model, output, run_id, stop_reason, sources } = done;
    const tokens = {
      model,
      inputTokens: usage.prompt_tokens,
      outputTokens: usage.completion_tokens,
      totalTokens: usage.total_tokens,
      reasoningTokens: usage.reasoning_tokens,
      cachedInputTokens: usage.cached_tokens,
    };
    const outcome =
      stop_reason === 'cancelled' ? { type: 'cancelled' } : outcomeOf(waitingCalls(done, this.#reader.steps()));
    const metadata = { run_id, stop_reason, sources };
    return [{ type: 'RUN_FINISHED', ...this.#ids, outcome, result: output ?? undefined, usage: [tokens], metadata }];
  }

  fail(failure: Failure): object[] {
    return [runErrorOf(failure)];
  }

  /** Returns what the snapshot needs, beside the messages that are left. */
  #takeBack(from: number): AgUiMessage[] {
    this.#suffix = `-${newId()}`;
    const thought = this.#transcript.cut(from).find(({ role }) => role === 'reasoning');
    const iteration = parseAnswerId(thought)?.iteration;
    // The client keeps its own reasoning messages unless a snapshot has some. The next attempt fills this one.
    return iteration === undefined
      ? []
      : [{ id: reasoningId(this.#answerId(iteration), 0), role: 'reasoning', content: '' }];
  }

  #answerId(iteration: number): string {
    return answerId(this.#reader.runId, iteration) + this.#suffix;
  }

  #attemptAt(iteration: number): Attempt {
    return this.#attempt?.iteration === iteration ? this.#attempt : this.#begin(iteration);
  }

  #begin(iteration: number, suffix = ''): Attempt {
    const messageId = this.#answerId(iteration) + suffix;
    const from = this.#transcript.end;
    this.#attempt = { iteration, messageId, from, messageIds: new Map(), open: new Map(), thoughts: 0 };
    return this.#attempt;
  }

  #callId(step: Step): string {
    return callIdOf(this.#reader.runId, step);
  }

  #spell(piece: Piece, messageId: string): object[] {
    const { step } = piece;
    if (step.type === 'tool_call') return [call(piece, step, this.#callId(step), messageId)];
    return step.type === 'thinking' ? reasoning(piece, messageId) : [text(piece, messageId)];
  }

  #result(step: ResultStep): object[] {
    const [toolCallId, content] = [this.#callId(step), shownResult(step)];
    const edited = this.#edited.has(toolCallId) && this.#reader.steps().find(({ id }) => id === step.id_ref);
    const isChanged =
      edited && edited.type === 'tool_call' && this.#transcript.setArguments(toolCallId, edited.arguments);
    // The call is in a message of an earlier run, which only a snapshot reaches in every client.
    const correction = isChanged ? [this.#transcript.snapshot()] : [];
    const messageId = this.#transcript.addResult(`${this.#reader.runId}-${step.id}`, toolCallId, content);
    return [...correction, { type: 'TOOL_CALL_RESULT', messageId, toolCallId, content, role: 'tool' }];
  }

  /** A call that starts again has its arguments replaced. */
  #revise(step: CallStep): object[] {
    this.#transcript.setArguments(this.#callId(step), step.arguments);
    const pieces: Piece[] = [
      { type: 'start', step },
      { type: 'delta', step, delta: step.arguments },
      { type: 'end', step },
    ];
    return pieces.flatMap((piece) => this.#spell(piece, this.#attemptAt(step.iteration).messageId));
  }
}

const reasoningId = (messageId: string, at: number) => `${messageId}-reasoning-${at}`;

const textStart = (messageId: string) => ({ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' });

const textEnd = (messageId: string) => ({ type: 'TEXT_MESSAGE_END', messageId });

function text(piece: Piece, messageId: string): object {
  if (piece.type === 'delta') return { type: 'TEXT_MESSAGE_CONTENT', messageId, delta: piece.delta };
  return piece.type === 'start' ? textStart(messageId) : textEnd(messageId);
}

function call(piece: Piece, { name }: CallStep, toolCallId: string, parentMessageId: string): object {
  if (piece.type === 'delta') return { type: 'TOOL_CALL_ARGS', toolCallId, delta: piece.delta };
  if (piece.type === 'start') return { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId };
  return { type: 'TOOL_CALL_END', toolCallId };
}

function reasoning(piece: Piece, messageId: string): object[] {
  const event = (type: string, more?: object) => ({ type, messageId, ...more });
  if (piece.type === 'delta') return [event('REASONING_MESSAGE_CONTENT', { delta: piece.delta })];
  if (piece.type === 'start')
    return [event('REASONING_START'), event('REASONING_MESSAGE_START', { role: 'reasoning' })];
  return [event('REASONING_MESSAGE_END'), event('REASONING_END')];
}

function outcomeOf(waiting: WaitingCall[]): object {
  const interrupts = waiting.filter(({ kind }) => kind !== 'client_tool').map(interruptOf);
  if (interrupts.length > 0) return { type: 'interrupt', interrupts };
  return { type: 'success', pendingToolCallIds: waiting.length > 0 ? waiting.map(({ callId }) => callId) : undefined };
}

function interruptOf({ callId, step, role, expires_at, question, message, schema, url }: WaitingCall): object {
  if (question !== undefined) {
    return {
      id: questionIdOf(callId, question),
      reason: url ? 'confirmation' : 'input_required',
      message: url ? `${message ?? `${step.name} needs you to sign in.`}\n${url}` : message,
      toolCallId: callId,
      responseSchema: schema ?? VISITED_SCHEMA,
      expiresAt: expires_at,
      metadata: url === undefined ? undefined : { url },
    };
  }
  return {
    id: callId,
    reason: 'tool_call',
    message: `Allow ${step.name} to run?`,
    toolCallId: callId,
    responseSchema: RESPONSE_SCHEMA,
    expiresAt: expires_at,
    metadata: role === undefined ? undefined : { role },
  };
}
