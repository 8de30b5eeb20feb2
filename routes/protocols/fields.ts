import { z } from 'zod';
import { type ChatRequest, chatRequestSchema } from '../../src/protocol/chat-request.ts';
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

/** An attachment as a part of a message, which has yet to be checked. */
export function attachment(isImage: boolean, url: string, filename?: string | null): object {
  return isImage ? { type: 'image_url', image_url: { url } } : { type: 'file', file: { filename, file_data: url } };
}
