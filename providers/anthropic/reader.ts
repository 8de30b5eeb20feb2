import type { ModelOutcome, ModelSink } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import type { Slot } from '../shared/layout.ts';
import { asCount, asObject, asText } from '../shared/loose-json.ts';
import type { Prefix } from './prefix.ts';

type Block =
  | { type: 'text'; length: number }
  | { type: 'thinking'; thinking: string; signature: string }
  | { type: 'redacted_thinking'; data: string }
  | { type: 'tool_use'; call: number };

export class AnthropicReader implements AnswerReader {
  progress: AnswerReader['progress'] = 'streaming';
  readonly #sink: ModelSink;
  readonly #prefix: Prefix;
  readonly #blocks = new Map<unknown, Block>();
  #finish: ModelOutcome['finish'] = 'stop';
  #uncached = 0;
  #cacheWrites = 0;
  #cacheReads: number | undefined;
  #output = 0;

  constructor(sink: ModelSink, prefix: Prefix) {
    this.#sink = sink;
    this.#prefix = prefix;
  }

  read(event: Readonly<JsonObject>): void {
    switch (event.type) {
      case 'content_block_delta':
        this.#extend(this.#blocks.get(event.index), asObject(event.delta));
        return;
      case 'content_block_start':
        this.#open(event.index, asObject(event.content_block));
        break;
      case 'message_start':
        this.#readUsage(asObject(event.message).usage, false);
        break;
      case 'message_delta':
        this.#readUsage(event.usage, true);
        this.#readStopReason(asObject(event.delta).stop_reason);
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
    const blocks = [...this.#blocks.values()].flatMap(toSlot);
    const hasThinking = blocks.some((slot) => 'reasoning' in slot);
    return { finish: this.#finish, state: hasThinking ? { prefix: this.#prefix.fingerprint(), blocks } : undefined };
  }

  /** Blocks of other types are the work of tools that Anthropic runs itself. */
  #open(index: unknown, fields: Readonly<JsonObject>): void {
    const { type } = fields;
    if (type === 'tool_use') {
      const call = this.#sink.openCall(asText(fields.id), asText(fields.name));
      this.#blocks.set(index, { type, call });
      // Some gateways send the input here, whole.
      if (Object.keys(asObject(fields.input)).length > 0) this.#sink.callArguments(call, JSON.stringify(fields.input));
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
      this.#sink.text(text);
    } else if (block?.type === 'thinking') {
      const text = asText(delta.thinking);
      block.thinking += text;
      block.signature += asText(delta.signature);
      if (text) this.#sink.thinking(text);
      else this.#sink.alive();
    } else if (block?.type === 'tool_use') this.#sink.callArguments(block.call, asText(delta.partial_json));
    else this.#sink.alive();
  }

  #readStopReason(reason: unknown): void {
    if (reason === 'schema_enforcement_failed') {
      throw new ReportedFailure({ type: reason, message: "The model's output did not match its schema" });
    }
    if (reason === 'max_tokens' || reason === 'model_context_window_exceeded') this.#finish = 'length';
    else if (reason === 'refusal') this.#finish = 'refusal';
  }

  /** Counts are cumulative, and one that is null or missing is unchanged. */
  #readUsage(fields: unknown, final: boolean): void {
    if (!fields) return;
    const usage = asObject(fields);
    this.#uncached = asCount(usage.input_tokens) ?? this.#uncached;
    this.#cacheWrites = asCount(usage.cache_creation_input_tokens) ?? this.#cacheWrites;
    this.#cacheReads = asCount(usage.cache_read_input_tokens) ?? this.#cacheReads;
    this.#output = asCount(usage.output_tokens) ?? this.#output;
    const prompt = this.#uncached + this.#cacheWrites + (this.#cacheReads ?? 0);
    this.#sink.usage({ prompt, completion: this.#output, cached: this.#cacheReads }, final);
  }
}

function toSlot(block: Block): Slot | Slot[] {
  if (block.type === 'text') return { text: block.length };
  if (block.type === 'tool_use') return { call: true };
  // Thinking that was cut short has no signature, and cannot go back.
  return block.type === 'thinking' && !block.signature ? [] : { reasoning: block };
}
