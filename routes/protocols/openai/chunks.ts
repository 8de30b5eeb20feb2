import type { Done, Step } from '../../../src/protocol/events.ts';
import type { Reading } from '../../../src/service/leg-reading.ts';
import type { Piece } from '../pieces.ts';
import type { Encoder, Failure } from '../stream.ts';
import { choiceOf, headOf, PARAGRAPH, usageOf } from './completion.ts';
import { errorOf, failureOf, whyNoAnswer } from './errors.ts';
import { type CompletionRequest, fieldNamesIn } from './request.ts';

/** A run as `chat.completion.chunk`s. */
export class CompletionChunks implements Encoder {
  readonly terminator = '[DONE]';
  readonly #reading: Reading;
  readonly #request: CompletionRequest;
  readonly #head: object;
  readonly #includesUsage: boolean;
  /** An answer that must fit a schema is sent once it does, so that the client gets JSON and nothing else. */
  readonly #holdsBack: boolean;
  readonly #lastIteration = new Map<Step['type'], number>();

  constructor(reading: Reading, request: CompletionRequest) {
    const includesUsage = request.stream_options?.include_usage === true;
    const { reader } = reading;
    this.#reading = reading;
    this.#request = request;
    this.#head = {
      ...headOf(reading, request.model),
      object: 'chat.completion.chunk',
      ...(includesUsage && { usage: null }),
    };
    this.#includesUsage = includesUsage;
    this.#holdsBack = reader.outline.hasResponseSchema;
  }

  sends({ type }: Step): boolean {
    return !this.#holdsBack && (type === 'text' || type === 'thinking');
  }

  open(): object[] {
    return [this.#chunk({ role: 'assistant', content: '' })];
  }

  piece(piece: Piece): object[] {
    if (piece.type !== 'delta') return [];
    const { type, iteration } = piece.step;
    const text = (this.#lastIteration.get(type) ?? iteration) === iteration ? piece.delta : PARAGRAPH + piece.delta;
    this.#lastIteration.set(type, iteration);
    return [this.#chunk(type === 'text' ? { content: text } : { reasoning_content: text })];
  }

  /** Reasoning is no part of the answer, so what the client has of a failed attempt can stay. */
  withdraw({ type }: Step): object[] | undefined {
    return type === 'thinking' ? [] : undefined;
  }

  finish(done: Done): object[] {
    const failure = whyNoAnswer(done, this.#reading);
    if (failure) return this.fail(failure);
    const { message, finish_reason } = choiceOf(done, this.#reading, this.#request);
    const { content, reasoning_content, refusal, annotations, tool_calls } = message;
    const chunks: object[] = [];
    if (this.#holdsBack) chunks.push(this.#chunk({ content, reasoning_content }));
    if (refusal) chunks.push(this.#chunk({ refusal }));
    if (annotations?.length) chunks.push(this.#chunk({ annotations }));
    if (tool_calls) chunks.push(this.#chunk({ tool_calls: tool_calls.map((call, index) => ({ index, ...call })) }));
    chunks.push(this.#chunk({}, finish_reason));
    if (this.#includesUsage) chunks.push({ ...this.#head, choices: [], usage: usageOf(done.usage) });
    return chunks;
  }

  fail(failure: Failure): object[] {
    return [errorOf(failureOf(failure, this.#reading, fieldNamesIn(this.#request)))];
  }

  #chunk(delta: object, finish_reason: string | null = null): object {
    return { ...this.#head, choices: [{ index: 0, delta, finish_reason }] };
  }
}
