import { StringDecoder } from 'node:string_decoder';

const SPACE = 32;

export interface SseListener {
  onEvent(name: string, data: string): void;
}

/** Splits bytes into server-sent events. However they are cut, no character is searched twice. */
export class SseParser {
  readonly #listener: SseListener;
  readonly #decoder = new StringDecoder('utf8');
  #partialLine = '';
  #endedInCarriageReturn = false;
  #name = '';
  #data = '';

  constructor(listener: SseListener) {
    this.#listener = listener;
  }

  push(bytes: Buffer): void {
    const text = this.#withPlainLineEnds(this.#decoder.write(bytes));
    let start = 0;
    for (let end = text.indexOf('\n'); end !== -1; end = text.indexOf('\n', start)) {
      const line = this.#partialLine + text.slice(start, end);
      this.#partialLine = '';
      start = end + 1;
      this.#readLine(line);
    }
    this.#partialLine += text.slice(start);
  }

  /** Some servers close without the blank line after their last event. */
  end(): void {
    this.#readLine(this.#partialLine);
    this.#readLine('');
  }

  #withPlainLineEnds(text: string): string {
    if (text === '') return text;
    const rest = this.#endedInCarriageReturn && text.startsWith('\n') ? text.slice(1) : text;
    this.#endedInCarriageReturn = text.endsWith('\r');
    return rest.includes('\r') ? rest.replace(/\r\n?/g, '\n') : rest;
  }

  #readLine(line: string): void {
    if (line === '') {
      const name = this.#name;
      const data = this.#data;
      this.#name = this.#data = '';
      if (data) this.#listener.onEvent(name, data);
    } else if (line.startsWith('data:')) {
      const value = valueAfter('data:'.length, line);
      this.#data = this.#data ? `${this.#data}\n${value}` : value;
    } else if (line.startsWith('event:')) {
      this.#name = valueAfter('event:'.length, line);
    } else if (line.startsWith('\ufeff')) {
      this.#readLine(line.trimStart());
    }
  }
}

function valueAfter(start: number, line: string): string {
  return line.slice(line.charCodeAt(start) === SPACE ? start + 1 : start);
}
