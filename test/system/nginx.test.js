import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { MAX_BODY_BYTES } from '../../routes/body.ts';
import { Api } from '../helpers/api.js';
import { freePort } from '../helpers/free-port.js';
import { behindNginx, behindShippedNginx } from '../helpers/nginx.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { scriptedModel, serve, world } from '../helpers/world.js';

const WITH_KEY = { env: { API_KEYS: 'acme:key-0123456789abcdef' } };
const KEY = { authorization: 'Bearer key-0123456789abcdef' };

test.each([
  ['a stock proxy_pass', (api) => behindNginx(api, 'gzip on; gzip_proxied any;')],
  ['the shipped config', behindShippedNginx],
  [
    'a stock proxy_pass in front of the shipped config',
    async (api) => behindNginx({ url: `${(await behindShippedNginx(api)).url}/` }),
  ],
])('%s lets text through while the model is still writing', async (_, proxy) => {
  const mayEnd = gate();
  const { api } = await world([{ text: [...'abcde'], hold: mayEnd.opened }]);
  const stream = await (await proxy(api)).open();
  await stream.untilText('abcde');
  mayEnd.open();
  expect((await stream.end()).content).toBe('abcde');
});

test('a slow first token and a slow tool outlast proxy_read_timeout', async () => {
  const tools = [spyTool('slow', { behave: () => sleep(3000, 'slept') }).tool];
  const { api } = await world([{ delayMs: 3000, calls: [call('slow')] }, { text: 'ok' }], {
    tools,
    env: { HEARTBEAT_MS: '200' },
  });
  expect((await (await behindNginx(api, 'proxy_read_timeout 2s;')).chat()).content).toBe('ok');
});

describe('the shipped config', () => {
  test('serves under its prefix alone, and leaves the rest of an address as it was sent', async () => {
    const front = await behindShippedNginx((await world()).api);
    const id = 'a/b c?d%2F北';
    const { origin } = new URL(front.url);
    await front.with({ origin }).chat({ conversation_id: id });
    expect((await front.get(`/conversations/${encodeURIComponent(id)}`)).id).toBe(id);
    expect((await front.get('/runs?status=failed')).data).toEqual([]);
    expect((await front.nginx.fetch(`${origin}/health`)).status).toBe(404);
  });

  test('takes a body of 20 MB, and refuses a larger one as the server would', async () => {
    const front = await behindShippedNginx((await world()).api);
    const post = (bytes) => front.post('/chat', { surplus: 'x'.repeat(bytes) });
    expect((await post(MAX_BODY_BYTES - 100)).body.error.code).toBe('unknown_field');
    expect((await post(MAX_BODY_BYTES)).body.error.code).toBe('body_too_large');
  });

  test('takes an upload of 50 MB, and refuses a larger one as the server would', async () => {
    const front = await behindShippedNginx((await world()).api);
    const send = (body) => front.nginx.fetch(`${front.url}/files?name=a.txt`, { method: 'POST', body });
    const upload = async (bytes) => (await send(Buffer.alloc(bytes, 'x'))).json();
    expect((await upload(50 * 2 ** 20)).size).toBe(50 * 2 ** 20);
    expect((await upload(52 * 2 ** 20)).error).toMatchObject({
      code: 'body_too_large',
      message: expect.stringContaining('50 MB'),
    });
  });

  test('passes over a node that is down, and keeps read tokens out of its logs', async () => {
    const model = await scriptedModel();
    const [down, up] = [new Api(`http://127.0.0.1:${await freePort()}`), await serve(model, WITH_KEY)];
    const anonymous = await behindShippedNginx(down, up);
    const front = anonymous.with(KEY);
    const { run_id } = await front.chat();
    const { token } = (await front.post(`/runs/${run_id}/token`)).body;
    // Twice, so that one of them meets the node that is down.
    for (const _ of [1, 2])
      expect((await (await anonymous.follow(run_id, undefined, `?token=${token}`)).end()).content).toBe('ok');
    await expect.poll(() => front.nginx.read('access.log')).toMatch(/events HTTP\/2.0" 200 .*answers="502, 200"/);
    expect(front.nginx.read('access.log') + front.nginx.read('error.log')).not.toContain(token);
  });

  test('takes a new run from a node that is shutting down to another', async () => {
    const mayEnd = gate();
    const model = await scriptedModel([{ text: 'held', hold: mayEnd.opened }, { text: 'ok' }]);
    const [leaving, staying] = [await serve(model, { env: { SHUTDOWN_GRACE_MS: '20000' } }), await serve(model)];
    await (await leaving.open()).untilText('held');
    const closed = leaving.close();
    await expect.poll(async () => (await leaving.request('GET', '/ready')).status).toBe(503);
    const front = await behindShippedNginx(leaving, staying);
    expect((await front.chat()).content).toBe('ok');
    await expect.poll(() => front.nginx.read('access.log')).toContain('answers="503, 200"');
    mayEnd.open();
    await closed;
  });

  test('starts one run, when the first node takes the request and its answer is lost', async () => {
    const { model, api } = await world();
    const front = await behindShippedNginx(await losingAnswersOf(api), api);
    const { run_id } = await front.chat();
    await expect.poll(() => front.nginx.read('access.log')).toContain('answers="502, 200"');
    expect([(await api.get('/runs')).data.length, model.requests.length]).toEqual([1, 1]);
    expect((await front.chat()).run_id).not.toBe(run_id);
  });

  test('sends no other POST a second time', async () => {
    const { api } = await world();
    await api.chat({ conversation_id: 'c' });
    const front = await behindShippedNginx(await losingAnswersOf(api), api);
    expect((await front.post('/conversations/c/compact')).status).toBe(502);
  });

  test("lets an SDK's retry find the run of its first sending", async () => {
    const front = await behindShippedNginx((await world([{ text: 'Endless', end: 'hang' }])).api);
    const body = { model: 'chat/m', stream: true, messages: [{ role: 'user', content: 'Hello' }] };
    const send = (count) => front.with({ 'x-stainless-retry-count': count }).stream('/v1/chat/completions', body);
    expect((await send('0')).runId).toBe((await send('1')).runId);
  });

  test("keeps the caller's own Idempotency-Key", async () => {
    const front = (await behindShippedNginx((await world()).api)).with({ 'idempotency-key': 'mine' });
    expect((await front.chat()).run_id).toBe((await front.chat()).run_id);
  });
});

/** A way to a server that breaks just as the server answers. */
async function losingAnswersOf(api) {
  const link = createServer((incoming) => {
    const { url, method, headers, socket } = incoming;
    incoming.pipe(request(api.url + url, { method, headers }, (answer) => answer.destroy() && socket.destroy()));
  });
  await once(link.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void link.close());
  return new Api(`http://127.0.0.1:${link.address().port}`);
}
