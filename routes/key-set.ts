import { createRemoteJWKSet, customFetch, type FetchImplementation } from 'jose';
import { type Dispatcher, interceptors, request } from 'undici';

const MAX_REDIRECTS = 3;

/** An identity provider's public keys, fetched when they are needed. jose's own `fetch` knows no proxy and no redirect. */
export function remoteKeySet(address: URL, shared: Dispatcher) {
  // Whoever could answer in plain HTTP could put in keys of their own.
  const staySecure: Dispatcher.DispatcherComposeInterceptor = (dispatch) => (options, handler) => {
    if (address.protocol === 'https:' && !String(options.origin).startsWith('https:'))
      throw new Error('it redirects to an address without https');
    return dispatch(options, handler);
  };
  const dispatcher = shared.compose(staySecure, interceptors.redirect({ maxRedirections: MAX_REDIRECTS }));

  const download: FetchImplementation = async (url, { headers, signal }) => {
    const { statusCode, body } = await request(url, { headers: Object.fromEntries(headers), signal, dispatcher });
    const text = await body.text();
    if (statusCode !== 200) throw new Error(`it answered ${statusCode}`);
    return new Response(text);
  };
  return createRemoteJWKSet(address, { [customFetch]: download });
}
