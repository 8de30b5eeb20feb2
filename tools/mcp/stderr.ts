import type { Logger } from 'pino';
import { clock } from '../../src/support/clock.ts';

const CHARS_PER_SECOND = 20_000;
const LAST_WORDS_CHARS = 500;

/** Passes a child's stderr on to the log. It is cut only between words, because half a secret would not be blanked. */
export class StderrLog {
  readonly #logger: Logger;
  #unfinishedWord = '';
  #tail = '';
  #logged = { second: 0, chars: 0 };

  constructor(logger: Logger) {
    this.#logger = logger;
  }

  /** The end of it, for the operator. */
  get lastWords(): string {
    const text = this.#tail + this.#unfinishedWord;
    return (text.length > LAST_WORDS_CHARS ? text.slice(-LAST_WORDS_CHARS).replace(/^\S*/, '') : text).trim();
  }

  write(chunk: string): void {
    const text = this.#unfinishedWord + chunk;
    const words = wholeWords(text);
    // A word that is longer than this would never be logged.
    this.#unfinishedWord = text.slice(words.length, words.length + CHARS_PER_SECOND + 1);
    this.#log(words);
  }

  end(): void {
    this.#log(this.#unfinishedWord);
    this.#unfinishedWord = '';
  }

  #log(text: string): void {
    this.#tail = (this.#tail + text).slice(-2 * LAST_WORDS_CHARS);
    const second = Math.floor(clock.monotonic() / 1000);
    if (second !== this.#logged.second) this.#logged = { second, chars: 0 };
    const room = Math.max(0, CHARS_PER_SECOND - this.#logged.chars);
    this.#logged.chars += text.length;
    const stderr = (text.length > room ? wholeWords(text.slice(0, room)) : text).trimEnd();
    if (stderr) this.#logger.info({ stderr }, 'MCP server output');
  }
}

const wholeWords = (text: string) => text.slice(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf(' ')) + 1);
