import { expect, test } from 'vitest';
import { world } from '../helpers/world.js';

test('the page and all that it names are served without a key, under a strict policy', async () => {
  const { api } = await world([], { env: { API_KEYS: 'ann:key-0123456789abcdef' } });
  const { status, headers, body } = await api.request('GET', '/');
  expect([status, headers.get('content-type')]).toEqual([200, 'text/html; charset=utf-8']);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'.*frame-ancestors 'none'/);
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*|http/);

  const named = [...body.matchAll(/(?:src|href)="([^"]+)"/g)].map(([, path]) => path);
  expect(named).toEqual(['assets/icon.svg', 'assets/page.css', 'assets/page.js']);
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
  expect((await api.request('GET', '/assets/..%2Fapp%2Fcli.js')).status).toBe(404);
});

test('CHAT_PAGE=false turns the page off', async () => {
  const { api } = await world([], { env: { CHAT_PAGE: 'false' } });
  for (const path of ['/', '/assets/page.js']) expect((await api.request('GET', path)).status).toBe(404);
});
