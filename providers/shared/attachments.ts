import type { ModelMessage, ModelRequest } from '../../src/model/provider.ts';
import type { Part } from '../../src/protocol/messages.ts';

const imageAt = (start: RegExp) => (part: Part) => part.type === 'image_url' && start.test(part.image_url.url);

/** The kinds of attachment that a model may be unable to read, by the words that notices use. */
const KINDS = {
  images: (part: Part) => part.type === 'image_url',
  'images by address': imageAt(/^http/i),
  'GIF images': imageAt(/^data:image\/gif/i),
  'PDF files': (part: Part) => part.type === 'file',
};

export type AttachmentKind = keyof typeof KINDS;

export function hasAttachments({ messages }: ModelRequest, kind: AttachmentKind): boolean {
  return messages.some(
    (message) =>
      message.role !== 'assistant' && (message.role === 'user' ? message.parts : message.media).some(KINDS[kind]),
  );
}

/** Sending them anyway would fail this request, and every later one of the conversation. */
export function withoutAttachments(request: ModelRequest, kind: AttachmentKind): ModelRequest {
  const isOfKind = KINDS[kind];
  const text = `[An attachment was left out: this model cannot read ${kind}.]`;
  const messages = request.messages.map((message): ModelMessage => {
    if (message.role === 'user')
      return { ...message, parts: message.parts.map((part) => (isOfKind(part) ? { type: 'text', text } : part)) };
    if (message.role === 'assistant' || !message.media.some(isOfKind)) return message;
    return { ...message, text: `${message.text}\n${text}`, media: message.media.filter((part) => !isOfKind(part)) };
  });
  return { ...request, messages };
}

/** What a base64 data URL holds; `undefined` for any other address. */
export function inlineData(url: string): { mediaType: string; data: string } | undefined {
  const [header, type] = /^data:([^;]+);base64,/i.exec(url) ?? [];
  if (!header || !type) return undefined;
  return { mediaType: type.toLowerCase().replace('/jpg', '/jpeg'), data: url.slice(header.length) };
}
