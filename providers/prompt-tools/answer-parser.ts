import type { ModelSink, ModelTool } from '../../src/model/provider.ts';
import { CallParser } from './call-parser.ts';
import { type Tag, TagSplitter } from './tag-splitter.ts';

/**
 * Divides a model's text into prose and calls. Prose ends at the first call: the model has seen no result yet,
 * so what it says afterwards is a guess. Calls end at a response that it invents, since later ones build on that.
 */
export class AnswerParser {
  /** For the provider inside to write to. */
  readonly input: ModelSink;
  readonly #sink: ModelSink;
  readonly #tools: readonly ModelTool[];
  readonly #splitter = new TagSplitter({
    text: (text) => this.#readText(text),
    tag: (tag, spelling) => this.#readTag(tag, spelling),
  });
  #phase: 'prose' | 'response' | 'calls' | 'over' = 'prose';
  #call: CallParser | undefined;
  /** White space waits for the next word, so that the gap before a call makes no text step. */
  #gap = '';

  constructor(sink: ModelSink, tools: readonly ModelTool[]) {
    this.#sink = sink;
    this.#tools = tools;
    this.input = {
      text: (delta) => {
        // A delta that is held back or dropped is still a sign of life.
        if (delta) sink.alive();
        this.#splitter.push(delta);
      },
      thinking: (delta) => sink.thinking(delta),
      // Some servers recognise the tags themselves.
      openCall: (id, name) => sink.openCall(id, name),
      callArguments: (call, delta) => sink.callArguments(call, delta),
      openHostedCall: (id, name) => sink.openHostedCall(id, name),
      hostedResult: (id, result) => sink.hostedResult(id, result),
      cite: (source) => sink.cite(source),
      usage: (counts, final) => sink.usage(counts, final),
      requestId: (id) => sink.requestId(id),
      settingIgnored: (setting, reason) => sink.settingIgnored(setting, reason),
      alive: () => sink.alive(),
    };
  }

  end(wasCut: boolean): void {
    this.#splitter.end();
    this.#call?.end(wasCut);
    if (this.#phase === 'prose') this.#sink.text(this.#gap);
  }

  #readText(text: string): void {
    if (this.#phase === 'prose') this.#showProse(text);
    else if (this.#call) this.#readCalls(this.#call, text);
  }

  #showProse(text: string): void {
    const words = text.trimEnd();
    if (words) {
      this.#sink.text(this.#gap + words);
      this.#gap = '';
    }
    this.#gap += text.slice(words.length);
  }

  /** One pair of tags may hold several calls. */
  #readCalls(first: CallParser, text: string): void {
    let call = first;
    for (let rest = call.push(text); rest; rest = call.push(rest)) call = this.#startCall();
  }

  #readTag(tag: Tag, spelling: string): void {
    if (this.#phase === 'over' || this.#call?.takeQuotedTag(spelling)) return;
    if (this.#phase === 'response') {
      if (tag === 'response_end') this.#phase = 'prose';
      return;
    }
    if (tag === 'call') {
      this.#startCall();
      return;
    }
    this.#call?.end(false);
    this.#call = undefined;
    if (tag === 'response') this.#phase = this.#phase === 'calls' ? 'over' : 'response';
  }

  #startCall(): CallParser {
    this.#call?.end(false);
    this.#phase = 'calls';
    this.#call = new CallParser(this.#sink, this.#tools);
    return this.#call;
  }
}
