// The proxy here leads every tunnel to loopback, and no name is asked of a DNS server.
import { expect, test } from 'vitest';
import { startProxy } from '../../helpers/proxy.js';
import { runCalls } from '../../helpers/tool-calls.js';
import { call } from '../../helpers/tools.js';
import { answer, redirect, site } from '../../helpers/web-server.js';

/** Its first label is too long for DNS, so looking it up fails on this machine. */
const UNKNOWN = `${'a'.repeat(64)}.test`;

async function fetchAt(host, env, path = '/') {
  const proxy = await startProxy();
  const web = await site({
    '/': answer('The page', 'text/plain'),
    '/inward': (response) => redirect(web.url)(response),
  });
  const { results } = await runCalls({ env: { BUILTIN_TOOLS: 'web_fetch', HTTP_PROXY: proxy.url, ...env } }, [
    call('web_fetch', { urls: [`http://${host}:${web.port}${path}`] }),
  ]);
  const hostsIn = (places) => places.flatMap((place) => place.split(`:${web.port}`).slice(0, -1));
  return {
    content: results[0].content,
    tunnels: hostsIn(proxy.targets),
    asked: hostsIn(web.requests.map(({ headers }) => headers.host)),
  };
}

test.each([
  ['the address that was judged', 'localhost', { WEB_FETCH_ALLOW: '127.0.0.1' }, ['127.0.0.1']],
  ['a name that is allowed', 'wiki.test', { WEB_FETCH_ALLOW: 'wiki.test' }, ['wiki.test']],
  ['any name, if it is trusted', UNKNOWN, { WEB_FETCH_TRUST_PROXY: 'true' }, [UNKNOWN]],
  ['nothing of what NO_PROXY lists', 'localhost', { WEB_FETCH_ALLOW: 'localhost', NO_PROXY: 'localhost' }, []],
])('the proxy is given %s', async (_, host, env, tunnels) => {
  expect(await fetchAt(host, env)).toEqual({ content: expect.stringMatching(/The page$/), tunnels, asked: [host] });
});

test.each([
  ['127.0.0.1', {}, 'not a public address'],
  ['localhost', {}, 'not a public address'],
  ['[::ffff:127.0.0.1]', { WEB_FETCH_TRUST_PROXY: 'true' }, 'not a public address'],
  ['localhost', { WEB_FETCH_TRUST_PROXY: 'true' }, 'not a public address'],
  [UNKNOWN, {}, 'WEB_FETCH_TRUST_PROXY'],
])('%s with %j is refused before the proxy hears of it', async (host, env, cause) => {
  expect(await fetchAt(host, env)).toEqual({ content: expect.stringContaining(cause), tunnels: [], asked: [] });
});

test('a redirect is judged behind a proxy too', async () => {
  expect(await fetchAt('wiki.test', { WEB_FETCH_ALLOW: 'wiki.test' }, '/inward')).toMatchObject({
    content: expect.stringContaining('127.0.0.1 is not a public address'),
    tunnels: ['wiki.test'],
  });
});
