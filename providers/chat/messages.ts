import type { AssistantMessage, ModelMessage, ModelPart, ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { reasoningFields, signatureFields } from './reasoning.ts';

/** A cache mark of its own lets different conversations share the tools and the system prompt. */
export function toMessages(request: ModelRequest, quirks: Quirks, mark?: JsonObject): JsonObject[] {
  const history = withMediaAfterResults(request.messages);
  const idFor = quirks.nineCharacterCallIds ? shortIds() : (id: string) => id;
  const system = mark ? [{ type: 'text', text: request.system, cache_control: mark }] : request.system;
  const messages: JsonObject[] = request.system ? [{ role: 'system', content: system }] : [];

  for (const message of quirks.alternatingRoles ? withNeighboursJoined(history) : history) {
    if (message.role === 'assistant') {
      if (message.text || message.calls.length > 0) messages.push(toAssistant(message, quirks, idFor));
    } else if (message.role === 'tool') {
      messages.push({ role: 'tool', tool_call_id: idFor(message.callId), content: message.text });
    } else {
      if (quirks.refusesUserAfterTool && messages.at(-1)?.role === 'tool') {
        messages.push({ role: 'assistant', content: 'I have the results.' });
      }
      const role = message.isInstruction && quirks.isOpenAi ? 'system' : 'user';
      messages.push({ role, content: toContent(message.parts, quirks) });
    }
  }
  return messages;
}

/** A tool message takes only text, so the media of a round of results follows it as a user message. */
function withMediaAfterResults(messages: readonly ModelMessage[]): ModelMessage[] {
  const all: ModelMessage[] = [];
  const parts: ModelPart[] = [];
  messages.forEach((message, position) => {
    all.push(message);
    if (message.role !== 'tool') return;
    if (message.media.length > 0) {
      parts.push({ type: 'text', text: `Attached to the result of call ${message.callId}:` }, ...message.media);
    }
    if (parts.length > 0 && messages[position + 1]?.role !== 'tool') all.push({ role: 'user', parts: parts.splice(0) });
  });
  return all;
}

function withNeighboursJoined(messages: ModelMessage[]): ModelMessage[] {
  const joined: ModelMessage[] = [];
  for (const message of messages) {
    const last = joined.at(-1);
    if (last?.role === 'user' && message.role === 'user') {
      for (const part of message.parts) last.parts.push(part);
    } else if (last?.role === 'assistant' && message.role === 'assistant') {
      joined[joined.length - 1] = { ...message, text: message.text ? `${last.text}\n\n${message.text}` : last.text };
    } else {
      joined.push(message.role === 'user' ? { role: 'user', parts: [...message.parts] } : message);
    }
  }
  return joined;
}

/** Numbered in order of appearance, so that a growing history keeps its ids. */
function shortIds(): (id: string) => string {
  const known = new Map<string, string>();
  return (id) => {
    const short = known.get(id) ?? `call${known.size.toString(36).padStart(5, '0')}`;
    known.set(id, short);
    return short;
  };
}

function toAssistant(message: AssistantMessage, quirks: Quirks, idFor: (id: string) => string): JsonObject {
  const calls = message.calls.map((call, position) => ({
    id: idFor(call.id),
    type: 'function',
    function: { name: call.name, arguments: call.arguments },
    ...signatureFields(message, position, quirks),
  }));
  return {
    role: 'assistant',
    content: message.text || null,
    tool_calls: calls.length > 0 ? calls : undefined,
    ...reasoningFields(message, quirks),
  };
}

/** Plain text goes as a string, which every server takes. */
function toContent(parts: ModelPart[], quirks: Quirks): string | JsonObject[] {
  const [first] = parts;
  if (parts.length === 1 && first?.type === 'text') return first.text;
  const content = parts.map((part) => toPart(part, quirks));
  return content.every((part) => part.type === 'text') ? content.map((part) => part.text).join('\n\n') : content;
}

function toPart(part: ModelPart, quirks: Quirks): JsonObject {
  if (part.type === 'text') return part;
  if (part.type === 'image_url') {
    return { type: 'image_url', image_url: { url: part.image_url.url, detail: part.image_url.detail ?? undefined } };
  }
  const { filename, file_data } = part.file;
  if (quirks.pdf === 'image_url') return { type: 'image_url', image_url: { url: file_data } };
  if (quirks.pdf === 'document_url') return { type: 'document_url', document_url: file_data };
  return { type: 'file', file: { filename: filename || 'document.pdf', file_data } };
}
