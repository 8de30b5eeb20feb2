import { ProviderError } from '../../src/model/provider.ts';
import { isObject, tryParseJson } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import { type SseListener, SseParser } from './sse-parser.ts';

/** This also ends a line without an end, a flood of comments, and a body that is no event stream. */
const MAX_EVENT_MB = 16;
/** For what a reader holds back from the sink, which therefore cannot count it. Real streams take 300 bytes a token. */
const MAX_STREAM_MB = 256;

/** Feeds the bytes of a response to a dialect's reader, as parsed events. */
export class AnswerStream implements SseListener {
  /** Pings and comments don't count. */
  eventCount = 0;
  readonly #reader: AnswerReader;
  readonly #signal: AbortSignal;
  readonly #parser = new SseParser(this);
  #bytes = 0;
  #bytesAtLastEvent = 0;

  constructor(reader: AnswerReader, signal: AbortSignal) {
    this.#reader = reader;
    this.#signal = signal;
  }

  push(bytes: Buffer): void {
    const eventsBefore = this.eventCount;
    this.#parser.push(bytes);
    this.#bytes += bytes.length;
    if (this.eventCount > eventsBefore) this.#bytesAtLastEvent = this.#bytes;
    if (this.#bytes - this.#bytesAtLastEvent > MAX_EVENT_MB * 1e6) throw tooMuch(`${MAX_EVENT_MB} MB without an event`);
    if (this.#bytes > MAX_STREAM_MB * 1e6) throw tooMuch(`${MAX_STREAM_MB} MB for one answer`);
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

const tooMuch = (amount: string) =>
  new ProviderError(
    'provider_unavailable',
    `sent more than ${amount}, and was cut off. Check its base URL and its api.`,
    {
      retryable: false,
    },
  );
