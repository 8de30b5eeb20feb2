import type { IncomingMessage, ServerResponse } from 'node:http';
import type { FastifyInstance, HTTPMethods } from 'fastify';
import { type Hosted, hosted } from './host.ts';

/** Serves requests that come in through a listener of someone else's, whose connections are not ours to close. */
export class Guest {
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
    { path = raw.url ?? '', request = raw, payload = raw }: Partial<Hosted> & { path?: string } = {},
  ): void {
    // The caller may have left while the host's middleware was at work, and no `close` would follow.
    if (response.destroyed) return;
    hosted.set(raw, { request, payload, contentType: raw.headers['content-type'] });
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
