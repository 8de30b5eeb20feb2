import type { ModelOutcome, ModelSink, TokenCounts } from '../../src/model/provider.ts';
import { tryParseExact } from '../../src/support/exact-json.ts';
import { isObject, type JsonObject, valueAt } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { asCount, asList, asObject, asText } from '../shared/loose-json.ts';
import { citationOf } from '../shared/sources.ts';
import { CallAssembler } from './calls.ts';
import { plainDeltaOf } from './plain-delta.ts';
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
  /** Perplexity repeats its whole list in every chunk, so only the last is read. */
  #listedSources: unknown;
  /** The usage does not say how long its writes are kept, so the request must. */
  readonly #writesForAnHour: boolean;

  constructor(sink: ModelSink, quirks: Quirks, writesForAnHour = false) {
    this.#writesForAnHour = writesForAnHour;
    this.#sink = sink;
    this.#content = new ThinkTagSplitter(sink);
    this.#reasoning = new ReasoningCollector(sink, quirks);
  }

  skim(data: string): boolean {
    const delta = plainDeltaOf(data);
    if (!delta) return false;
    if (delta.call === undefined) this.#content.push(delta.text);
    else {
      this.#sink.alive();
      this.#readCall({ index: delta.call, function: { arguments: delta.text } });
    }
    return true;
  }

  read(chunk: Readonly<JsonObject>, data: string): void {
    const usage = chunk.usage ?? asObject(chunk.x_groq).usage;
    if (usage) this.#readUsage(asObject(usage));

    const choice = asObject(asList(chunk.choices)[0]);
    if (chunk.error || chunk.object === 'error') throw new ReportedFailure(chunk);
    const error = choice.error ?? asObject(chunk.x_groq).error;
    if (error) throw new ReportedFailure(error);
    this.#listedSources = chunk.search_results ?? chunk.citations ?? this.#listedSources;

    const delta = asObject(choice.delta);
    this.#reasoning.read(delta);
    if (delta.content) this.#readContent(delta.content);
    else this.#sink.alive();
    if (delta.refusal) {
      this.#finish = 'refusal';
      this.#sink.text(asText(delta.refusal));
    }
    if (delta.tool_calls) this.#readCalls(asList(delta.tool_calls), data);
    if (delta.annotations) this.#readAnnotations(asList(delta.annotations));
    if (choice.finish_reason) this.#readFinishReason(asText(choice.finish_reason), asText(choice.native_finish_reason));
  }

  readDone(): void {
    this.progress = 'ended';
  }

  finish() {
    this.#content.flush();
    for (const listed of asList(this.#listedSources))
      this.#cite(typeof listed === 'string' ? { url: listed } : asObject(listed));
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
      this.#reasoning.readPart(part);
      this.#content.push(asText(part.text));
    }
  }

  #readCalls(fragments: readonly unknown[], data: string): void {
    // Some servers send arguments as an object, whose numbers have by now been rounded.
    const hasObject = isObject(asObject(asObject(fragments[0]).function).arguments);
    const exact = hasObject && valueAt(tryParseExact(data), ['choices', '0', 'delta', 'tool_calls']);
    for (const fragment of Array.isArray(exact) ? exact : fragments) this.#readCall(asObject(fragment));
  }

  #readCall(fragment: Readonly<JsonObject>): void {
    this.#content.flush();
    this.#calls ??= new CallAssembler(this.#sink);
    this.#calls.read(fragment);
  }

  #readAnnotations(annotations: readonly unknown[]): void {
    for (const annotation of annotations.map(asObject)) this.#cite(asObject(annotation.url_citation ?? annotation));
  }

  #cite(fields: Readonly<JsonObject>): void {
    const source = citationOf(fields);
    if (source) this.#sink.cite(source);
  }

  /** OpenRouter passes on its upstream's reason, and calls some faults a `stop`. */
  #readFinishReason(reason: string, upstream: string): void {
    const fault = [reason, upstream].find((one) => /error|insufficient_system_resource|malformed_|^abort/i.test(one));
    if (fault) throw new ReportedFailure({ message: `The answer broke off with finish reason ${fault}` });
    if (/^((model_)?length|continuation)$/i.test(reason)) this.#finish = 'length';
    else if (reason.startsWith('content_filter')) this.#finish = 'refusal';
    this.progress = 'complete';
  }

  #readUsage(usage: Readonly<JsonObject>): void {
    const prompt = asCount(usage.prompt_tokens) ?? 0;
    // xAI and Gemini count reasoning in the total, but not in the completion.
    const completion = Math.max(asCount(usage.completion_tokens) ?? 0, (asCount(usage.total_tokens) ?? 0) - prompt);
    if (prompt + completion === 0) return;
    const details = asObject(usage.prompt_tokens_details);
    // Perplexity itemises its cost.
    const cost = asObject(usage.cost).total_cost ?? usage.cost;
    this.#counts = {
      prompt,
      completion,
      cached: asCount(details.cached_tokens ?? usage.prompt_cache_hit_tokens),
      cacheWrites: asCount(details.cache_write_tokens),
      longCacheWrites: this.#writesForAnHour ? asCount(details.cache_write_tokens) : undefined,
      cost: typeof cost === 'number' && cost >= 0 ? cost : undefined,
      reasoning: asCount(asObject(usage.completion_tokens_details).reasoning_tokens),
    };
    this.#sink.usage(this.#counts, false);
  }
}
