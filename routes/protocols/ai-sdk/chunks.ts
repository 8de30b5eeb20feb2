import type { Reader } from '../../../src/live/reader.ts';
import { objectJson } from '../../../src/model/history.ts';
import { callIdOf, questionIdOf } from '../../../src/protocol/call-ids.ts';
import type { Done, Source, Step } from '../../../src/protocol/events.ts';
import { nestsTooDeep, tryParseJson } from '../../../src/support/json.ts';
import { shownResult, type WaitingCall, waitingCalls } from '../calls.ts';
import type { CallStep, NoticeStep, Piece, ResultStep } from '../pieces.ts';
import type { Encoder, Failure } from '../stream.ts';
import { STAND_IN } from './messages.ts';

const FINISH_REASONS: Partial<Record<Done['stop_reason'], string>> = {
  stop: 'stop',
  empty: 'stop',
  length: 'length',
  refusal: 'content-filter',
  paused: 'tool-calls',
};

export interface ChunkOptions {
  /** The stream goes on with a message that the client has. */
  extendsAnswer?: boolean;
  /** The client knows `reset-step`. One that does not would throw on it. */
  resetsSteps?: boolean;
  /** The ids of calls in the message before, which this run has cancelled. */
  abandonedCalls?: string[];
}

/** A run as the AI SDK's UI message stream. Its "step" is an iteration, and `providerExecuted` means "not yours to run". */
export class UiChunks implements Encoder {
  readonly terminator = '[DONE]';
  readonly #reader: Reader;
  readonly #clientTools: string[];
  readonly #options: ChunkOptions;
  /** Calls of the client's tools, by step id. It runs one the moment it has the input, so that waits for the pause. */
  readonly #held = new Map<string, CallStep>();
  readonly #started = new Set<string>();
  #iteration: number | undefined;
  /** Nothing has been sent since the client's step was reset. */
  #isReset = false;

  constructor(reader: Reader, options: ChunkOptions) {
    this.#reader = reader;
    this.#clientTools = reader.outline.clientTools;
    this.#options = options;
  }

  open(): object[] {
    const id = this.#reader.runId;
    const { extendsAnswer, abandonedCalls: tool_call_ids = [] } = this.#options;
    const start = { type: 'start', messageId: extendsAnswer ? undefined : id, messageMetadata: { run_id: id } };
    if (tool_call_ids.length === 0) return [start];
    const content = 'The calls that waited for an answer were cancelled by the new message.';
    return [start, noticeChunk({ code: 'calls_cancelled', content, tool_call_ids })];
  }

