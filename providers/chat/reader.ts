import type { ModelOutcome, ModelSink, TokenCounts } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { asCount, asList, asObject, asText } from '../shared/loose-json.ts';
import { CallAssembler } from './calls.ts';
import { plainTextOf } from './plain-text.ts';
import { ReasoningCollector } from './reasoning.ts';
import { ThinkTagSplitter } from './think-tags.ts';

/** Either a finish reason or `[DONE]` makes an answer whole: real servers send each without the other. */
export class ChatReader implements AnswerReader {
  progress: AnswerReader['progress'] = 'streaming';
  readonly #sink: ModelSink;
  readonly #content: ThinkTagSplitter;
  readonly #reasoning: ReasoningCollector;
  #calls: CallAssembler | undefined;
  #finish: ModelOutcome['finish'] = 'stop';
  #counts: TokenCounts | undefined;

  constructor(sink: ModelSink, quirks: Quirks) {
    this.#sink = sink;
    this.#content = new ThinkTagSplitter(sink);
    this.#reasoning = new ReasoningCollector(sink, quirks);
  }

  skim(data: string): boolean {
    const text = plainTextOf(data);
    if (text) this.#content.push(text);
    return text !== undefined;
  }

  read(chunk: Readonly<JsonObject>): void {
    const usage = chunk.usage ?? asObject(chunk.x_groq).usage;
    if (usage) this.#readUsage(asObject(usage));

    const choice = asObject(asList(chunk.choices)[0]);
    if (chunk.error || chunk.object === 'error') throw new ReportedFailure(chunk);
    if (choice.error) throw new ReportedFailure(choice.error);

    const delta = asObject(choice.delta);
    this.#reasoning.read(delta);
    if (delta.content) this.#readContent(delta.content);
    else this.#sink.alive();
    if (delta.refusal) {
      this.#finish = 'refusal';
      this.#sink.text(asText(delta.refusal));
    }
    if (delta.tool_calls) this.#readCalls(asList(delta.tool_calls));
    if (choice.finish_reason) this.#readFinishReason(asText(choice.finish_reason));
  }

  readDone(): void {
    this.progress = 'ended';
  }

  finish() {
    this.#content.flush();
    if (this.#counts) this.#sink.usage(this.#counts, true);
    return { finish: this.#finish, state: this.#reasoning.toState(this.#calls?.opened ?? []) };
  }

  #readContent(content: unknown): void {
    if (typeof content === 'string') {
      this.#content.push(content);
      return;
    }
    // Mistral sends a list of parts while the model thinks.
    for (const part of asList(content).map(asObject)) {
      for (const thought of asList(part.thinking)) this.#sink.thinking(asText(asObject(thought).text));
      this.#content.push(asText(part.text));
    }
  }

  #readCalls(fragments: readonly unknown[]): void {
    for (const fragment of fragments) {
      this.#content.flush();
      this.#calls ??= new CallAssembler(this.#sink);
      this.#calls.read(asObject(fragment));
    }
  }

  #readFinishReason(reason: string): void {
    if (/error|insufficient_system_resource|malformed_function_call|^abort/i.test(reason)) {
      throw new ReportedFailure({ message: `The answer broke off with finish reason ${reason}` });
    }
    if (reason === 'length' || reason === 'model_length') this.#finish = 'length';
    else if (reason.startsWith('content_filter')) this.#finish = 'refusal';
    this.progress = 'complete';
  }

  #readUsage(usage: Readonly<JsonObject>): void {
    const prompt = asCount(usage.prompt_tokens) ?? 0;
    // xAI and Gemini count reasoning in the total, but not in the completion.
    const completion = Math.max(asCount(usage.completion_tokens) ?? 0, (asCount(usage.total_tokens) ?? 0) - prompt);
    if (prompt + completion === 0) return;
    this.#counts = {
      prompt,
      completion,
      cached: asCount(asObject(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens),
      reasoning: asCount(asObject(usage.completion_tokens_details).reasoning_tokens),
    };
    this.#sink.usage(this.#counts, false);
  }
}
