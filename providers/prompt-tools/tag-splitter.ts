export type Tag = 'call' | 'call_end' | 'response' | 'response_end';

const TAGS: [spelling: string, tag: Tag][] = [
  ['<tool_call>', 'call'],
  ['```xml\n<tool_call>', 'call'],
  ['```json\n<tool_call>', 'call'],
  ['</tool_call>', 'call_end'],
  // Attributes may follow.
  ['<tool_response', 'response'],
  ['<tool_result', 'response'],
  ['</tool_response>', 'response_end'],
  ['</tool_result>', 'response_end'],
];
const LONGEST = Math.max(...TAGS.map(([spelling]) => spelling.length));

interface Listener {
  text(text: string): void;
  tag(tag: Tag, spelling: string): void;
}

/** Finds the tags in text that may be cut anywhere. It holds back less than one tag. */
export class TagSplitter {
  readonly #listener: Listener;
  #held = '';

  constructor(listener: Listener) {
    this.#listener = listener;
  }

  push(delta: string): void {
    const text = this.#held + delta;
    this.#held = '';
    let passed = 0;
    for (const { index } of text.matchAll(/<|`/g)) {
      if (index < passed) continue;
      const found = TAGS.find(([spelling]) => text.startsWith(spelling, index));
      if (found) {
        const [spelling, tag] = found;
        this.#listener.text(text.slice(passed, index));
        this.#listener.tag(tag, spelling);
        passed = index + spelling.length;
      } else if (text.length - index < LONGEST && TAGS.some(([spelling]) => spelling.startsWith(text.slice(index)))) {
        this.#held = text.slice(index);
        break;
      }
    }
    this.#listener.text(text.slice(passed, text.length - this.#held.length));
  }

  /** What was held back is text after all, unless it is plainly a tag that was cut. */
  end(): void {
    if (!/<\/?tool/.test(this.#held)) this.#listener.text(this.#held);
  }
}
