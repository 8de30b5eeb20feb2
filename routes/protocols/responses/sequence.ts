import { type Frames, frame } from '../../sse.ts';

/**
 * Numbers must be the same in a replay, although deltas are not stored. So they count characters: a delta's number is
 * that of its last one. And each step has a block of its own, since its text may yet be mended, or lost in a crash.
 */
const BLOCK = 10_000_000;

const FAILURE_EVENTS = 2;
const MAX_DELTA_CHARS = 16_384;

export interface ResponseEvent {
  type: string;
  [field: string]: unknown;
}

/** What a reconnect has already. */
export interface Resumption {
  after?: number;
  /**
   * It has an unknown part. OpenAI's stream helper asks for everything, and drops what it has by the numbers,
   * which is exact only if no delta has more than one character.
   */
  isUnknown?: boolean;
}

/** Gives events their sequence numbers, and frames those that the client lacks. */
export class Sequence {
  readonly #after: number;
  readonly #deltaChars: number;
  #last = -1;
  #deltaHead = '';

  constructor({ after = -1, isUnknown }: Resumption) {
    this.#after = after;
    this.#deltaChars = isUnknown ? 1 : MAX_DELTA_CHARS;
  }

  /** Whether the client broke off in this block. */
  resumesIn(block: number): boolean {
    return Math.floor(this.#after / BLOCK) === block;
  }

  skipTo(block: number): void {
    this.#skipPast(block * BLOCK - 1);
  }

  /** Leaves room for so many events, and then for those of a failure. */
  skipToEndOf(block: number, events: number): void {
    this.#skipPast((block + 1) * BLOCK - events - FAILURE_EVENTS - 1);
  }

  skipWhatIsKnown(): void {
    this.#skipPast(this.#after);
  }

  event(event: ResponseEvent): Frames {
    return ++this.#last > this.#after ? frameOf(event, this.#last) : '';
  }

  /** An event of this connection alone. It is always sent, and does not move the client's place. */
  aside(event: ResponseEvent): Frames {
    return frameOf(event, Math.max(this.#last, this.#after));
  }

  /** The deltas that follow differ from this only in their number and text. */
  startDeltas(event: ResponseEvent): void {
    this.#deltaHead = `event: ${event.type}\ndata: ${JSON.stringify(event).slice(0, -1)},"sequence_number":`;
  }

  delta(text: string): Frames {
    const known = Math.max(this.#after - this.#last, 0);
    const from = this.#last + known;
    this.#last += text.length;
    const unsent = known > 0 ? text.slice(known) : text;
    if (unsent.length > this.#deltaChars) return deltaFrames(this.#deltaHead, from, unsent, this.#deltaChars);
    return unsent && deltaFrame(this.#deltaHead, this.#last, unsent);
  }

  #skipPast(number: number): void {
    this.#last = Math.max(this.#last, number);
  }
}

const frameOf = (event: ResponseEvent, sequence_number: number) =>
  frame({ ...event, sequence_number }, `event: ${event.type}\n`);

const deltaFrame = (head: string, number: number, text: string) =>
  `${head}${number},"delta":${JSON.stringify(text)}}\n\n`;

function* deltaFrames(head: string, from: number, text: string, size: number): Iterable<string> {
  for (let start = 0, end = 0; start < text.length; start = end) {
    end = Math.min(start + size, text.length);
    // A surrogate pair is one character.
    if ((text.codePointAt(end - 1) ?? 0) > 0xffff) end++;
    yield deltaFrame(head, from + end, text.slice(start, end));
  }
}
