import type { IncomingMessage, ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import type { FastifyInstance, HTTPMethods } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import type { HostRequest } from './authenticate.ts';

// Requests that come through a host: another program's server, in which ours is mounted.

/** What came with such a request. */
interface FromHost {
  /** The host's own request object, with whatever its middleware has put on it. */
  request: HostRequest;
  /** Its body, which the host may have read. */
  payload: Readable;
  /** As the caller sent it. */
  contentType: string | undefined;
}

export const fromHost = new WeakMap<IncomingMessage, FromHost>();

/** A request's bytes. Where a parser of the host's has taken them, they are made again from what it left in `body`. */
export function payloadOf(raw: IncomingMessage & { body?: unknown }, expected: 'json' | 'file'): Readable {
  const { payload = raw, contentType = '' } = fromHost.get(raw) ?? {};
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

/** Serves requests that come in through a listener of someone else's, whose connections are not ours to close. */
export class Mount {
  readonly #app: FastifyInstance;
  readonly #open = new Set<ServerResponse>();
  #isLeaving = false;

  constructor(app: FastifyInstance) {
    this.#app = app;
  }

  /** The sockets on which one of our responses is under way. */
  get sockets() {
    return [...this.#open].flatMap((response) => (response.req.httpVersionMajor === 1 && response.socket) || []);
  }

  /** Whether one of our routes is meant. A preflight counts as the request that it asks about. */
  serves({ method, url = '', headers }: IncomingMessage): boolean {
    const meant = (method === 'OPTIONS' && headers['access-control-request-method']) || method;
    return this.#app.findRoute({ method: meant as HTTPMethods, url: withSlash(url) }) !== null;
  }

  /** `path` is the request's address without the prefix that we are mounted under. */
  serve(
    raw: IncomingMessage,
    response: ServerResponse,
    { path = raw.url ?? '', request = raw, payload = raw }: Partial<FromHost> & { path?: string } = {},
  ): void {
    // The caller may have left while the host's middleware was at work, and no `close` would follow.
    if (response.destroyed) return;
    fromHost.set(raw, { request, payload, contentType: raw.headers['content-type'] });
    const { socket, url, httpVersionMajor } = raw;
    this.#open.add(response);
    response.once('close', () => {
      this.#open.delete(response);
      // The host may have closed its idle connections already, and would wait for this one to time out.
      if (this.#isLeaving && httpVersionMajor === 1) socket.destroySoon?.();
    });
    raw.url = withSlash(path);
    this.#app.server.emit('request', raw, response);
    // The route has been found by now, and the host's log should have the whole address.
    raw.url = url;
  }

  /** Cuts off the responses that are still open once `closing` is over. */
  async leave(closing: Promise<void>): Promise<void> {
    this.#isLeaving = true;
    await closing;
    for (const response of this.#open) response.destroy();
  }
}

const withSlash = (url: string) => (url.startsWith('/') ? url : `/${url}`);
