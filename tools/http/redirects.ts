import { type Dispatcher, type FormData, request } from 'undici';
import { discard } from './read-body.ts';

export interface HttpRequest {
  method: string;
  url: URL;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string | FormData;
}

export interface LastResponse {
  url: URL;
  /** Its body is unread. */
  response: Dispatcher.ResponseData;
  /** It is one redirect too many. */
  isEndless: boolean;
}

export const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** Sends a request, and follows redirects. `vet` gives the request to make of each, or nothing to stop at it. */
export async function followRedirects(
  first: HttpRequest,
  options: { dispatcher: Dispatcher; signal: AbortSignal },
  vet: (next: HttpRequest, from: URL) => HttpRequest | undefined,
): Promise<LastResponse> {
  for (let current = first, redirects = 0; ; redirects++) {
    const { method, url, headers, body } = current;
    const response = await request(url, { method, headers, body, ...options });
    const asked = redirected(current, response);
    const isEndless = asked !== undefined && redirects === MAX_REDIRECTS;
    let next: HttpRequest | undefined;
    try {
      next = asked && !isEndless ? vet(asked, url) : undefined;
    } catch (error) {
      discard(response.body);
      throw error;
    }
    if (!next) return { url, response, isEndless };
    discard(response.body);
    current = next;
  }
}

function redirected(from: HttpRequest, { statusCode, headers }: Dispatcher.ResponseData): HttpRequest | undefined {
  const [location] = [headers.location].flat();
  if (!location || !REDIRECTS.includes(statusCode)) return undefined;
  // Headers are read as Latin-1, but servers write addresses in UTF-8.
  const url = URL.parse(Buffer.from(location, 'latin1').toString(), from.url.href);
  if (!url) return undefined;
  if (statusCode >= 307 || from.method === 'GET' || from.method === 'HEAD') return { ...from, url };
  // After a 301 or 302 a browser would turn the write into a GET, and its success would hide that nothing was written.
  if (statusCode !== 303) return undefined;
  const { 'content-type': _, ...others } = from.headers;
  return { method: 'GET', url, headers: others };
}
