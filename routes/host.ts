import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import { Refusal } from '../src/protocol/refusal.ts';
import type { HostRequest } from './sign-in.ts';

/** What is known of a request that came through another program's server. */
export interface Hosted {
  /** The host's own request object, with whatever its middleware has put on it. */
  request: HostRequest;
  /** Its body, which the host may have read. */
  payload: Readable;
  /** As the caller sent it. */
  contentType: string | undefined;
}

export const hosted = new WeakMap<IncomingMessage, Hosted>();

/** A request's bytes. Where a parser of the host's has taken them, they are made again from what it left in `body`. */
export function payloadOf(raw: IncomingMessage & { body?: unknown }, expected: 'json' | 'file'): Readable {
  const { payload = raw, contentType = '' } = hosted.get(raw) ?? {};
  if (!payload.readableEnded) return payload;
  if (!payload.readableDidRead) return Readable.from([]);
  const { body } = raw;
  if (body === undefined) throw new Error("The host's middleware has read the body, and has not left it in `body`.");
  if (body instanceof Uint8Array) return Readable.from([body]);
  // A file that has been decoded or parsed is no longer the one that was sent.
  if (expected === 'file')
    throw new Refusal('invalid_request', 'This server parses bodies of that type. Send the file in a multipart form.');
  if (typeof body === 'string') return Readable.from([Buffer.from(body)]);
  if (!/json/i.test(contentType))
    throw new Refusal('invalid_json', 'This server has read the body as a form. Send Content-Type: application/json.');
  return Readable.from([Buffer.from(JSON.stringify(body))]);
}
