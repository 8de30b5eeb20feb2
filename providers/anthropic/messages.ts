import type { AssistantMessage, ModelMessage, ModelPart, ResultMessage } from '../../src/model/provider.ts';
import { markIntegers, tryParseExact } from '../../src/support/exact-json.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { inlineData } from '../shared/attachments.ts';
import { arrange, type Piece } from '../shared/layout.ts';
import { asList, asObject, asSendable, asSendableJson } from '../shared/loose-json.ts';
import { abandonedCallsIn, isHostedCall, isHostedResult } from './hosted.ts';
import type { Prefix } from './prefix.ts';

export interface Message {
  role: 'user' | 'assistant';
  content: JsonObject[];
}

/** The prefix has had what precedes the messages, and is left as the one that the next answer is made under. */
export function toMessages(history: readonly ModelMessage[], prefix: Prefix): Message[] {
  const messages: Message[] = [];

  function add(role: Message['role'], content: JsonObject[]): void {
    if (content.length === 0) return;
    messages.push({ role, content });
    prefix.add(messages.at(-1));
  }

  // Results and whatever the user says after them make one message.
  const userBlocks: JsonObject[] = [];
  const isAbandoned = abandonedCallsIn(history);
  for (const [at, message] of history.entries()) {
    if (message.role === 'tool') userBlocks.push(toResult(message));
    else if (message.role === 'user') for (const part of message.parts) userBlocks.push(toBlock(part));
    else {
      add('user', userBlocks.splice(0));
      add(
        'assistant',
        toAssistantBlocks(message, prefix).filter((block) => !isAbandoned(block, at)),
      );
    }
  }
  add('user', userBlocks);
  return messages;
}

function toAssistantBlocks(message: AssistantMessage, prefix: Prefix): JsonObject[] {
  const state = asObject(message.state);
  const stillHolds = typeof state.prefix === 'string' && state.prefix === prefix.fingerprint();
  // Unlike thinking, the work of hosted tools is not bound to what came before it.
  const unbound = state.hosted ? asList(state.blocks).filter((slot) => !asObject(slot).reasoning) : [];
  return arrange(message, stillHolds ? state.blocks : unbound)
    .map(toAssistantBlock)
    .filter((block) => block !== undefined);
}

function toAssistantBlock(piece: Piece): JsonObject | undefined {
  if (piece.type === 'text') {
    const citations = asList(piece.slot?.citations).map(asSendableJson);
    return { type: 'text', text: piece.text, citations: citations.length > 0 ? citations : undefined };
  }
  if (piece.type === 'call') {
    const { id, name, arguments: json } = piece.call;
    const caller = piece.slot?.caller ? asSendableJson(piece.slot.caller) : undefined;
    return { type: 'tool_use', id, name, input: markIntegers(tryParseExact(json) ?? {}), caller };
  }
  if (piece.type === 'hosted')
    return isHostedCall(piece.hosted.type) || isHostedResult(piece.hosted.type) ? piece.hosted : undefined;
  const signature = asSendable(piece.reasoning.signature);
  if (signature) return { type: 'thinking', thinking: asSendable(piece.reasoning.thinking), signature };
  const data = asSendable(piece.reasoning.data);
  return data ? { type: 'redacted_thinking', data } : undefined;
}

function toResult({ callId, text, media }: ResultMessage): JsonObject {
  const parts: ModelPart[] = text.trim() ? [{ type: 'text', text }, ...media] : media;
  return { type: 'tool_result', tool_use_id: callId, content: media.length > 0 ? parts.map(toBlock) : text };
}

function toBlock(part: ModelPart): JsonObject {
  if (part.type === 'text') return { type: 'text', text: part.text };
  if (part.type === 'image_url') return { type: 'image', source: toSource(part.image_url.url) };
  return { type: 'document', source: toSource(part.file.file_data), title: part.file.filename || undefined };
}

function toSource(url: string): JsonObject {
  const inline = inlineData(url);
  return inline ? { type: 'base64', media_type: inline.mediaType, data: inline.data } : { type: 'url', url };
}
