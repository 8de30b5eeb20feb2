import { mergeOptions } from '../../src/model/options.ts';
import type { ModelOutcome, ModelSink } from '../../src/model/provider.ts';
import type { Source } from '../../src/protocol/events.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { ignoreFor } from '../dialect.ts';
import type { Slot } from '../shared/layout.ts';
import { asCount, asList, asObject, asText, parseObject } from '../shared/loose-json.ts';
import { sourceOf, sourcesIn } from '../shared/sources.ts';
import { countsOf, finishOf } from './ending.ts';
import { hostedResultOf, ownNameOf } from './hosted.ts';
import type { Traits } from './model.ts';
import type { Prepared } from './request.ts';
import { reportWarnings } from './warnings.ts';

type Part = Readonly<JsonObject>;
type Text = { type: 'text'; start: number; length: number };
type Reasoning = { type: 'reasoning'; text: string };
type Call = { type: 'call'; handle: number; hasArguments: boolean; hosted?: JsonObject };
type Block = (Text | Reasoning | Call | { type: 'whole'; fields: JsonObject }) & { metadata?: JsonObject };

/** Turns the parts of one stream into calls on the sink, and remembers what must go back with the answer. */
export class PartReader {
  readonly #sink: ModelSink;
  readonly #traits: Traits;
  readonly #prepared: Omit<Prepared, 'options'>;
  readonly #blocks: Block[] = [];
  // By id, until they end: packages use an id again, also for a block of another kind.
  readonly #texts = new Map<unknown, Text>();
  readonly #thoughts = new Map<unknown, Reasoning>();
  readonly #calls = new Map<unknown, Call>();
  readonly #citations: Source[] = [];
  readonly #sources: Source[] = [];
  #written = 0;
  #finishReason: unknown;

  constructor(sink: ModelSink, traits: Traits, prepared: Omit<Prepared, 'options'>) {
    this.#sink = sink;
    this.#traits = traits;
    this.#prepared = prepared;
  }

  /** Throws what an `error` part holds. */
  read(part: Part): void {
    const type = asText(part.type);
    if (type.startsWith('text-')) this.#readText(part);
    else if (/^reasoning-(start|delta|end)$/.test(type)) this.#readReasoning(part);
    else if (type.startsWith('tool-input-') || type === 'tool-call') this.#readCall(part);
    else if (type === 'tool-result' && !part.preliminary) this.#readResult(part);
    else if (type === 'custom') this.#keep({ type, kind: part.kind }, part);
    else if (type === 'source') this.#sources.push(...sourcesIn([part]));
    else if (type === 'stream-start') reportWarnings(part.warnings, ignoreFor(this.#sink));
    else if (type === 'finish') this.#readFinish(part);
    else if (type === 'error') throw part.error;
    if (!part.delta && type !== 'ping') this.#sink.alive();
  }

  finish(): ModelOutcome {
    const finish = finishOf(this.#finishReason);
    this.#reportCitations();
    const hosted = this.#blocks.some(isHostedWork) || undefined;
    if (!hosted && !this.#blocks.some((block) => block.metadata || block.type === 'reasoning')) return { finish };
    const parts = this.#blocks.flatMap((block) => toSlot(block, this.#traits));
    return { finish, state: { origin: this.#prepared.origin(), parts, hosted } };
  }

  #readText(part: Part): void {
    const block = this.#blockOf(part, this.#texts, (): Text => ({ type: 'text', start: this.#written, length: 0 }));
    const delta = asText(part.delta);
    block.length += delta.length;
    this.#written += delta.length;
    this.#sink.text(delta);
    if (part.type !== 'text-end') return;
    this.#texts.delete(part.id);
    for (const citation of asList(part.citations).map(asObject)) {
      const source = sourceOf(asObject(citation.source));
      const start = block.start + (asCount(citation.startIndex) ?? 0);
      const end = block.start + (asCount(citation.endIndex) ?? block.length);
      if (source) this.#citations.push({ ...source, start, end });
    }
  }

  #readReasoning(part: Part): void {
    const block = this.#blockOf(part, this.#thoughts, (): Reasoning => ({ type: 'reasoning', text: '' }));
    block.text += asText(part.delta);
    this.#sink.thinking(asText(part.delta));
    if (part.type === 'reasoning-end') this.#thoughts.delete(part.id);
  }

  /** A call ends with a `tool-call` part that has it whole. Its arguments may have been streamed before. */
  #readCall(part: Part): void {
    const id = asText(part.toolCallId ?? part.id);
    const name = asText(part.toolName);
    const block = this.#blockOf(part, this.#calls, (): Call => {
      if (!part.providerExecuted) return { type: 'call', handle: this.#sink.openCall(id, name), hasArguments: false };
      const handle = this.#sink.openHostedCall(id, ownNameOf(name, this.#prepared.hosted));
      return { type: 'call', handle, hasArguments: false, hosted: { type: 'tool-call', id, name } };
    });
    const delta = asText(part.delta ?? (block.hasArguments ? '' : part.input));
    block.hasArguments ||= delta !== '';
    this.#sink.callArguments(block.handle, delta);
    if (part.type !== 'tool-call') return;
    if (block.hosted) block.hosted.input = parseObject(asText(part.input));
    this.#calls.delete(id);
  }

  #readResult(part: Part): void {
    const { type, toolCallId: id, toolName: name, result, isError } = part;
    this.#keep({ type, id, name, result, isError }, part);
    this.#sink.hostedResult(asText(id), hostedResultOf(part));
  }

  #readFinish({ finishReason, usage }: Part): void {
    this.#finishReason = finishReason;
    const counts = countsOf(usage);
    if (counts) this.#sink.usage(counts, Boolean(asObject(finishReason).raw));
  }

