import { isJSONRPCRequest, type RequestId, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { isObject, tryParseJson } from '../../src/support/json.ts';
import { fetchFor } from './bounded-fetch.ts';
import { TOO_LARGE } from './limits.ts';
import type { RemoteTarget } from './target.ts';

/** The code of the error that stands in for an answer that will never come. Outside the range that JSON-RPC reserves. */
export const NO_ANSWER = -40_001;

type Send = StreamableHTTPClientTransport['send'];

/** The SDK leaves a call waiting when its stream breaks, and a stream open when its call is cancelled. This ends both. */
export class HttpTransport extends StreamableHTTPClientTransport {
  readonly #calls = new Map<unknown, AbortController>();

  constructor(target: RemoteTarget, headers: Headers, onTooLarge: () => void) {
    super(target.url, {
      requestInit: { headers },
      fetch: fetchFor(target, (body) => {
        const request = tryParseJson(String(body));
        if (!isJSONRPCRequest(request) || !this.#giveUp(request.id, TOO_LARGE)) onTooLarge();
      }),
    });
  }

  /** To be called once the client has connected, and so has set `onmessage`. */
  watchAnswers(): void {
    const deliver = this.onmessage;
    this.onmessage = (message) => {
      if (!('method' in message)) this.#calls.delete(message.id);
      deliver?.(message);
    };
  }

  override async send(...[message, options]: Parameters<Send>): Promise<void> {
    if ('method' in message && message.method === 'notifications/cancelled' && isObject(message.params)) {
      const { requestId } = message.params;
      return super.send(message, options).finally(() => this.#hangUp(requestId));
    }
    if (!isJSONRPCRequest(message) || !/^(tools|resources|skills)\//.test(message.method))
      return super.send(message, options);

    const { id } = message;
    const call = new AbortController();
    this.#calls.set(id, call);
    options?.requestSignal?.addEventListener('abort', () => this.#hangUp(id));
    const onRequestStreamEnd = () => this.#giveUp(id, 'the connection broke');
    await super.send(message, { ...options, requestSignal: call.signal, onRequestStreamEnd }).catch((error) => {
      this.#calls.delete(id);
      throw error;
    });
  }

  #hangUp(id: unknown): void {
    this.#calls.get(id)?.abort();
    this.#calls.delete(id);
  }

  #giveUp(id: RequestId, message: string): boolean {
    if (!this.#calls.has(id)) return false;
    this.#hangUp(id);
    this.onmessage?.({ jsonrpc: '2.0', id, error: { code: NO_ANSWER, message } });
    return true;
  }
}
