import { connect } from 'node:net';
import { pipeline } from 'node:stream';
import { brotliCompressSync, gzipSync } from 'node:zlib';
import { describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { MINUTE, testClock } from '../helpers/clock.js';
import { until } from '../helpers/stream.js';
import { runCalls } from '../helpers/tool-calls.js';
import { call } from '../helpers/tools.js';
import { upstream } from '../helpers/web-server.js';
import { world } from '../helpers/world.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const ANY_ARGUMENTS = { type: 'object' };

/** One call of a tool whose API answers like this. */
async function callOnce(answer, { path = '/', ...fields } = {}, args = {}) {
  const shop = await upstream(answer);
  const outcome = await runCalls({ httpTools: [{ name: 't', url: shop.url + path, ...fields }] }, [call('t', args)]);
  return { ...outcome, result: outcome.results[0], requests: shop.requests };
}

const reply = (status, headers, body) => (_, response) => response.writeHead(status, headers).end(body);

describe('requests', () => {
  test('arguments fill the path and the query, as data', async () => {
    const { requests, result } = await callOnce(
      undefined,
      { path: '/orders/{id}?v=2&q=is:{state}&page={page}', parameters: ANY_ARGUMENTS },
      { id: 'a/b?c#é', state: 'open&v=3', tags: ['x', 'y z'], v: 9, q: 'other' },
    );
    expect(requests[0].url).toBe('/orders/a%2Fb%3Fc%23%C3%A9?v=2&q=is:open%26v%3D3&tags=x&tags=y%20z');
    expect(result).toMatchObject({ success: true, content: 'ok' });
  });

  test.each(['', '.', '..', '../admin', 'a\\..\\b', '..;x'])('the path argument %j is refused', async (id) => {
    const { requests, result } = await callOnce(undefined, { path: '/orders/{id}/items' }, { id });
    expect(result).toMatchObject({ code: 'invalid_arguments', content: expect.stringContaining('part of the path') });
    expect(requests).toEqual([]);
  });

  test.each([
    [undefined, 'application/json', '{"note":"a&b","user":"ann"}'],
    ['form', 'application/x-www-form-urlencoded', 'note=a%26b&user=ann'],
  ])('a body (%s) has the declared and the bound arguments, and no others', async (sendAs, type, body) => {
    const shop = await upstream();
    const parameters = { properties: { id: {}, note: {} } };
    const tool = { name: 't', method: 'POST', url: `${shop.url}/{id}`, parameters, sendAs };
    await runCalls(
      { httpTools: [{ ...tool, bind: { user: 'context.user' } }] },
      [call('t', { id: 7, note: 'a&b', admin: true, user: 'bob' })],
      { context: { user: 'ann' } },
    );
    expect(shop.requests).toMatchObject([{ method: 'POST', url: '/7', headers: { 'content-type': type }, body }]);
  });

  test("a zod schema's defaults are sent", async () => {
    const { requests } = await callOnce(undefined, { parameters: z.object({ limit: z.int().default(5) }) });
    expect(requests[0].url).toBe('/?limit=5');
  });

  test("each call has its own idempotency key, and its owner's headers", async () => {
    const shop = await upstream();
    const owners = [];
    const headers = async ({ owner }) => ({ Authorization: `Bearer token-${owners.push(owner)}` });
    await runCalls({ httpTools: [{ name: 't', url: shop.url, headers }] }, [call('t'), call('t')]);
    const sent = (name) => new Set(shop.requests.map((request) => request.headers[name]));
    expect(owners).toEqual([expect.any(String), owners[0]]);
    expect(sent('authorization')).toEqual(new Set(['Bearer token-1', 'Bearer token-2']));
    expect(sent('idempotency-key').size).toBe(2);
  });

  test('go through the proxy that the environment names', async () => {
    const [shop, proxy] = [await upstream(), await upstream()];
    const tunnels = [];
    proxy.server.on('connect', (request, socket) => {
      tunnels.push(request.url);
      const onward = connect(Number(request.url.split(':')[1]), '127.0.0.1');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, onward, socket, () => {});
      onTestFinished(() => socket.destroy());
    });
    const { results } = await runCalls({ env: { HTTP_PROXY: proxy.url }, httpTools: [{ name: 't', url: shop.url }] }, [
      call('t'),
    ]);
    expect(results[0].content).toBe('ok');
    expect(tunnels).toContain(new URL(shop.url).host);
  });
});

