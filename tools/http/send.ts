import { unescape as percentDecoded } from 'node:querystring';
import { type Dispatcher, type FormData, request } from 'undici';
import { messageOf } from '../../src/support/errors.ts';
import { OutcomeUnknown } from '../../src/tools/tool.ts';
import { ACCEPTED_ENCODINGS, type Body, discard, readBody } from './read-body.ts';

export interface HttpRequest {
  method: string;
  url: URL;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string | FormData;
}

export interface HttpResponse {
  /** After redirects. */
  url: URL;
  status: number;
  headers: Dispatcher.ResponseData['headers'];
  body: Body;
}

export interface SendOptions {
  dispatcher: Dispatcher;
  signal: AbortSignal;
  maxBytes: number;
  /** Follow a redirect to another origin, without the request's headers. Otherwise that redirect is the response. */
  mayLeaveOrigin?: boolean;
}

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const DEFAULT_HEADERS = { 'user-agent': 'stepstream', 'accept-encoding': ACCEPTED_ENCODINGS };

export const isWebUrl = (url: URL) => url.protocol === 'http:' || url.protocol === 'https:';

export async function send(first: HttpRequest, options: SendOptions): Promise<HttpResponse> {
  const { signal, maxBytes, mayLeaveOrigin } = options;
  let wentOut = false;
  const dispatcher = watched(options.dispatcher, () => {
    wentOut = true;
  });
  try {
    let current = { ...first, headers: { ...basicAuth(first.url), ...first.headers } };
    for (let redirects = 0; ; redirects++) {
      const { method, url, body } = current;
      const headers = { ...DEFAULT_HEADERS, ...current.headers };
      const response = await request(url, { method, headers, body, dispatcher, signal });
      const next = redirects < MAX_REDIRECTS ? redirected(current, response) : undefined;
      const staysHome = next?.url.origin === url.origin;
      if (!next || !(staysHome || mayLeaveOrigin))
        return {
          url,
          status: response.statusCode,
          headers: response.headers,
          body: await readBody(response, maxBytes),
        };
      discard(response.body);
      current = staysHome ? next : { ...next, headers: {} };
    }
  } catch (error) {
    // With several addresses to try, Node gathers the failures in an error that has no message.
    const cause = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    if (wentOut) throw new OutcomeUnknown(`No complete answer came from ${first.url.host}: ${cause}.`);
    throw new Error(`The request could not be sent to ${first.url.host}: ${cause}.`);
  }
}

/** Reports the moment a request is given a connected socket. Until then it cannot have had an effect. */
function watched(dispatcher: Dispatcher, onStart: () => void): Dispatcher {
  return dispatcher.compose((dispatch) => (options, handler) => {
    const start = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (controller, context) => {
      onStart();
      start?.(controller, context);
    };
    return dispatch(options, handler);
  });
}

export function basicAuth({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64')}` };
}

function redirected(from: HttpRequest, { statusCode, headers }: Dispatcher.ResponseData): HttpRequest | undefined {
  const { location } = headers;
  if (!REDIRECTS.includes(statusCode) || typeof location !== 'string' || !URL.canParse(location, from.url.href))
    return undefined;
  const url = new URL(location, from.url);
  if (!isWebUrl(url)) return undefined;
  if (statusCode >= 307 || from.method === 'GET' || from.method === 'HEAD') return { ...from, url };
  // After a 301 or 302 a browser would turn the write into a GET, and its success would hide that nothing was written.
  if (statusCode !== 303) return undefined;
  const { 'content-type': _, ...others } = from.headers;
  return { method: 'GET', url, headers: others };
}
