import { z } from 'zod';
import { type ChatRequest, chatRequestSchema } from '../../src/protocol/chat-request.ts';
import { attachmentSchema, NO_CONTENT } from '../../src/protocol/messages.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import { isId } from '../../src/support/ids.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';

/** The fields of `/chat` that a protocol does not settle by itself. */
const chatFieldsSchema = chatRequestSchema.omit({
  message: true,
  messages: true,
  stream: true,
  stream_mode: true,
  background: true,
});

export const tags = ['Other protocols'];

/** A client's own id for a chat. */
export const chatIdSchema = z.string().min(1).max(200);

/** Front ends add fields of their own, so those that `/chat` does not know are ignored. */
export function chatRequestOf(fields: JsonObject, messages: unknown[]): ChatRequest {
  const known = Object.entries(fields).filter(([name]) => Object.hasOwn(chatFieldsSchema.shape, name));
  return parseRequest(chatRequestSchema, { ...Object.fromEntries(known), messages: messages.map(withoutMisplaced) });
}

/**
 * An attachment, by its address or an upload's id, as a part of a message.
 * One that is broken becomes a note, since its client will send it again with every turn.
 */
export function attachment(isImage: boolean, address: string, filename?: string | null): object {
  if (isId(address)) return { type: 'file', file: { filename, file_id: address } };
  const [header] = /^data:[^,]*;base64,/i.exec(address) ?? [];
  const url = header ? header + address.slice(header.length).replace(/\s+/g, '') : address;
  const asFile = (file_data: string) => ({ type: 'file', file: { filename, file_data } });
  const forms = [...(isImage ? [{ type: 'image_url', image_url: { url } }] : []), asFile(url)];
  return forms.find((form) => attachmentSchema.safeParse(form).success) ?? asFile(NO_CONTENT);
}

const MISPLACED = { type: 'text', text: '[An attachment was left out: only a user or a tool can send one.]' };

/** Models take no attachments in instructions or in answers. */
export function withoutMisplaced(message: unknown): unknown {
  if (!isObject(message) || !Array.isArray(message.content)) return message;
  if (message.role === 'user' || message.role === 'tool') return message;
  const isAttachment = (part: unknown) => isObject(part) && (part.type === 'image_url' || part.type === 'file');
  return { ...message, content: message.content.map((part) => (isAttachment(part) ? MISPLACED : part)) };
}

/** Front ends send bare base64 and whole data URLs in the same field. */
export const dataUrl = (type: string, data: string): string =>
  data.startsWith('data:') ? data : `data:${type};base64,${data}`;
