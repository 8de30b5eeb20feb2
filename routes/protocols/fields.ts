import { z } from 'zod';
import { type ChatRequest, chatRequestSchema } from '../../src/protocol/chat-request.ts';
import { attachmentSchema, NO_CONTENT } from '../../src/protocol/messages.ts';
import { parseRequest } from '../../src/protocol/problems.ts';
import type { JsonObject } from '../../src/support/json.ts';

/** The fields of `/chat` that a protocol does not settle by itself. */
const chatFieldsSchema = chatRequestSchema.omit({
  message: true,
  messages: true,
  stream: true,
  stream_mode: true,
});

export const tags = ['Other protocols'];

/** A client's own id for a chat. */
export const chatIdSchema = z.string().min(1).max(200);

/** Front ends add fields of their own, so those that `/chat` does not know are ignored. */
export function chatRequestOf(fields: JsonObject, messages: unknown[]): ChatRequest {
  const known = Object.entries(fields).filter(([name]) => Object.hasOwn(chatFieldsSchema.shape, name));
  return parseRequest(chatRequestSchema, { ...Object.fromEntries(known), messages });
}

/** An attachment as a part of a message. One that is broken becomes a note, since its client will send it again with every turn. */
export function attachment(isImage: boolean, address: string, filename?: string | null): object {
  const [header] = /^data:[^,]*;base64,/i.exec(address) ?? [];
  const url = header ? header + address.slice(header.length).replace(/\s+/g, '') : address;
  const asFile = (file_data: string) => ({ type: 'file', file: { filename, file_data } });
  const forms = [...(isImage ? [{ type: 'image_url', image_url: { url } }] : []), asFile(url)];
  return forms.find((form) => attachmentSchema.safeParse(form).success) ?? asFile(NO_CONTENT);
}