describe('credentials', () => {
  test('are hidden where the API quotes them', async () => {
    const echo = ({ url, headers }, response) =>
      response.writeHead(401).end(`${url} ${headers.authorization.slice(7)} ${headers['x-tenant']}`);
    const headers = { Authorization: 'Bearer sesame-123', 'X-Tenant': 'acme-corp' };
    const { result, api, run, model } = await callOnce(echo, { path: '/?api_key=sesame%2F456', headers });
    expect(result.content).toBe('HTTP 401 Unauthorized\n/?api_key=[hidden] [hidden] acme-corp');
    expect(JSON.stringify(await api.get(`/runs/${run.run_id}`)) + model.sent(1)).not.toContain('sesame');
  });

  test('in the address become Basic authentication', async () => {
    const shop = await upstream();
    await runCalls({ httpTools: [{ name: 't', url: shop.url.replace('//', '//ann:p%40ss@') }] }, [call('t')]);
    expect(shop.requests[0].headers.authorization).toBe(`Basic ${btoa('ann:p@ss')}`);
  });

  test('a failed look-up sends nothing, and quotes nothing', async () => {
    const { result, requests } = await callOnce(undefined, {
      headers: () => Promise.reject(new Error('vault:sesame')),
    });
    expect(result).toMatchObject({ code: 'failed', content: expect.stringContaining('could not be looked up') });
    expect(result.content).not.toContain('sesame');
    expect(requests).toEqual([]);
  });
});

describe('redirects', () => {
  test('to another origin are not followed', async () => {
    const other = await upstream();
    const { result } = await callOnce(reply(307, { location: other.url }), { headers: { 'x-api-key': 'sesame' } });
    expect(result).toMatchObject({ code: 'failed', content: expect.stringContaining(`${other.url} (not followed)`) });
    expect(other.requests).toEqual([]);
  });

  test.each([
    [307, ['POST /', 'POST /new'], true],
    [303, ['POST /', 'GET /new'], true],
    [302, ['POST /'], false],
  ])('a write that gets %i', async (status, expected, success) => {
    const answer = ({ url }, response) => response.writeHead(url === '/' ? status : 200, { location: '/new' }).end('x');
    const { requests, result } = await callOnce(answer, { method: 'POST' });
    expect(requests.map(({ method, url }) => `${method} ${url}`)).toEqual(expected);
    expect(result.success).toBe(success);
  });

  test('a circle ends', async () => {
    const { requests, result } = await callOnce(reply(302, { location: '/' }));
    expect([requests.length, result.code]).toEqual([6, 'failed']);
  });
});

