import type { Done, Step } from '../../../src/protocol/events.ts';
import type { Piece } from '../pieces.ts';
import type { Failure, Spelling } from '../stream.ts';
import type { Reading } from '../turn.ts';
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
export class CompletionChunks implements Spelling {
  readonly terminator = '[DONE]';
  private readonly reading: Reading;
  private readonly head: object;
  private readonly includesUsage: boolean;
  /** An answer that must fit a schema is sent once it does, so that the client gets JSON and nothing else. */
  private readonly holdsBack: boolean;
  private readonly lastIteration = new Map<Step['type'], number>();

  constructor(reading: Reading, model: string, includesUsage: boolean) {
    const { state } = reading.reader.feed;
    this.reading = reading;
    this.head = { ...headOf(state, model), object: 'chat.completion.chunk', ...(includesUsage && { usage: null }) };
    this.includesUsage = includesUsage;
    this.holdsBack = state.spec.responseSchema !== undefined;
  }

  sends({ type }: Step): boolean {
    return !this.holdsBack && (type === 'text' || type === 'thinking');
  }

  open(): object[] {
    return [this.chunk({ role: 'assistant', content: '' })];
  }

  piece(piece: Piece): object[] {
    if (piece.type !== 'delta') return [];
    const { type, iteration } = piece.step;
    const text = (this.lastIteration.get(type) ?? iteration) === iteration ? piece.delta : PARAGRAPH + piece.delta;
    this.lastIteration.set(type, iteration);
    return [this.chunk(type === 'text' ? { content: text } : { reasoning_content: text })];
  }

  finish(done: Done): object[] {
    if (done.stop_reason === 'cancelled') return this.fail(CANCELLED);
    const chunks: object[] = [];
    if (this.holdsBack) {
      const { content, reasoning_content } = messageOf(done, this.reading);
      chunks.push(this.chunk({ content, reasoning_content }));
    }
    const calls = toolCallsOf(done, this.reading.reader.feed.state.steps);
    if (calls) chunks.push(this.chunk({ tool_calls: calls.map((call, index) => ({ index, ...call })) }));
    chunks.push(this.chunk({}, finishReasonOf(done)));
    if (this.includesUsage) chunks.push({ ...this.head, choices: [], usage: usageOf(done.usage) });
    return chunks;
  }

  fail(failure: Failure): object[] {
    return [errorOf(failure)];
  }

  private chunk(delta: object, finish_reason: string | null = null): object {
    return { ...this.head, choices: [{ index: 0, delta, finish_reason }] };
  }
}