  piece(piece: Piece): object[] {
    if (piece.type === 'result') return this.#result(piece.step);
    const { step } = piece;
    const boundary = piece.type === 'start' ? this.#enter(step.iteration) : [];
    if (step.type === 'tool_call') return [...boundary, ...this.#call(piece, step)];
    const type = `${step.type === 'thinking' ? 'reasoning' : 'text'}-${piece.type}`;
    return [...boundary, { type, id: step.id, delta: piece.type === 'delta' ? piece.delta : undefined }];
  }

  notice({ code, content }: NoticeStep): object[] {
    return [noticeChunk({ code, content })];
  }

  progress(step: CallStep): object[] {
    return [{ ...this.#standIn(step), preliminary: true }];
  }

  /** A reset takes back all of the client's last step, which is one attempt at an answer. */
  withdraw({ iteration }: Step): object[] | undefined {
    if (!this.#options.resetsSteps || iteration !== this.#iteration) return undefined;
    if (this.#isReset) return [];
    this.#isReset = true;
    return [{ type: 'reset-step' }];
  }

  finish(done: Done): object[] {
    const { stop_reason, message_id, model, output, pending = [] } = done;
    const usage = this.#reader.totalUsage();
    const messageMetadata = { stop_reason, message_id, model, usage, output, pending, notices: this.#notices() };
    // A message that still ended in the client's own results would be sent again automatically, for ever.
    const closing = stop_reason !== 'paused' && this.#iteration === undefined ? this.#enter(0) : [];
    return [
      ...closing,
      ...(stop_reason === 'paused' ? [] : (done.sources ?? []).map(sourceChunk)),
      ...(stop_reason === 'paused' ? this.#openDelegations().map((step) => this.#standIn(step)) : []),
      ...waitingCalls(done, this.#reader.steps()).flatMap((call) => this.#ask(call)),
      ...(this.#iteration === undefined ? [] : [{ type: 'finish-step' }]),
      ...(stop_reason === 'cancelled'
        ? [{ type: 'message-metadata', messageMetadata }, { type: 'abort' }]
        : [{ type: 'finish', finishReason: FINISH_REASONS[stop_reason] ?? 'other', messageMetadata }]),
    ];
  }

  fail({ message }: Failure): object[] {
    const notices = this.#notices();
    const error = { type: 'error', errorText: message };
    return notices ? [{ type: 'message-metadata', messageMetadata: { notices } }, error] : [error];
  }

  /** Those of the whole run, since the client replaces a list in a message's metadata. */
  #notices(): object[] | undefined {
    const notices = this.#reader.steps().filter((step) => step.type === 'notice');
    return notices.length > 0 ? notices.map(({ code, content }) => ({ code, content })) : undefined;
  }

  /** The client sends no answer while a call of its last step lacks a final output, so at a pause these get one for now. */
  #openDelegations(): CallStep[] {
    const steps = this.#reader.steps();
    const finished = new Set(steps.flatMap((step) => (step.type === 'tool_result' ? step.id_ref : [])));
    // The step of a hidden one names no child, but its descendants' calls name it.
    const asking = new Set(steps.flatMap((step) => (step.type === 'tool_call' && step.parent_step_id) || []));
    return steps.filter(
      (step): step is CallStep => asking.has(step.id) && this.#started.has(step.id) && !finished.has(step.id),
    );
  }

  #standIn(step: CallStep): object {
    const output = { [STAND_IN]: { run_id: step.run_id, progress: step.progress } };
    return {
      type: 'tool-output-available',
      toolCallId: callIdOf(this.#reader.runId, step),
      output,
      providerExecuted: true,
    };
  }

  #enter(iteration: number): object[] {
    const before = this.#iteration;
    this.#iteration = iteration;
    this.#isReset = false;
    if (before === iteration) return [];
    return before === undefined ? [{ type: 'start-step' }] : [{ type: 'finish-step' }, { type: 'start-step' }];
  }

  #call(piece: Piece, step: CallStep): object[] {
    const isClients = this.#clientTools.includes(step.name);
    if (piece.type === 'start') return [this.#inputStart(step, !isClients)];
    if (piece.type === 'delta') return [this.#inputDelta(step, piece.delta)];
    if (!isClients) return [this.#input(step, true)];
    this.#held.set(step.id, step);
    return [];
  }

  #ask({ kind, step, callId, question, message, schema, url }: WaitingCall): object[] {
    const isNew = this.#started.has(step.id);
    // The call is now the client's to answer, or it would not wait for it. Said this way, it does not try to run it.
    const handOver = () => [this.#inputStart(step, false), this.#inputDelta(step, step.arguments)];
    const request = { type: 'tool-approval-request', approvalId: callId, toolCallId: callId };
    if (question !== undefined) {
      const asked = { approvalId: questionIdOf(callId, question), approvalDescriptor: { kind, message, schema, url } };
      return [...(isNew ? handOver() : []), { ...request, ...asked }];
    }
    // The client was asked at an earlier pause.
    if (!isNew) return [];
    return kind === 'client_tool' ? [this.#input(step, false)] : [...handOver(), request];
  }

  #result(step: ResultStep): object[] {
    const held = this.#held.get(step.id_ref);
    const input = held ? [this.#input(held, true)] : [];
    const toolCallId = callIdOf(this.#reader.runId, step);
    const text = shownResult(step);
    if (step.success)
      return [...input, { type: 'tool-output-available', toolCallId, output: outputOf(text), providerExecuted: true }];
    // The client's denied state belongs to an approval, which only a call from an earlier stream has.
    if (step.code === 'denied' && !this.#started.has(step.id_ref)) return [{ type: 'tool-output-denied', toolCallId }];
    return [...input, { type: 'tool-output-error', toolCallId, errorText: text, providerExecuted: true }];
  }

  #inputStart(step: CallStep, providerExecuted: boolean): object {
    this.#started.add(step.id);
    const toolCallId = callIdOf(this.#reader.runId, step);
    return { type: 'tool-input-start', toolCallId, toolName: step.name, providerExecuted };
  }

  #inputDelta(step: CallStep, inputTextDelta: string): object {
    return { type: 'tool-input-delta', toolCallId: callIdOf(this.#reader.runId, step), inputTextDelta };
  }

  #input(step: CallStep, providerExecuted: boolean): object {
    const toolCallId = callIdOf(this.#reader.runId, step);
    const input: unknown = JSON.parse(objectJson(step.arguments));
    return { type: 'tool-input-available', toolCallId, toolName: step.name, input, providerExecuted };
  }
}

/** It is no part of the message, where a client that checks its data parts against schemas would refuse it. */
const noticeChunk = (data: object) => ({ type: 'data-notice', data, transient: true });

function sourceChunk({ url, title, file_id }: Source, at: number): object {
  if (url) return { type: 'source-url', sourceId: url, url, title };
  const sourceId = file_id ?? `source-${at}`;
  return { type: 'source-document', sourceId, mediaType: 'application/octet-stream', title: title ?? sourceId };
}

/** A front end draws a result from its fields. Text is parsed only if it will come back the same in the history. */
function outputOf(text: string): unknown {
  const value = /^[[{]/.test(text) && !nestsTooDeep(text) ? tryParseJson(text) : undefined;
  return value !== undefined && JSON.stringify(value) === text ? value : text;
}
