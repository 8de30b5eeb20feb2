import type { AssistantMessage, ModelCall } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asCount, asList, asObject, asSendableJson } from './loose-json.ts';

/**
 * Signed reasoning and hosted tools' work must go back in their places among the text and the calls, but a stored message has only one
 * text and a list of calls. A layout, kept in `state`, records the order and copies neither.
 */
export type Slot = { reasoning: JsonObject } | { hosted: JsonObject } | TextSlot | { call: true; caller?: unknown };

export interface TextSlot {
  /** How many characters of the message's text. */
  text: number;
  phase?: string;
  citations?: unknown[];
}

export type Piece =
  | { type: 'reasoning'; reasoning: Readonly<JsonObject> }
  | { type: 'hosted'; hosted: Readonly<JsonObject> }
  | { type: 'text'; text: string; slot?: Readonly<JsonObject> }
  | { type: 'call'; call: ModelCall; slot?: Readonly<JsonObject> };

/** Whatever `layout` holds, the message's text and each of its calls come out exactly once. */
export function arrange(message: AssistantMessage, layout: unknown): Piece[] {
  // Most of a long history has no layout, and all of it is arranged again for each request.
  if (asList(layout).length === 0) return inUsualOrder(message);
  const slots = asList(layout).map(asObject);
  const lengths = slots.map((slot) => asCount(slot.text)).filter((length) => length !== undefined);
  const texts = cutText(message.text, lengths).values();
  const calls = message.calls.values();
  const pieces: Piece[] = [];
  const addText = (text: string | undefined, slot?: Readonly<JsonObject>) => {
    if (text?.trim()) pieces.push({ type: 'text', text, slot });
  };

  for (const slot of slots) {
    if (asCount(slot.text) !== undefined) addText(texts.next().value, slot);
    else if (slot.reasoning) pieces.push({ type: 'reasoning', reasoning: asObject(slot.reasoning) });
    else if (slot.hosted) pieces.push({ type: 'hosted', hosted: asSendableJson(slot.hosted) });
    else {
      const call = calls.next().value;
      if (call) pieces.push({ type: 'call', call, slot });
    }
  }
  for (const text of texts) addText(text);
  for (const call of calls) pieces.push({ type: 'call', call });

  // Both APIs refuse reasoning that nothing follows.
  while (pieces.at(-1)?.type === 'reasoning') pieces.pop();
  return pieces;
}

function inUsualOrder({ text, calls }: AssistantMessage): Piece[] {
  const pieces: Piece[] = /\S/.test(text) ? [{ type: 'text', text }] : [];
  for (const call of calls) pieces.push({ type: 'call', call });
  return pieces;
}

/** Text that was changed since the lengths were taken stays whole. */
function cutText(text: string, lengths: number[]): string[] {
  let end = 0;
  const parts = lengths.map((length) => {
    end += length;
    return text.slice(end - length, end);
  });
  return end === text.length && parts.every((part) => part.isWellFormed()) ? parts : [text];
}
