import type { ModelMessage, ModelPart } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { arrange, type Piece } from '../shared/layout.ts';
import { asList, asObject, asSendable } from '../shared/loose-json.ts';
import { toHostedItem } from './hosted.ts';

export function toItems(message: ModelMessage): JsonObject[] {
  if (message.role === 'user')
    return [{ role: message.isInstruction ? 'developer' : 'user', content: toContent(message.parts) }];
  if (message.role === 'assistant') {
    return arrange(message, asObject(message.state).items)
      .map(toOutputItem)
      .filter((item) => item !== undefined);
  }
  const { callId, text, media } = message;
  const output = media.length > 0 ? toContent(text ? [{ type: 'text', text }, ...media] : media) : text;
  return [{ type: 'function_call_output', call_id: callId, output }];
}

function toOutputItem(piece: Piece): JsonObject | undefined {
  if (piece.type === 'reasoning') return toReasoningItem(piece.reasoning);
  if (piece.type === 'hosted') return toHostedItem(piece.hosted);
  if (piece.type === 'text') {
    const phase = ['commentary', 'final_answer'].find((known) => known === piece.slot?.phase);
    return { role: 'assistant', content: piece.text, phase };
  }
  return { type: 'function_call', call_id: piece.call.id, name: piece.call.name, arguments: piece.call.arguments };
}

/** The part of a reasoning item that can be sent again; `undefined` if it only points into the provider's store. */
export function toReasoningItem(item: Readonly<JsonObject>): JsonObject | undefined {
  const summary = textParts(item.summary, 'summary_text');
  const seal = asSendable(item.encrypted_content);
  // Without its id, which would oblige us to return the id of the next item too.
  if (seal) return { type: 'reasoning', summary, encrypted_content: seal };
  // Servers of open models send the reasoning itself.
  const content = textParts(item.content, 'reasoning_text');
  return content.length > 0 ? { type: 'reasoning', id: asSendable(item.id), summary, content } : undefined;
}

function textParts(parts: unknown, type: string): JsonObject[] {
  return asList(parts).map((part) => ({ type, text: asSendable(asObject(part).text) }));
}

function toContent(parts: ModelPart[]): string | JsonObject[] {
  const [first] = parts;
  return parts.length === 1 && first?.type === 'text' ? first.text : parts.map(toPart);
}

function toPart(part: ModelPart): JsonObject {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  if (part.type === 'image_url') {
    return { type: 'input_image', image_url: part.image_url.url, detail: part.image_url.detail ?? 'auto' };
  }
  return { type: 'input_file', filename: part.file.filename || 'document.pdf', file_data: part.file.file_data };
}
