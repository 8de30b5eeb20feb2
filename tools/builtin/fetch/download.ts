import type { Dispatcher } from 'undici';
import { isWebUrl } from '../../../src/support/urls.ts';
import { ACCEPTED_ENCODINGS, discard } from '../../http/read-body.ts';
import { followRedirects, type HttpRequest, MAX_REDIRECTS } from '../../http/redirects.ts';

const HEADERS = {
  'user-agent': 'Mozilla/5.0 (compatible; Stepstream)',
  accept: 'text/markdown, text/html;q=0.9, text/*;q=0.8, */*;q=0.5',
  'accept-encoding': ACCEPTED_ENCODINGS,
};

/** The successful response at the end of the redirects, its body unread. */
export async function openPage(
  address: string,
  dispatcher: Dispatcher,
  signal: AbortSignal,
): Promise<{ url: string; response: Dispatcher.ResponseData }> {
  const first = { method: 'GET', url: fetchable(URL.parse(address)), headers: HEADERS };
  const vet = (next: HttpRequest) => ({ ...next, url: fetchable(next.url) });
  const { url, response, isEndless } = await followRedirects(first, { dispatcher, signal }, vet);
  if (response.statusCode < 300) return { url: url.href, response };
  discard(response.body);
  if (isEndless) throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
  throw new Error(`The server answered ${response.statusCode}.`);
}

function fetchable(url: URL | null): URL {
  if (!url || !isWebUrl(url)) throw new Error('Only http:// and https:// addresses can be fetched.');
  if (url.username || url.password) throw new Error('An address with a user name or password cannot be fetched.');
  return url;
}
