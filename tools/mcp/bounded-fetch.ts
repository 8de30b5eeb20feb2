import type { FetchLike } from '@modelcontextprotocol/client';
import { type Dispatcher, fetch, type RequestInit as UndiciInit } from 'undici';
import { unmarkIntegers } from '../../src/support/exact-json.ts';
import { annotatingEvents, annotatingMessage, CALL_TAG } from './incoming.ts';
import { MAX_MESSAGE_BYTES, TOO_LARGE } from './limits.ts';
import { authorizedFetch } from './oauth/authorized-fetch.ts';
import type { RemoteTarget } from './target.ts';

const END_OF_EVENT = /\n\n|\r\r|\n\r\n/;

type OnTooLarge = (requestBody: unknown) => void;

/** The fetch of one session. */
export function fetchFor({ dispatcher, credentials }: RemoteTarget, onTooLarge: OnTooLarge): FetchLike {
  const bounded = boundedFetch(dispatcher, onTooLarge);
  return credentials ? authorizedFetch(bounded, credentials) : bounded;
}

/** A fetch that breaks off at a body, or an event of a stream, that is too large. */
function boundedFetch(dispatcher: Dispatcher, onTooLarge: OnTooLarge): FetchLike {
  return async (url, init) => {
    const sent = typeof init?.body === 'string' ? { ...init, body: unmarkIntegers(init.body) } : init;
    const sentHeaders = new Headers(init?.headers);
    const tag = sentHeaders.get(CALL_TAG) ?? undefined;
    sentHeaders.delete(CALL_TAG);
    const { body, status, statusText, headers } = await fetch(url, {
      ...(sent as UndiciInit),
      headers: [...sentHeaders],
      dispatcher,
    });
    // The SDK reads an error's body whole, whatever its type.
    const inEvents = status === 200 && /^text\/event-stream\s*(;|$)/i.test(headers.get('content-type') ?? '');
    let size = 0;
    let tail = '';
    const bound = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, stream) {
        size += chunk.byteLength;
        if (size > MAX_MESSAGE_BYTES) {
          onTooLarge(init?.body);
          throw new Error(TOO_LARGE);
        }
        if (inEvents) {
          const text = tail + Buffer.from(chunk).toString('latin1');
          if (END_OF_EVENT.test(text)) size = 0;
          tail = text.slice(-2);
        }
        stream.enqueue(chunk);
      },
    });
    return new Response(body?.pipeThrough(bound).pipeThrough((inEvents ? annotatingEvents : annotatingMessage)(tag)), {
      status,
      statusText,
      headers: [...headers],
    });
  };
}
