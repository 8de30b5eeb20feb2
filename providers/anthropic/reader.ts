import type { HostedTool, ModelOutcome, ModelSink } from '../../src/model/provider.ts';
import { stringifyExact, tryParseExact } from '../../src/support/exact-json.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import type { Slot } from '../shared/layout.ts';
import { asCount, asList, asObject, asText, parseObject } from '../shared/loose-json.ts';
import { sourcesIn } from '../shared/sources.ts';
import { hostedNameOf, hostedResultOf, isHostedCall, isHostedResult } from './hosted.ts';
import type { Prefix } from './prefix.ts';

type Block =
  | { type: 'text'; length: number; citations?: unknown[] }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'tool_use'; call: number; caller?: unknown }
  | { type: 'hosted_call'; call: number; fields: Readonly<JsonObject>; input: string }
  | { type: 'hosted_result'; fields: Readonly<JsonObject> };

export class AnthropicReader implements AnswerReader {
  progress: AnswerReader['progress'] = 'streaming';
  readonly #sink: ModelSink;
  readonly #prefix: Prefix;
  readonly #blocks = new Map<unknown, Block>();
  readonly #hostedTools: readonly HostedTool[];
  #container: unknown;
  #finish: ModelOutcome['finish'] = 'stop';
  #uncached = 0;
  #cacheWrites = 0;
  #cacheReads: number | undefined;
  #longCacheWrites: number | undefined;
  #output = 0;
  #thinking: number | undefined;

  constructor(sink: ModelSink, prefix: Prefix, hostedTools: readonly HostedTool[]) {
    this.#hostedTools = hostedTools;
    this.#sink = sink;
    this.#prefix = prefix;
  }

  read(event: Readonly<JsonObject>, data: string): void {
    switch (event.type) {
      case 'content_block_delta':
        this.#extend(this.#blocks.get(event.index), asObject(event.delta));
        return;
      case 'content_block_start':
        this.#open(event.index, asObject(withExactInput(event, data).content_block));
        break;
      case 'message_start':
        this.#start(asObject(withExactInput(event, data).message));
        break;
      case 'message_delta':
        this.#readUsage(event.usage, true);
        this.#readEnding(asObject(event.delta));
        break;
      case 'message_stop':
        this.progress = 'ended';
        break;
      default:
        if (event.type === 'error' || event.error) throw new ReportedFailure(event);
    }
    this.#sink.alive();
  }

  finish() {
    this.#reportCitations();
    const blocks = [...this.#blocks.values()].flatMap(toSlot);
    const prefix = blocks.some((slot) => 'reasoning' in slot) ? this.#prefix.fingerprint() : undefined;
    const hosted = blocks.some((slot) => 'hosted' in slot || ('call' in slot && slot.caller)) || undefined;
    const state = prefix || hosted ? { prefix, blocks, hosted, container: this.#container } : undefined;
    return { finish: this.#finish, state };
  }

  /** A call that the model's own code makes comes as a whole message, in this one event. */
  #start(message: Readonly<JsonObject>): void {
    for (const [index, block] of asList(message.content).entries()) this.#open(index, asObject(block));
    this.#readUsage(message.usage, Boolean(message.stop_reason));
    this.#readEnding(message);
  }

  #open(index: unknown, fields: Readonly<JsonObject>): void {
    const { type } = fields;
    // Some gateways send the input here, whole.
    const input = Object.keys(asObject(fields.input)).length > 0 ? stringifyExact(fields.input) : '';
    if (type === 'tool_use') {
      const call = this.#sink.openCall(asText(fields.id), asText(fields.name));
      const caller = asObject(fields.caller).tool_id ? fields.caller : undefined;
      this.#blocks.set(index, { type, call, caller });
      this.#sink.callArguments(call, input);
    } else if (isHostedCall(type)) {
      const call = this.#sink.openHostedCall(asText(fields.id), hostedNameOf(asText(fields.name), this.#hostedTools));
      this.#blocks.set(index, { type: 'hosted_call', call, fields, input });
      this.#sink.callArguments(call, input);
    } else if (isHostedResult(type)) {
      this.#blocks.set(index, { type: 'hosted_result', fields });
      this.#sink.hostedResult(asText(fields.tool_use_id), hostedResultOf(fields));
    } else if (type === 'redacted_thinking') {
      this.#blocks.set(index, { type, data: asText(fields.data) });
    } else if (type === 'text' || type === 'thinking') {
      const block: Block = type === 'text' ? { type, length: 0 } : { type, thinking: '', signature: '' };
      this.#blocks.set(index, block);
      this.#extend(block, fields);
    }
  }

  #extend(block: Block | undefined, delta: Readonly<JsonObject>): void {
    if (block?.type === 'text') {
      const text = asText(delta.text);
      block.length += text.length;
      if (delta.citation) block.citations = [...(block.citations ?? []), delta.citation];
      this.#sink.text(text);
    } else if (block?.type === 'thinking') {
      const text = asText(delta.thinking);
      block.thinking += text;
      block.signature += asText(delta.signature);
      if (text) this.#sink.thinking(text);
      else this.#sink.alive();
    } else if (block?.type === 'tool_use') this.#sink.callArguments(block.call, asText(delta.partial_json));
    else if (block?.type === 'hosted_call') {
      block.input += asText(delta.partial_json);
      this.#sink.callArguments(block.call, asText(delta.partial_json));
    } else this.#sink.alive();
  }

