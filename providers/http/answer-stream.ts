import { ProviderError } from '../../src/model/provider.ts';
import { isObject, tryParseJson } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import { type EventListener, SseParser } from './sse-parser.ts';

/** Feeds the bytes of a response to a dialect's reader, as parsed events. */
export class AnswerStream implements EventListener {
  /** Pings and comments don't count. */
  eventCount = 0;
  readonly #reader: AnswerReader;
  readonly #signal: AbortSignal;
  readonly #parser = new SseParser(this);

  constructor(reader: AnswerReader, signal: AbortSignal) {
    this.#reader = reader;
    this.#signal = signal;
  }

  push(bytes: Buffer): void {
    this.#parser.push(bytes);
  }

  end(): void {
    this.#parser.end();
  }

  onEvent(name: string, data: string): void {
    // The sink itself may abort, between two events of one read.
    if (name === 'ping' || this.#reader.progress === 'ended' || this.#signal.aborted) return;
    if (data.startsWith('[DONE]')) {
      this.#reader.readDone?.();
      return;
    }
    if (name !== 'error' && this.#reader.skim?.(data)) {
      this.eventCount++;
      return;
    }
    const event = tryParseJson(data);
    if (name === 'error') throw new ReportedFailure(event ?? data);
    if (isObject(event)) {
      if (event.type === 'ping' || event.type === 'keepalive') return;
      this.eventCount++;
      this.#reader.read(event, data);
    } else if (data.startsWith('{') && this.#reader.progress === 'streaming') {
      // Skipping it would leave a hole in the answer that nobody could see.
      throw new ProviderError('provider_unavailable', 'sent a broken event. Try again later.');
    }
  }
}