  /** Any part of a block may bring some of its metadata. */
  #blockOf<Kind extends Block>(part: Part, open: Map<unknown, Kind>, create: () => Kind): Kind {
    const id = part.toolCallId ?? part.id;
    let block = open.get(id);
    if (!block) {
      block = create();
      open.set(id, block);
      this.#blocks.push(block);
    }
    if (isObject(part.providerMetadata)) block.metadata = mergeOptions(block.metadata, part.providerMetadata);
    return block;
  }

  #keep(fields: JsonObject, { providerMetadata }: Part): void {
    this.#blocks.push({ type: 'whole', fields, metadata: isObject(providerMetadata) ? providerMetadata : undefined });
  }

  /** A `source` part has no place in the text, and may repeat another or a citation. */
  #reportCitations(): void {
    const keyOf = ({ url, title }: Source) => url ?? title;
    const unplaced = new Map(this.#sources.map((source) => [keyOf(source), source]));
    for (const citation of this.#citations) unplaced.delete(keyOf(citation));
    for (const source of [...this.#citations, ...unplaced.values()]) this.#sink.cite(source);
  }
}

const isHostedWork = (block: Block): boolean =>
  block.type === 'call' ? block.hosted !== undefined : block.type === 'whole' && block.fields.type === 'tool-result';

function toSlot(block: Block, { version, isClaude, isGemini }: Traits): (Slot & { metadata?: JsonObject })[] {
  const { metadata } = block;
  // The v3 package would send code that Gemini ran back as a function call with no result.
  if (isGemini && version === 'v3' && isHostedWork(block) && !metadata) return [];
  if (block.type === 'whole') return [{ hosted: { ...block.fields, metadata } }];
  if (block.type === 'call')
    return [block.hosted ? { hosted: { ...block.hosted, metadata } } : { call: true, metadata }];
  // Claude's thinking has no signature if it was cut short, and then cannot go back.
  if (block.type === 'reasoning') return isClaude && !metadata ? [] : [{ reasoning: { text: block.text, metadata } }];
  // Gemini may sign an empty text, which as a slot for text would be dropped.
  if (isGemini && metadata && block.length === 0) return [{ hosted: { type: 'text', metadata } }];
  return [{ text: block.length, metadata }];
}
