import type { Done, Step } from '../../../src/protocol/events.ts';
import type { Reading } from '../continuation.ts';
import type { Piece } from '../pieces.ts';
import type { Encoder, Failure } from '../stream.ts';
import {
  CANCELLED,
  errorOf,
  finishReasonOf,
  headOf,
  messageOf,
  PARAGRAPH,
  toolCallsOf,
  usageOf,
} from './completion.ts';

/** A run as `chat.completion.chunk`s. */
export class CompletionChunks implements Encoder {
  readonly terminator = '[DONE]';
  readonly #reading: Reading;
  readonly #head: object;
  readonly #includesUsage: boolean;
  /** An answer that must fit a schema is sent once it does, so that the client gets JSON and nothing else. */
  readonly #holdsBack: boolean;
  readonly #lastIteration = new Map<Step['type'], number>();

  constructor(reading: Reading, model: string, includesUsage: boolean) {
    const { reader } = reading;
    this.#reading = reading;
    this.#head = { ...headOf(reading, model), object: 'chat.completion.chunk', ...(includesUsage && { usage: null }) };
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

  finish(done: Done): object[] {
    if (done.stop_reason === 'cancelled') return this.fail(CANCELLED);
    const chunks: object[] = [];
    if (this.#holdsBack) {
      const { content, reasoning_content } = messageOf(done, this.#reading);
      chunks.push(this.#chunk({ content, reasoning_content }));
    }
    const annotations = done.sources && messageOf(done, this.#reading).annotations;
    if (annotations?.length) chunks.push(this.#chunk({ annotations }));
    const calls = toolCallsOf(done, this.#reading.reader.steps());
    if (calls) chunks.push(this.#chunk({ tool_calls: calls.map((call, index) => ({ index, ...call })) }));
    chunks.push(this.#chunk({}, finishReasonOf(done)));
    if (this.#includesUsage) chunks.push({ ...this.#head, choices: [], usage: usageOf(done.usage) });
    return chunks;
  }

  fail(failure: Failure): object[] {
    return [errorOf(failure)];
  }

  #chunk(delta: object, finish_reason: string | null = null): object {
    return { ...this.#head, choices: [{ index: 0, delta, finish_reason }] };
  }
}
