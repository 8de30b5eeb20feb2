import type { Dispatcher } from 'undici';
import { requestFault } from '../../src/support/connection-faults.ts';
import { basicAuth, isWebUrl } from '../../src/support/urls.ts';
import { OutcomeUnknown } from '../../src/tools/tool.ts';
import { ACCEPTED_ENCODINGS, type Body, readBody } from './read-body.ts';
import { followRedirects, type HttpRequest } from './redirects.ts';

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

const DEFAULT_HEADERS = { 'user-agent': 'stepstream', 'accept-encoding': ACCEPTED_ENCODINGS };

export async function send(first: HttpRequest, options: SendOptions): Promise<HttpResponse> {
  const { signal, maxBytes, mayLeaveOrigin } = options;
  let wentOut = false;
  const dispatcher = watched(options.dispatcher, () => {
    wentOut = true;
  });
  try {
    const request = { ...first, headers: { ...DEFAULT_HEADERS, ...basicAuth(first.url), ...first.headers } };
    const { url, response } = await followRedirects(request, { dispatcher, signal }, (next, from) => {
      if (!isWebUrl(next.url)) return undefined;
      if (next.url.origin === from.origin) return next;
      return mayLeaveOrigin ? { ...next, headers: DEFAULT_HEADERS } : undefined;
    });
    return { url, status: response.statusCode, headers: response.headers, body: await readBody(response, maxBytes) };
  } catch (error) {
    const cause = requestFault(error);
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
