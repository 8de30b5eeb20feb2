import type { ModelSink } from '../../src/model/provider.ts';

const OPENING_TAGS = ['<think>', '<thought>'];
/** A model can loop on white space, and the limit on an answer's size sees only what is passed on. */
const MAX_HELD_SPACE = 1000;

/**
 * Separates the reasoning that some models write inline, as `<think>…</think>`, from their answer.
 * Only a tag at the very start counts, so an answer may talk about such tags. A tag may be cut anywhere.
 */
export class ThinkTagSplitter {
  readonly #sink: ModelSink;
  #phase: 'start' | 'thinking' | 'gap' | 'text' = 'start';
  #leadingSpace = '';
  /** What may yet turn out to be a tag. */
  #held = '';
  #closingTag = '';

  constructor(sink: ModelSink) {
    this.#sink = sink;
  }

  push(delta: string): void {
    if (this.#phase === 'text') this.#sink.text(delta);
    else if (this.#phase === 'start') this.#lookForOpening(delta);
    else if (this.#phase === 'thinking') this.#lookForClosing(delta);
    else this.#skipGap(delta);
    if (this.#phase !== 'text' && this.#leadingSpace.length > MAX_HELD_SPACE)
      this.#startText(this.#leadingSpace + this.#held);
  }

  /** Gives up waiting for the rest of a tag. */
  flush(): void {
    if (this.#phase === 'thinking') this.#sink.thinking(this.#held);
    else if (this.#held) this.#startText(this.#leadingSpace + this.#held);
    this.#held = '';
  }

  #lookForOpening(delta: string): void {
    const text = this.#held ? this.#held + delta : delta.trimStart();
    if (!this.#held) this.#leadingSpace += delta.slice(0, delta.length - text.length);
    this.#held = '';

    const tag = OPENING_TAGS.find((opening) => text.startsWith(opening));
    if (tag) {
      this.#phase = 'thinking';
      this.#leadingSpace = '';
      this.#closingTag = tag.replace('<', '</');
      this.#lookForClosing(text.slice(tag.length));
    } else if (OPENING_TAGS.some((opening) => opening.startsWith(text))) this.#held = text;
    else this.#startText(this.#leadingSpace + text);
  }

  #lookForClosing(delta: string): void {
    const text = this.#held + delta;
    const end = text.indexOf(this.#closingTag);
    if (end !== -1) {
      this.#held = '';
      this.#sink.thinking(text.slice(0, end));
      this.#phase = 'gap';
      this.#skipGap(text.slice(end + this.#closingTag.length));
      return;
    }
    const bracket = text.lastIndexOf('<');
    const safeLength = bracket !== -1 && this.#closingTag.startsWith(text.slice(bracket)) ? bracket : text.length;
    this.#held = text.slice(safeLength);
    this.#sink.thinking(text.slice(0, safeLength));
  }

  #skipGap(delta: string): void {
    const text = delta.trimStart();
    if (text) this.#startText(text);
    else this.#leadingSpace += delta;
  }

  #startText(text: string): void {
    this.#phase = 'text';
    this.#held = '';
    this.#sink.text(text);
  }
}
