import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { world } from '../helpers/world.js';

test.each([
  ['/', 'assets/page'],
  ['/console', 'assets/bundle/console'],
])('%s and all that it names are served without a key, under a strict policy', async (page, bundle) => {
  const { api } = await world([], { env: { API_KEYS: 'ann:key-0123456789abcdef' } });
  const { status, headers, body } = await api.request('GET', page);
  expect([status, headers.get('content-type')]).toEqual([200, 'text/html; charset=utf-8']);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|http/);

  const named = [...body.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => path);
  expect(named).toEqual(['assets/icon.svg', `${bundle}.css`, `${bundle}.js`]);
  for (const path of named) expect((await api.request('GET', `/${path}`)).status).toBe(200);
  expect(await api.get('/assets/licenses.txt')).toContain('# preact');
});

test('an asset is compressed for those who ask, and not sent twice', async () => {
  const { api } = await world([]);
  const get = (headers) => api.with(headers).request('GET', '/assets/page.js');
  const [zipped, plain] = [await get({ 'accept-encoding': 'gzip' }), await get({ 'accept-encoding': 'gzip;q=0' })];
  expect([zipped, plain].map(({ headers }) => headers.get('content-encoding'))).toEqual(['gzip', null]);
  expect(zipped.body).toBe(plain.body);
  expect((await get({ 'if-none-match': plain.headers.get('etag') })).status).toBe(304);
});

test('no other file is served', async () => {
  const { api } = await world([]);
  for (const path of ['..%2Fapp%2Fcli.js', 'bundle/..%2Findex.html', 'bundle/missing.js'])
    expect((await api.request('GET', `/assets/${path}`)).status, path).toBe(404);
});

test("the chat page's first load is at most half as large again as in 0.1.0", async () => {
  const RELEASED = { plain: 316_794, zipped: 102_431 };
  const { api } = await world([]);
  const paths = new Set(['/']);
  const size = { plain: 0, zipped: 0 };
  for (const path of paths) {
    const response = await fetch(api.url + path);
    expect(response.status, path).toBe(200);
    const text = await response.text();
    size.plain += Buffer.byteLength(text);
    size.zipped += gzipSync(text).length;
    // An `import()` has a bracket before its name, and is not followed.
    const named = path === '/' ? /(?:src|href)="([^"]+)"/g : /(?:from|import)"(\.[^"]+\.js)"/g;
    for (const [, next] of text.matchAll(named)) paths.add(new URL(next, response.url).pathname);
  }
  expect(size.plain).toBeLessThanOrEqual(RELEASED.plain * 1.5);
  expect(size.zipped).toBeLessThanOrEqual(RELEASED.zipped * 1.5);
});

test('CHAT_PAGE=false turns both pages off', async () => {
  const { api } = await world([], { env: { CHAT_PAGE: 'false' } });
  for (const path of ['/', '/assets/page.js', '/console', '/assets/bundle/console.js'])
    expect((await api.request('GET', path)).status).toBe(404);
});
