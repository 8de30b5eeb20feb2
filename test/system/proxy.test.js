// A company's network: a real proxy with a password, and certificates of its own. Everything is on loopback.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { exportJWK, generateKeyPair } from 'jose';
import { expect, onTestFinished, test } from 'vitest';
import { bearing, JWT, sign } from '../helpers/credentials.js';
import { sessionServer } from '../helpers/mcp/http-server.js';
import { installation } from '../helpers/process.js';
import { resultsIn } from '../helpers/stream.js';
import { startTinyproxy } from '../helpers/tinyproxy.js';
import { call } from '../helpers/tools.js';
import { answer, json, redirect, site } from '../helpers/web-server.js';
import { folder, scriptedModel } from '../helpers/world.js';

/** A site with a certificate that it has signed itself, for a name or an address. */
async function secureSite(host, respond) {
  const cwd = folder();
  const command = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=${host}
    -addext subjectAltName=${host === 'localhost' ? 'DNS' : 'IP'}:${host} -keyout key.pem -out cert.pem`;
  execFileSync('openssl', command.split(/\s+/), { cwd, stdio: 'pipe' });
  const [key, cert] = ['key.pem', 'cert.pem'].map((name) => readFileSync(join(cwd, name)));
  const paths = [];
  const server = createServer({ key, cert }, (request, response) => {
    paths.push(request.url);
    request.resume().on('end', () => respond(response));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `https://${host}:${server.address().port}`, certificate: join(cwd, 'cert.pem'), paths };
}

const { publicKey, privateKey } = await generateKeyPair('ES256');
const keySet = json({ keys: [await exportJWK(publicKey)] });
const token = await sign({}, privateKey, 'ES256');
const withKeysAt = (JWT_JWKS_URL) => ({ ...JWT, JWT_SECRET: '', JWT_JWKS_URL });
const hello = answer('Hello', 'text/plain');

/** Has a server fetch something of every kind, each from a port of its own. Gives those, and the proxy's tunnels. */
async function fetchEverything(NO_PROXY) {
  const proxy = await startTinyproxy();
  const [keys, shop, api, own] = await Promise.all([keySet, hello, hello, hello].map((each) => site({ '/': each })));
  const spec = await site({ '/': json({ openapi: '3.1.0', paths: { '/': { get: { operationId: 'get' } } } }) });
  const search = await site({ '/search': json({ results: [{ url: 'Hello' }] }) });
  const list = await site({ '/v1/models': json({ data: [{ id: 'listed' }] }) });
  const mcp = await sessionServer({ greet: () => 'Hello' });
  const [page, collector] = [await secureSite('localhost', hello), await secureSite('127.0.0.1', json({}))];
  const calls = [
    ...['shop', 'api__get', 'mcp__greet', 'own'].map((name) => call(name)),
    call('web_search', { query: 'tea' }),
    call('web_fetch', { urls: [page.url] }),
  ];
  const model = await scriptedModel([{ calls }, { text: 'ok' }]);
  const server = await installation(model, {
    env: {
      ...withKeysAt(keys.url),
      HTTP_PROXY: proxy.url,
      NO_PROXY,
      NODE_EXTRA_CA_CERTS: page.certificate,
      BUILTIN_TOOLS: 'web_fetch,web_search',
      WEB_FETCH_ALLOW: '127.0.0.1',
      SEARXNG_URL: search.url,
      VLLM_BASE_URL: `${list.url}/v1`,
      OTEL_EXPORTER_OTLP_ENDPOINT: collector.url,
      OTEL_EXPORTER_OTLP_CERTIFICATE: collector.certificate,
    },
    config: `
      tools: [{ name: 'own', execute: async () => (await fetch('${own.url}')).text() }],
      httpTools: [{ name: 'shop', url: '${shop.url}' }],
      openapi: { api: { spec: '${spec.url}', baseUrl: '${api.url}' } },
      mcpServers: { mcp: { url: '${mcp.url}' } }`,
  }).start();
  const user = bearing(server, token);
  await expect.poll(async () => JSON.stringify(await user.get('/models'))).toContain('vllm/listed');
  await expect.poll(async () => JSON.stringify(await user.get('/tools'))).toMatch(/api\.get.*mcp\.greet/);
  const results = resultsIn((await user.chat()).steps);
  expect(results.map(({ content }) => content.split('\n').at(-1))).toEqual(calls.map(() => 'Hello'));
  expect(await server.process.kill('SIGTERM')).toBe(0);
  expect(collector.paths).toContain('/v1/traces');

  const all = [keys, shop, api, own, spec, search, list, mcp, page, collector, model];
  return { places: all.map(({ url }) => `127.0.0.1:${new URL(url).port}`).sort(), tunnels: proxy.tunnels() };
}

test('all that the server fetches goes through the proxy', async () => {
  const { places, tunnels } = await fetchEverything('10.0.0.0/8');
  expect(tunnels).toEqual(places);
});

test('and none of it does, where NO_PROXY has its range or its name', async () => {
  expect((await fetchEverything('127.0.0.0/8,localhost')).tunnels).toEqual([]);
});

test('a missing password for the proxy is named as the cause', async () => {
  const { url } = await startTinyproxy();
  const env = { HTTP_PROXY: url.replace('ann:sesame@', ''), PROVIDER_RETRIES: '0' };
  const api = await installation(await scriptedModel(), { env }).start();
  expect((await api.chat({}, 'error')).content).toContain('the proxy answered 407');
});

test("web_fetch checks the certificate against the page's host, whatever address the proxy was given", async () => {
  const page = await secureSite('127.0.0.1', hello);
  const urls = [page.url.replace('127.0.0.1', 'localhost'), page.url];
  const model = await scriptedModel([{ calls: [call('web_fetch', { urls })] }, { text: 'ok' }]);
  const env = { BUILTIN_TOOLS: 'web_fetch', WEB_FETCH_ALLOW: '127.0.0.1', NODE_EXTRA_CA_CERTS: page.certificate };
  const api = await installation(model, { env: { ...env, HTTPS_PROXY: (await startTinyproxy()).url } }).start();
  expect(resultsIn((await api.chat()).steps)[0].content).toMatch(/Failed: .*does not match certificate.*Hello$/s);
});

test('a certificate that is not trusted says what to set', async () => {
  const env = { VLLM_BASE_URL: (await secureSite('localhost', hello)).url, PROVIDER_RETRIES: '0' };
  const api = await installation(await scriptedModel(), { env }).start();
  expect((await api.chat({ model: 'vllm/m' }, 'error')).content).toMatch(/SELF_SIGNED.*NODE_EXTRA_CA_CERTS/);
});

test('a key set is not followed from https to http', async () => {
  const plain = await site({ '/': keySet });
  const { url, certificate } = await secureSite('localhost', redirect(plain.url));
  const env = { ...withKeysAt(url), NODE_EXTRA_CA_CERTS: certificate };
  const api = await installation(await scriptedModel(), { env }).start();
  expect([(await bearing(api, token).request('GET', '/runs')).status, plain.connections]).toEqual([503, 0]);
  await expect.poll(() => api.process.output).toContain('redirects to an address without https');
});
