import type { ModelSink, ModelTool } from '../../src/model/provider.ts';
import { tryParseJson } from '../../src/support/json.ts';

const ARGUMENT_KEYS = ['arguments', 'parameters', 'args', 'input'];
const HARMLESS_KEYS = ['id', 'type'];
/** No JSON ends like this, so the tool is not run and the model reads an error. */
const SPOILER = ' (malformed call)';
const NAMELESS = 'malformed_tool_call';
const OPENING_LENGTH = 200;

/**
 * Reads one `{"name": …, "arguments": …}`, each character once, and passes the arguments on as they come.
 * It follows only strings and brackets: whether the arguments are JSON is for the loop to say.
 */
export class CallParser {
  readonly #sink: ModelSink;
  readonly #tools: readonly ModelTool[];
  #phase: 'before' | 'object' | 'closed' | 'done' | 'broken' = 'before';
  #string: 'outside' | 'inside' | 'escape' | 'just_ended' = 'outside';
  #depth = 1;
  /** The key whose value is being read. */
  #key: string | undefined;
  /** The key or value so far, unless it is streaming as the arguments. */
  #token = '';
  #arguments: 'absent' | 'streaming' | 'read' = 'absent';
  #unsent = '';
  /** A tag in a string may mean that a quote is missing. Nothing is sent until the string has ended properly. */
  #inDoubt = false;
  #hasStrayKey = false;
  #handle: number | undefined;
  /** The first characters, in which to look for a tool's name if all else fails. */
  #opening = '';

  constructor(sink: ModelSink, tools: readonly ModelTool[]) {
    this.#sink = sink;
    this.#tools = tools;
  }

  /** Returns the rest of the text, if another call starts in it. */
  push(text: string): string {
    this.#opening += text.slice(0, OPENING_LENGTH - this.#opening.length);
    let at = 0;
    for (; at < text.length; at++) {
      const char = text.charAt(at);
      if (this.#phase === 'object') this.#read(char);
      else if (this.#phase === 'before' && char === '{') this.#phase = 'object';
      else if (this.#phase === 'closed' && char === '{') break;
      else if (this.#phase === 'closed' && /[^\s,]/.test(char)) this.#phase = 'done';
    }
    this.#send();
    return text.slice(at);
  }

  /** Takes a tag as part of a string, if one is open. */
  takeQuotedTag(spelling: string): boolean {
    if (this.#phase !== 'object' || (this.#string !== 'inside' && this.#string !== 'escape')) return false;
    this.#inDoubt = true;
    this.push(spelling);
    return true;
  }

  end(wasCut: boolean): void {
    const mayLackOnlyBrace = this.#phase === 'object' && this.#depth === 1 && !wasCut;
    if (mayLackOnlyBrace) this.push('}');
    // Without arguments, only a closed object with nothing else in it is surely a call that takes none.
    const lostArguments = this.#arguments === 'absent' && (mayLackOnlyBrace || this.#hasStrayKey);
    const isClosed = this.#phase === 'closed' || this.#phase === 'done';
    if (this.#handle === undefined || !isClosed || lostArguments) {
      this.#sink.callArguments(this.#handle ?? this.#sink.openCall('', this.#guessName()), SPOILER);
    } else if (this.#arguments === 'absent') this.#sink.callArguments(this.#handle, '{}');
  }

  #read(char: string): void {
    if (this.#string === 'inside' || this.#string === 'escape') this.#readInString(char);
    // A backtick out here belongs to a code fence.
    else if (!' \n\r\t`'.includes(char)) this.#readSyntax(char);
    else if (this.#depth > 1) this.#take(char);
  }

  #readInString(char: string): void {
    if (this.#string === 'escape') this.#string = 'inside';
    else if (char === '\\') this.#string = 'escape';
    else if (char === '"') this.#string = 'just_ended';
    // Models put real line breaks in strings.
    this.#take(char < ' ' ? JSON.stringify(char).slice(1, -1) : char);
  }

  #readSyntax(char: string): void {
    if (this.#string === 'just_ended' && !',:}]'.includes(char)) {
      this.#phase = 'broken';
      return;
    }
    this.#inDoubt = false;
    this.#string = char === '"' ? 'inside' : 'outside';
    if (this.#depth === 1 && ':,}]'.includes(char)) {
      const isInPlace = char === ':' ? this.#endKey() : char !== ']' && this.#endValue();
      this.#token = '';
      if (!isInPlace) this.#phase = 'broken';
      else if (char === '}') this.#phase = 'closed';
      return;
    }
    if (char === '{' || char === '[') this.#depth++;
    else if (char === '}' || char === ']') this.#depth--;
    if (char === '{' && !this.#token && this.#isAtArguments()) this.#arguments = 'streaming';
    this.#take(char);
  }

  #isAtArguments(): boolean {
    return this.#key !== undefined && ARGUMENT_KEYS.includes(this.#key);
  }

  #take(text: string): void {
    if (this.#arguments === 'streaming') this.#unsent += text;
    else this.#token += text;
  }

  #endKey(): boolean {
    const key = tryParseJson(this.#token);
    if (this.#key !== undefined || typeof key !== 'string') return false;
    this.#key = key;
    return true;
  }

  #endValue(): boolean {
    const key = this.#key;
    const isArguments = this.#isAtArguments();
    this.#key = undefined;
    if (key === undefined) return !this.#token;
    if (this.#arguments === 'streaming') {
      this.#arguments = 'read';
      return true;
    }
    const value = tryParseJson(this.#token);
    if (value === undefined) return false;
    if (isArguments) {
      this.#unsent += typeof value === 'string' ? value : this.#token;
      this.#arguments = 'read';
    } else if (key === 'name') {
      if (typeof value !== 'string' || !/^[\w./-]{1,256}$/.test(value) || this.#handle !== undefined) return false;
      this.#handle = this.#sink.openCall('', value);
    } else if (!HARMLESS_KEYS.includes(key)) this.#hasStrayKey = true;
    return true;
  }

  #send(): void {
    if (this.#handle === undefined || this.#inDoubt) return;
    this.#sink.callArguments(this.#handle, this.#unsent);
    this.#unsent = '';
  }

  #guessName(): string {
    const words = this.#opening.split(/[^\w-]+/);
    return words.find((word) => this.#tools.some(({ name }) => name === word)) ?? NAMELESS;
  }
}
