import type { HostedTool, ModelOutcome, ModelSink } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type AnswerReader, ReportedFailure } from '../dialect.ts';
import type { Slot } from '../shared/layout.ts';
import { asCount, asList, asObject, asText } from '../shared/loose-json.ts';
import { citationOf } from '../shared/sources.ts';
import { hostedArgumentsOf, hostedNameOf, hostedResultOf, isHostedCall, toHostedItem } from './hosted.ts';
import { toReasoningItem } from './items.ts';

interface Item {
  /** How many characters the sink has had of it. */
  length: number;
  isDone: boolean;
  /** The sink's handle, if the item is a call. */
  call?: number;
  hosted?: { id: string; handle: number };
  /** A citation of it has come as an event. */
  wasAnnotated?: true;
  slot?: Slot;
}

export class ResponsesReader implements AnswerReader {
  progress: AnswerReader['progress'] = 'streaming';
  readonly #sink: ModelSink;
  /** By `output_index`, because some gateways change an item's id on every event. */
  readonly #items = new Map<unknown, Item>();
  readonly #hostedTools: readonly HostedTool[];
  /** How many characters the messages that are done have had. */
  #textLength = 0;
  #finish: ModelOutcome['finish'] = 'stop';

  constructor(sink: ModelSink, hostedTools: readonly HostedTool[]) {
    this.#sink = sink;
    this.#hostedTools = hostedTools;
  }

  /** These two only repeat the request's settings, with all its tools. */
  skim(data: string): boolean {
    const isOpening = /^\{"type":"response\.(created|in_progress)"/.test(data);
    if (isOpening) this.#sink.alive();
    return isOpening;
  }

  read(event: Readonly<JsonObject>): void {
    switch (event.type) {
      case 'response.output_text.delta':
        this.#sink.text(this.#counted(event));
        return;
      case 'response.reasoning_summary_text.delta':
      case 'response.reasoning_text.delta':
        this.#sink.thinking(this.#counted(event));
        return;
      case 'response.function_call_arguments.delta': {
        const { call } = this.#itemAt(event.output_index);
        if (call !== undefined) this.#sink.callArguments(call, this.#counted(event));
        return;
      }
      case 'response.refusal.delta':
        this.#finish = 'refusal';
        this.#sink.text(this.#counted(event));
        return;
      case 'response.reasoning_summary_part.added':
        if (this.#itemAt(event.output_index).length > 0) this.#sink.thinking('\n\n');
        break;
      case 'response.output_text.annotation.added':
        this.#itemAt(event.output_index).wasAnnotated = true;
        this.#cite(event.annotation);
        break;
      case 'response.output_item.added':
        this.#open(this.#itemAt(event.output_index), asObject(event.item));
        break;
      case 'response.output_item.done':
        this.#close(this.#itemAt(event.output_index), asObject(event.item));
        break;
      case 'response.completed':
      case 'response.incomplete':
      case 'response.failed':
        this.#end(event.type, asObject(event.response));
        break;
      default:
        if (event.type === 'error' || event.error) throw new ReportedFailure(event);
    }
    this.#sink.alive();
  }

  finish() {
    const items = [...this.#items.values()].flatMap((item) => item.slot ?? []);
    const isNeeded = items.some((slot) => 'reasoning' in slot || 'hosted' in slot || ('text' in slot && slot.phase));
    return { finish: this.#finish, state: isNeeded ? { items } : undefined };
  }

  #itemAt(index: unknown): Item {
    let item = this.#items.get(index);
    if (!item) {
      item = { length: 0, isDone: false };
      this.#items.set(index, item);
    }
    return item;
  }

  #counted(event: Readonly<JsonObject>): string {
    const delta = asText(event.delta);
    this.#itemAt(event.output_index).length += delta.length;
    return delta;
  }

  #open(item: Item, fields: Readonly<JsonObject>): void {
    if (isHostedCall(fields.type) && !item.hosted) {
      const id = asText(fields.id);
      item.hosted = { id, handle: this.#sink.openHostedCall(id, hostedNameOf(fields, this.#hostedTools)) };
    }
    if (fields.type !== 'function_call' || item.call !== undefined) return;
    item.call = this.#sink.openCall(asText(fields.call_id), asText(fields.name));
    item.slot = { call: true };
  }

  /** An item that came without deltas is passed on whole. */
  #close(item: Item, fields: Readonly<JsonObject>): void {
    if (item.isDone) return;
    item.isDone = true;
    this.#open(item, fields);
    if (item.call !== undefined) {
      if (item.length === 0) this.#sink.callArguments(item.call, asText(fields.arguments));
    } else if (item.hosted) {
      this.#sink.callArguments(item.hosted.handle, hostedArgumentsOf(fields));
      this.#sink.hostedResult(item.hosted.id, hostedResultOf(fields));
      const hosted = toHostedItem(fields);
      item.slot = hosted && { hosted };
    } else if (fields.type === 'message') {
      const unsent = item.length === 0 ? textsOf(fields.content).join('') : '';
      this.#sink.text(unsent);
      if (!item.wasAnnotated)
        for (const annotation of asList(fields.content).flatMap((part) => asList(asObject(part).annotations)))
          this.#cite(annotation);
      this.#textLength += item.length + unsent.length;
      item.slot = { text: item.length + unsent.length, phase: asText(fields.phase) || undefined };
    } else if (fields.type === 'reasoning') {
      if (item.length === 0) this.#sink.thinking([...textsOf(fields.summary), ...textsOf(fields.content)].join('\n\n'));
      const reasoning = toReasoningItem(fields);
      item.slot = reasoning && { reasoning };
    }
  }

  #cite(annotation: unknown): void {
    const source = citationOf(asObject(annotation), this.#textLength);
    if (source) this.#sink.cite(source);
  }

  #end(type: string, response: Readonly<JsonObject>): void {
    const hasFailed = type === 'response.failed' || response.status === 'failed';
    if (response.usage) this.#readUsage(asObject(response.usage));
    if (hasFailed) throw new ReportedFailure(response.error);

    if (this.#items.size === 0) {
      for (const [index, fields] of asList(response.output).entries())
        this.#close(this.#itemAt(index), asObject(fields));
    }
    if (type === 'response.incomplete' || response.status === 'incomplete') {
      this.#finish = asObject(response.incomplete_details).reason === 'content_filter' ? 'refusal' : 'length';
    }
    this.progress = 'ended';
  }

  #readUsage(usage: Readonly<JsonObject>): void {
    const counts = {
      prompt: asCount(usage.input_tokens) ?? 0,
      completion: asCount(usage.output_tokens) ?? 0,
      cached: asCount(asObject(usage.input_tokens_details).cached_tokens),
      cacheWrites: asCount(asObject(usage.input_tokens_details).cache_write_tokens),
      reasoning: asCount(asObject(usage.output_tokens_details).reasoning_tokens),
    };
    this.#sink.usage(counts, true);
  }
}

function textsOf(parts: unknown): string[] {
  return asList(parts).map((part) => asText(asObject(part).text ?? asObject(part).refusal));
}
