import { z } from 'zod';
import type { Reader } from '../../../src/live/reader.ts';
import type { Done, Step } from '../../../src/protocol/events.ts';
import { callIdOf, shownResult, type WaitingCall, waitingCalls } from '../calls.ts';
import type { CallStep, Piece } from '../pieces.ts';
import type { Encoder, Failure } from '../stream.ts';
import { approvalSchema, type RunInput } from './request.ts';

const RESPONSE_SCHEMA = z.toJSONSchema(approvalSchema, { io: 'input' });

export const runErrorOf = ({ code, message }: Failure): object => ({ type: 'RUN_ERROR', message, code });

/** A run as AG-UI's events. What AG-UI calls a run ends at a pause, and its ids are the client's. */
export class AgUiEvents implements Encoder {
  readonly #reader: Reader;
  readonly #ids: Pick<RunInput, 'threadId' | 'runId'>;

  constructor(reader: Reader, { threadId, runId }: RunInput) {
    this.#reader = reader;
    this.#ids = { threadId, runId };
  }

  open(): object[] {
    return [{ type: 'RUN_STARTED', ...this.#ids }];
  }

  piece(piece: Piece): object[] {
    const { step } = piece;
    const ownId = `${this.#reader.runId}-${step.id}`;
    if (piece.type === 'result') {
      const toolCallId = callIdOf(this.#reader.runId, step);
      return [
        { type: 'TOOL_CALL_RESULT', messageId: ownId, toolCallId, content: shownResult(piece.step), role: 'tool' },
      ];
    }
    if (step.type === 'tool_call') return this.#call(piece, step);
    return step.type === 'thinking' ? reasoning(piece, ownId) : text(piece, this.#answerId(step));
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

  /** An iteration's text and calls are one assistant message, as a model must get them back. */
  #answerId({ iteration }: Step): string {
    return `${this.#reader.runId}-answer-${iteration}`;
  }

  #call(piece: Piece, step: CallStep): object[] {
    const toolCallId = callIdOf(this.#reader.runId, step);
    const args = (delta: string) => ({ type: 'TOOL_CALL_ARGS', toolCallId, delta });
    if (piece.type === 'delta') return [args(piece.delta)];
    const start = {
      type: 'TOOL_CALL_START',
      toolCallId,
      toolCallName: step.name,
      parentMessageId: this.#answerId(step),
    };
    const end = { type: 'TOOL_CALL_END', toolCallId };
    // A call that starts again has its arguments replaced.
    if (piece.type === 'revised') return [start, args(step.arguments), end];
    return [piece.type === 'start' ? start : end];
  }
}

function text(piece: Piece, messageId: string): object[] {
  if (piece.type === 'delta') return [{ type: 'TEXT_MESSAGE_CONTENT', messageId, delta: piece.delta }];
  if (piece.type === 'start') return [{ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' }];
  return [{ type: 'TEXT_MESSAGE_END', messageId }];
}

function reasoning(piece: Piece, messageId: string): object[] {
  const event = (type: string, more?: object) => ({ type, messageId, ...more });
  if (piece.type === 'delta') return [event('REASONING_MESSAGE_CONTENT', { delta: piece.delta })];
  if (piece.type === 'start')
    return [event('REASONING_START'), event('REASONING_MESSAGE_START', { role: 'reasoning' })];
  return [event('REASONING_MESSAGE_END'), event('REASONING_END')];
}

function outcomeOf(waiting: WaitingCall[]): object {
  const interrupts = waiting.filter(({ kind }) => kind === 'approval').map(interruptOf);
  if (interrupts.length > 0) return { type: 'interrupt', interrupts };
  return { type: 'success', pendingToolCallIds: waiting.length > 0 ? waiting.map(({ callId }) => callId) : undefined };
}

function interruptOf({ callId, step, role, expires_at }: WaitingCall): object {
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