  /** A citation is of its whole block. */
  #reportCitations(): void {
    let end = 0;
    for (const block of this.#blocks.values()) {
      if (block.type !== 'text') continue;
      end += block.length;
      for (const source of sourcesIn(block.citations)) this.#sink.cite({ ...source, start: end - block.length, end });
    }
  }

  #readEnding({ stop_reason: reason, container }: Readonly<JsonObject>): void {
    this.#container = container ?? this.#container;
    if (reason === 'schema_enforcement_failed') {
      throw new ReportedFailure({ type: reason, message: "The model's output did not match its schema" });
    }
    if (reason === 'max_tokens' || reason === 'model_context_window_exceeded') this.#finish = 'length';
    else if (reason === 'refusal') this.#finish = 'refusal';
    else if (reason === 'pause_turn') this.#finish = 'pause';
  }

  /** Counts are cumulative, and one that is null or missing is unchanged. */
  #readUsage(fields: unknown, final: boolean): void {
    if (!fields) return;
    const usage = asObject(fields);
    this.#uncached = asCount(usage.input_tokens) ?? this.#uncached;
    this.#cacheWrites = asCount(usage.cache_creation_input_tokens) ?? this.#cacheWrites;
    this.#cacheReads = asCount(usage.cache_read_input_tokens) ?? this.#cacheReads;
    this.#output = asCount(usage.output_tokens) ?? this.#output;
    this.#longCacheWrites = asCount(asObject(usage.cache_creation).ephemeral_1h_input_tokens) || this.#longCacheWrites;
    this.#thinking = asCount(asObject(usage.output_tokens_details).thinking_tokens) ?? this.#thinking;
    const counts = {
      prompt: this.#uncached + this.#cacheWrites + (this.#cacheReads ?? 0),
      completion: this.#output,
      cached: this.#cacheReads,
      cacheWrites: this.#cacheWrites || undefined,
      longCacheWrites: this.#longCacheWrites,
      reasoning: this.#thinking,
    };
    this.#sink.usage(counts, final);
  }
}

/** A call that comes whole has its input as an object, whose numbers have by now been rounded. */
function withExactInput(event: Readonly<JsonObject>, data: string): Readonly<JsonObject> {
  return /"type": ?"tool_use"/.test(data) ? asObject(tryParseExact(data) ?? event) : event;
}

function toSlot(block: Block): Slot | Slot[] {
  // A citation of a document counts the request's documents, which a compaction changes.
  if (block.type === 'text')
    return { text: block.length, citations: block.citations?.filter((one) => asObject(one).encrypted_index) };
  if (block.type === 'tool_use') return { call: true, caller: block.caller };
  if (block.type === 'hosted_call') return { hosted: { ...block.fields, input: parseObject(block.input) } };
  if (block.type === 'hosted_result') return { hosted: block.fields };
  // Thinking that was cut short has no signature, and cannot go back.
  return block.type === 'thinking' && !block.signature ? [] : { reasoning: block };
}
