import type { AssistantMessage, ModelSink } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { asCount, asList, asObject, asSendable, asText } from '../shared/loose-json.ts';
import type { StreamedCall } from './calls.ts';

const DETAIL_TEXTS = ['type', 'id', 'format', 'text', 'summary', 'data', 'signature'];

/** Shows reasoning under each name that vendors give it, and keeps what they want back. */
export class ReasoningCollector {
  readonly #sink: ModelSink;
  readonly #returns: Quirks['returnsReasoning'];
  readonly #details: JsonObject[] = [];
  #field = 'reasoning_content';
  #text = '';
  #signature = '';

  constructor(sink: ModelSink, quirks: Quirks) {
    this.#sink = sink;
    this.#returns = quirks.returnsReasoning;
  }

  read(delta: Readonly<JsonObject>): void {
    const text = asText(delta.reasoning_content) || asText(delta.reasoning);
    if (text) {
      this.#sink.thinking(text);
      this.#field = delta.reasoning_content ? 'reasoning_content' : 'reasoning';
      const isWanted = delta.reasoning_content ? this.#returns !== 'never' : this.#returns === 'reasoning';
      if (isWanted) this.#text += text;
    }
    if (!delta.reasoning_details) return;
    for (const fragment of asList(delta.reasoning_details).map(asObject)) {
      // OpenRouter sends the same words in both places.
      if (!text) this.#sink.thinking(asText(fragment.text) || asText(fragment.summary));
      this.#addDetail(fragment);
    }
  }

  /** Mistral's thinking is a part of the content. */
  readPart(part: Readonly<JsonObject>): void {
    const text = asList(part.thinking)
      .map((thought) => asText(asObject(thought).text))
      .join('');
    this.#sink.thinking(text);
    if (this.#returns !== 'parts') return;
    this.#text += text;
    this.#signature ||= asText(part.signature);
  }

  toState(calls: readonly StreamedCall[]): JsonObject | undefined {
    const state: JsonObject = {};
    if (this.#text) state[this.#field] = this.#text;
    if (this.#signature) state.signature = this.#signature;
    if (calls.some((call) => call.signature)) state.signatures = calls.map((call) => call.signature);
    if (this.#details.length > 0) {
      state.details = this.#details.map((detail) => {
        const call = calls.findIndex(({ id }) => id === detail.id);
        return call === -1 ? detail : { ...detail, id: undefined, call };
      });
    }
    return Object.keys(state).length > 0 ? state : undefined;
  }

  /** A text comes in fragments that share an index, and its signature comes last. */
  #addDetail(fragment: Readonly<JsonObject>): void {
    const last = this.#details.at(-1);
    const continuesLast = last && last.type === fragment.type && last.index === fragment.index && !last.signature;
    if (!continuesLast || fragment.data) {
      this.#details.push({ ...fragment });
      return;
    }
    for (const [key, value] of Object.entries(fragment)) {
      if (key === 'text' || key === 'summary') last[key] = asText(last[key]) + asText(value);
      else if (value && DETAIL_TEXTS.includes(key)) last[key] = value;
    }
  }
}

/** The fields that return a message's reasoning to the provider that made it. */
export function reasoningFields(message: AssistantMessage, { returnsReasoning }: Quirks): JsonObject {
  if (returnsReasoning === 'never' || (!message.state && returnsReasoning !== 'required')) return {};
  const state = asObject(message.state);
  if (returnsReasoning === 'parts') return thinkingAsContent(message);
  const details = asList(state.details).flatMap((detail) => toDetail(asObject(detail), message));
  return {
    reasoning_content: asSendable(state.reasoning_content) || (returnsReasoning === 'required' ? '' : undefined),
    reasoning: (returnsReasoning === 'reasoning' && asSendable(state.reasoning)) || undefined,
    reasoning_details: details.length > 0 ? details : undefined,
  };
}

function thinkingAsContent({ state, text }: AssistantMessage): JsonObject {
  const { reasoning_content: thought, signature } = asObject(state);
  if (!asText(thought)) return {};
  const thinking = [{ type: 'text', text: asSendable(thought) }];
  const part = { type: 'thinking', thinking, signature: asSendable(signature) || undefined };
  return { content: text ? [part, { type: 'text', text }] : [part] };
}

function toDetail(stored: Readonly<JsonObject>, { calls }: AssistantMessage): JsonObject[] {
  if (!asText(stored.type).startsWith('reasoning.')) return [];
  const detail: JsonObject = { index: asCount(stored.index) };
  for (const key of DETAIL_TEXTS) if (typeof stored[key] === 'string') detail[key] = asSendable(stored[key]);
  const position = asCount(stored.call);
  if (position !== undefined) detail.id = calls[position]?.id;
  return [detail];
}

/** Gemini signs the first call of each message, and refuses a message where that signature is missing. */
export function signatureFields(message: AssistantMessage, position: number, quirks: Quirks): JsonObject {
  const stored = asSendable(asList(asObject(message.state).signatures)[position]);
  const signature = stored || (position === 0 && quirks.placeholderSignature);
  return signature ? { extra_content: { google: { thought_signature: signature } } } : {};
}