describe('responses', () => {
  const typed = (type) => ({ 'content-type': type });
  test.each([
    ['no body', 204, { 'content-encoding': 'gzip' }, undefined, 'HTTP 204 No Content'],
    ['an error', 429, { 'retry-after': '3' }, 'Slow', 'HTTP 429 Too Many Requests\nRetry-After: 3\nSlow'],
    ['gzip', 200, { 'content-encoding': 'gzip' }, gzipSync('né'), 'né'],
    ['brotli', 200, { 'content-encoding': 'br' }, brotliCompressSync('né'), 'né'],
    ['Windows-1252', 200, typed('text/plain; charset="windows-1252"'), Buffer.from([0x80, 0xe9]), '€é'],
    ['Shift JIS', 200, typed('text/csv;charset=Shift_JIS'), Buffer.from([0x93, 0xfa]), '日'],
    ['UTF-16', 200, typed('application/json'), Buffer.from('\ufeff{}', 'utf16le'), '{}'],
    ['a charset that cannot be decoded', 200, typed('text/plain; charset=iso-2022-kr'), 'hello', 'hello'],
    [
      'undeclared Windows-1252 with control codes',
      200,
      typed('text/plain'),
      Buffer.from('\x1b[1mcaf\xe9\x1b[0m\x07', 'latin1'),
      '\x1b[1mcafé\x1b[0m\x07',
    ],
    [
      'UTF-8 that is not labelled as text',
      200,
      typed('application/octet-stream; charset=latin1'),
      'né \ufffd.',
      'né \ufffd.',
    ],
    ['an unknown charset', 200, typed('text/plain; charset=nope'), 'né', 'né'],
    ['binary', 200, typed('application/zip'), Buffer.alloc(9), '[Binary data, not shown: application/zip, 9 bytes]'],
  ])('%s', async (_, status, headers, body, content) => {
    const { result } = await callOnce(reply(status, headers, body));
    expect(result).toMatchObject({ content, success: status < 300 });
  });

  test('an image reaches the model', async () => {
    const { model } = await callOnce(reply(200, typed('image/png'), Buffer.from(PNG, 'base64')));
    expect(model.sent(1)).toContain(PNG);
  });

  test('the limit counts decompressed bytes', async () => {
    const { result } = await callOnce(reply(200, { 'content-encoding': 'gzip' }, gzipSync(Buffer.alloc(50e6, 'a'))));
    expect(result.content.slice(0, 70)).toMatch(/^\[The response has more than 4000000 bytes.*\naaa/);
  });

  test('an endless body is hung up on', async () => {
    let closed = false;
    const { result } = await callOnce((_, response) => {
      const more = () => response.write('a'.repeat(100_000));
      response.on('drain', more).on('close', () => {
        closed = true;
      });
      more();
    });
    expect(result.success).toBe(true);
    await until(() => closed);
  });

  test('a timeout closes the connection', async () => {
    const clock = testClock();
    const shop = await upstream(() => clock.advance(MINUTE));
    const { results } = await runCalls({ httpTools: [{ name: 't', url: shop.url, timeoutMs: MINUTE }] }, [call('t')]);
    expect(results[0].code).toBe('timeout');
    await until(() => new Promise((resolve) => shop.server.getConnections((_, count) => resolve(count === 0))));
  });

  test.each([
    ['POST', 'outcome_unknown'],
    ['GET', 'failed'],
  ])('a %s that gets no answer is %s', async (method, code) => {
    const { result, requests } = await callOnce((request) => request.socket.destroy(), { method });
    expect([result.code, requests.length]).toEqual([code, 1]);
  });

  test('a write that found no server has not run', async () => {
    const shop = await upstream();
    const httpTools = [{ name: 't', method: 'POST', url: shop.url }];
    const { api } = await world([{ calls: [call('t')] }, { text: 'Done.' }], { httpTools });
    await shop.close();
    const { steps } = await api.chat();
    expect(steps[1]).toMatchObject({ code: 'failed', content: expect.stringContaining('could not be sent') });
  });
});

test.each([
  [{ url: 'https://{host}/orders' }, /url: must be an http or https address/],
  [{ url: 'https://shop.example{path}' }, /url: must be/],
  [{ url: 'file:///orders' }, /url: must be/],
  [{ url: 'https://shop.example/{ident}', parameters: { properties: { id: {} } } }, /\{ident\}.*nearest is "id"/],
  [{ url: 'https://shop.example', header: {} }, /Unknown field "header"/],
])('the definition %j is refused', async (fields, message) => {
  await expect(world([], { httpTools: [{ name: 't', ...fields }] })).rejects.toThrow(message);
});
