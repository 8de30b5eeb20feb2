import { type Dispatcher, request } from 'undici';
import { ACCEPTED_ENCODINGS, discard } from '../../http/read-body.ts';

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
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
  let url = webUrl(address);
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await request(url, { dispatcher, signal, headers: HEADERS });
    const { statusCode, headers, body } = response;
    if (statusCode < 300) return { url: url.href, response };
    discard(body);
    const [location] = [headers.location].flat();
    if (!location || !REDIRECTS.includes(statusCode)) throw new Error(`The server answered ${statusCode}.`);
    // Headers are read as Latin-1, but servers write addresses in UTF-8.
    url = webUrl(Buffer.from(location, 'latin1').toString(), url);
  }
  throw new Error(`There were more than ${MAX_REDIRECTS} redirects.`);
}

function webUrl(address: string, base?: URL): URL {
  const url = URL.parse(address, base?.href);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('Only http:// and https:// addresses can be fetched.');
  if (url.username || url.password) throw new Error('An address with a user name or password cannot be fetched.');
  return url;
}
