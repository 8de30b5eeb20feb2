import { Client, ProtocolError, SSEClientTransport, SseError, type Transport } from '@modelcontextprotocol/client';
import type { Logger } from 'pino';
import { clock, type Timer } from '../../src/support/clock.ts';
import { fetchFor } from './bounded-fetch.ts';
import { ChildTransport } from './child-transport.ts';
import { reasonOf, statusOf } from './failures.ts';
import { HttpTransport } from './http-transport.ts';
import { ANSWER_TIMEOUT_MS, CHILD_START_TIMEOUT_MS, TOO_LARGE } from './limits.ts';
import { type AuthFailure, authFailureIn } from './oauth/credentials.ts';
import type { ChildTarget, Era, RemoteTarget, Target } from './target.ts';

export interface DialOptions {
  headers: Headers;
  logger: Logger;
  /** Ends a handshake that is under way. */
  signal: AbortSignal;
  onBroken(reason: string): void;
  onToolsChanged?(): void;
}

/** Finds the transport and the protocol era that a server speaks, and shakes hands. */
export function dial(target: Target, options: DialOptions): Promise<Client> {
  return target.transport === 'stdio' ? dialChild(target, options) : dialRemote(target, options);
}

/** `initialize` goes first here, because many older servers hang or exit at any other first message. */
async function dialChild(target: ChildTarget, options: DialOptions, era: Era = 'legacy'): Promise<Client> {
  const transport = new ChildTransport(target, options.logger);
  try {
    return await shakeHands(transport, era, CHILD_START_TIMEOUT_MS, options);
  } catch (error) {
    const refused = error instanceof ProtocolError;
    if (refused && era === 'legacy') return dialChild(target, options, 'auto');
    const reason = reasonOf(error, options.headers);
    const { ending = reason } = transport;
    const { lastWords } = transport.stderr;
    const why = refused || error instanceof NoHandshake ? reason : ending;
    throw new Error(lastWords ? `${why}; it last wrote: ${lastWords}` : why);
  }
}

async function dialRemote(target: RemoteTarget, options: DialOptions): Promise<Client> {
  const { transport, url } = target;
  const { headers } = options;
  const onTooLarge = () => options.onBroken(TOO_LARGE);
  const overHttp = async (era: Era) => {
    const http = new HttpTransport(target, headers, onTooLarge);
    const client = await shakeHands(http, era, ANSWER_TIMEOUT_MS, options);
    http.watchAnswers();
    return client;
  };
  const overSse = () => {
    const fetch = fetchFor(target, onTooLarge);
    // Of an error in opening the stream, this transport keeps only the words.
    let refusal: AuthFailure | undefined;
    const noteRefusal = (error: unknown) => {
      refusal = authFailureIn(error);
      throw error;
    };
    const sse = new SSEClientTransport(url, {
      requestInit: { headers },
      fetch: (address, init) => fetch(address, init).catch(noteRefusal),
    });
    // The stream would reconnect by itself, into a session that was never initialized.
    sse.onerror = (error) => error instanceof SseError && options.onBroken('the connection broke');
    return shakeHands(sse, 'legacy', ANSWER_TIMEOUT_MS, options).catch((error) => Promise.reject(refusal ?? error));
  };

  if (transport === 'sse') return overSse();
  try {
    return await overHttp(target.era);
  } catch (error) {
    const status = statusOf(error);
    // Some older servers fail at the newer era's first question.
    if (status === 500 && target.era === 'auto') return overHttp('legacy');
    if (transport === 'http' || (status !== 400 && status !== 404 && status !== 405)) throw error;
    return overSse().catch((second) =>
      Promise.reject(statusOf(second) === 401 || authFailureIn(second) ? second : error),
    );
  }
}

class NoHandshake extends Error {}

async function shakeHands(transport: Transport, mode: Era, timeout: number, options: DialOptions): Promise<Client> {
  const { signal, onToolsChanged } = options;
  signal.throwIfAborted();
  const client = new Client(
    { name: 'stepstream', version: '1' },
    {
      versionNegotiation: { mode },
      capabilities: { elicitation: { form: {}, url: {} } },
      listChanged: onToolsChanged && { tools: { autoRefresh: false, debounceMs: 0, onChanged: onToolsChanged } },
    },
  );
  let timer: Timer | undefined;
  let stop = () => {};
  try {
    // The SDK's timeout and signal cover its requests, but not the opening of a transport.
    await new Promise((resolve, reject) => {
      timer = clock.after(timeout, () => reject(new NoHandshake(`it did not answer within ${timeout / 1000} s`)));
      stop = () => reject(signal.reason);
      signal.addEventListener('abort', stop);
      client.connect(transport, { timeout: 2 * timeout }).then(resolve, reject);
    });
    if (client.getProtocolEra() === 'modern') takeUntypedResults(transport);
    return client;
  } catch (error) {
    await transport.close();
    throw error;
  } finally {
    clock.cancel(timer);
    signal.removeEventListener('abort', stop);
  }
}

/** The protocol has a result without a type count as complete. The SDK would refuse it, after the tool has run. */
function takeUntypedResults(transport: Transport): void {
  const deliver = transport.onmessage;
  transport.onmessage = (message, extra) => {
    if ('result' in message) message.result.resultType ??= 'complete';
    deliver?.(message, extra);
  };
}
