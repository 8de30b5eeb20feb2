import type { ModelMessage, ModelPart, ModelRequest } from '../../src/model/provider.ts';
import { filled } from '../../src/support/slots.ts';
import { takesOriginalImages } from './openai-models.ts';

const imageAt = (start: RegExp) => (part: ModelPart) => part.type === 'image_url' && start.test(part.image_url.url);

/** The kinds of attachment that a model may be unable to read, by the words that notices use. */
const KINDS = {
  images: (part: ModelPart) => part.type === 'image_url',
  'images by address': imageAt(/^http/i),
  'GIF images': imageAt(/^data:image\/gif/i),
  'PDF files': (part: ModelPart) => part.type === 'file',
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
  const note = `[An attachment was left out: this model cannot read ${kind}.]`;
  const textOf = (part: ModelPart) => (part.type === 'file' && part.text) || note;
  const messages = request.messages.map((message): ModelMessage => {
    if (message.role === 'user') {
      const parts = message.parts.map(
        (part): ModelPart => (isOfKind(part) ? { type: 'text', text: textOf(part) } : part),
      );
      return { ...message, parts };
    }
    if (message.role === 'assistant' || !message.media.some(isOfKind)) return message;
    const text = [message.text, ...new Set(message.media.filter(isOfKind).map(textOf))].join('\n');
    return { ...message, text, media: message.media.filter((part) => !isOfKind(part)) };
  });
  return { ...request, messages };
}

/** Only newer models know the detail `original`. For the others, `high` is the most there is. */
export function withKnownDetail(request: ModelRequest): ModelRequest {
  if (takesOriginalImages(request.model) || !hasAttachments(request, 'images')) return request;
  const lowered = <Part extends ModelPart>(part: Part): Part =>
    part.type === 'image_url' && part.image_url.detail === 'original'
      ? { ...part, image_url: { ...part.image_url, detail: 'high' } }
      : part;
  const messages = request.messages.map((message): ModelMessage => {
    if (message.role === 'assistant') return message;
    return message.role === 'user'
      ? { ...message, parts: message.parts.map(lowered) }
      : { ...message, media: message.media.map(lowered) };
  });
  return { ...request, messages };
}

/** For a provider that takes a request as an object, and not as bytes on a socket. */
export async function withFilesInMemory({ files, ...request }: ModelRequest): Promise<ModelRequest> {
  return files ? { ...request, messages: await filled(request.messages, files) } : request;
}

/** What a base64 data URL holds; `undefined` for any other address. */
export function inlineData(url: string): { mediaType: string; data: string } | undefined {
  const [header, type] = /^data:([^;]+);base64,/i.exec(url) ?? [];
  if (!header || !type) return undefined;
  return { mediaType: type.toLowerCase().replace('/jpg', '/jpeg'), data: url.slice(header.length) };
}
