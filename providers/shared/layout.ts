import type { AssistantMessage, ModelCall } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { asCount, asList, asObject } from './loose-json.ts';

/**
 * Signed reasoning must go back in its place among the text and the calls, but a stored message has only one
 * text and a list of calls. A layout, kept in `state`, records the order and copies neither.
 */
export type Slot = { reasoning: JsonObject } | TextSlot | { call: true };

export interface TextSlot {
  /** How many characters of the message's text. */
  text: number;
  phase?: string;
}

export type Piece =
  | { type: 'reasoning'; reasoning: Readonly<JsonObject> }
  | { type: 'text'; text: string; phase?: unknown }
  | { type: 'call'; call: ModelCall };

/** Whatever `layout` holds, the message's text and each of its calls come out exactly once. */
export function arrange(message: AssistantMessage, layout: unknown): Piece[] {
  const slots = asList(layout).map(asObject);
  const lengths = slots.flatMap((slot) => asCount(slot.text) ?? []);
  const texts = cutText(message.text, lengths).values();
  const calls = message.calls.values();
  const pieces: Piece[] = [];
  const addText = (text: string | undefined, phase?: unknown) => {
    if (text?.trim()) pieces.push({ type: 'text', text, phase });
  };

  for (const slot of slots) {
    if (asCount(slot.text) !== undefined) addText(texts.next().value, slot.phase);
    else if (slot.reasoning) pieces.push({ type: 'reasoning', reasoning: asObject(slot.reasoning) });
    else {
      const call = calls.next().value;
      if (call) pieces.push({ type: 'call', call });
    }
  }
  for (const text of texts) addText(text);
  for (const call of calls) pieces.push({ type: 'call', call });

  // Both APIs refuse reasoning that nothing follows.
  while (pieces.at(-1)?.type === 'reasoning') pieces.pop();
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
