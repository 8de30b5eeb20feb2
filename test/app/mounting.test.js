import Fastify from 'fastify';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test } from 'vitest';
import stepstream from '../../app/fastify.ts';
import { createServer } from '../../app/index.ts';
import { createClient } from '../../client/index.ts';
import { Api } from '../helpers/api.js';
import { callBack, deferringTool } from '../helpers/callbacks.js';
import { emptyDatabase } from '../helpers/database.js';
import { HOSTS, optionsFor } from '../helpers/hosts.js';
import { authServer, browse, protectedServer, SIGN_IN_ENV } from '../helpers/mcp/oauth.js';
import { calling, obedientModel } from '../helpers/mcp/sign-in-world.js';
import { until } from '../helpers/stream.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

const ANN = { cookie: 'user=ann' };
const message = 'Hello';
const SHOP = 'https://shop.example';

async function mounted(host, script = () => ({ text: 'Hi' }), options = {}, cors = undefined) {
  const env = { DATABASE_URL: await emptyDatabase(), ...options.env };
  const running = await HOSTS[host](optionsFor(await scriptedModel(script), { ...options, env }), cors);
  const baseUrl = `${running.origin}/ai`;
  const api = new Api(baseUrl, { ...ANN, 'content-type': 'application/json' });
  return { ...running, baseUrl, api, client: createClient({ baseUrl, headers: ANN }) };
}

describe.each(Object.keys(HOSTS))('in %s', (host) => {
  test("text streams as it comes, to the host's user and nobody else", async () => {
    const { api, baseUrl } = await mounted(host, [{ text: 'Half', end: 'hang' }]);
    const stream = await api.open();
    await stream.untilText('Half');
    expect((await api.get('/usage')).owner).toBe('ann');
    expect((await api.with({ cookie: 'user=bob' }).cancel(stream.runId)).status).toBe(404);
    expect(await new Api(baseUrl).post('/chat', '')).toMatchObject({
      status: 401,
      body: { error: { code: 'unauthorized', details: { sign_in: true } } },
    });
    await api.cancel(stream.runId);
    expect((await stream.end()).stop_reason).toBe('cancelled');
  });

  test('a callback needs its token, and no sign-in', async () => {
    const { tool, tokens } = deferringTool();
    const { api, baseUrl } = await mounted(host, [{ calls: [call('render')] }, { text: 'Done' }], { tools: [tool] });
    const { run_id } = await api.chat();
    const stranger = new Api(baseUrl, { 'content-type': 'application/json' });
    expect((await callBack(stranger, 'wrong')).status).toBe(404);
    expect((await callBack(stranger, tokens[0])).status).toBe(200);
    expect((await (await api.follow(run_id)).end()).content).toBe('Done');
  });

  test('long ids, files, read tokens and other protocols work', async () => {
    const { client, baseUrl } = await mounted(host);
    const conversation_id = 'ü/'.repeat(100);
    const { run_id } = await client.chat({ message, conversation_id }).result();
    expect((await client.conversations.update(conversation_id, { title: 'Mine' })).title).toBe('Mine');

    const json = `{ "id": 12345678901234567890, "pad": "${'x'.repeat(500_000)}" }`;
    const { id } = await client.files.upload(new File([json], 'a.json', { type: 'application/json' }));
    expect(await (await client.files.content(id)).text()).toBe(json);
    const bytes = new Api(baseUrl, { ...ANN, 'content-type': 'application/octet-stream' });
    expect((await bytes.post('/files?name=a.txt', 'Notes')).body.size).toBe(5);

    const { token } = await client.runs.token(run_id);
    expect((await (await new Api(baseUrl).follow(run_id, undefined, `?token=${token}`)).end()).content).toBe('Hi');
    const openai = new OpenAI({ baseURL: `${baseUrl}/v1`, apiKey: 'none', defaultHeaders: ANN });
    expect((await openai.responses.stream({ model: 'chat/m', input: message }).finalResponse()).status).toBe(
      'completed',
    );
    expect((await openai.models.retrieve('chat/m')).id).toBe('chat/m');
  });

  test("the host's user signs in to an MCP server, and the waiting run goes on", async () => {
    const mcp = await protectedServer(await authServer());
    const PUBLIC_URL = `${SHOP}/ai`;
    const options = { env: { ...SIGN_IN_ENV, PUBLIC_URL }, mcpServers: { crm: { url: mcp.url, oauth: {} } } };
    const { api, origin } = await mounted(host, obedientModel, options);
    const { run_id, pending } = await api.chat(calling('crm__sign_in', 'crm__whoami'));
    const back = await browse(api, pending[0].url.replace(SHOP, origin));
    expect(await (await fetch(back.replace(SHOP, origin), { headers: ANN })).text()).toContain('You are signed in');
    await until(async () => (await api.get(`/runs/${run_id}`)).status === 'done');
    expect(mcp.calls).toEqual([{ name: 'whoami', user: 'ann' }]);
  });

  test("refusals are ours, and unknown routes the host's", async () => {
    const { api } = await mounted(host);
    expect((await api.post('/chat', { mesage: 'Hi' })).body.error.code).toBe('unknown_field');
    expect((await api.post('/chat', '')).body.error.code).toBe('invalid_request');
    expect((await api.with({ 'content-type': 'text/plain' }).chat()).content).toBe('Hi');
    expect(await api.get('/nothing')).toBe('Not in the host');
  });

  test('the page, the reference and the document lead to addresses under the prefix', async () => {
    const { baseUrl } = await mounted(host);
    const [page, docs] = [await fetch(`${baseUrl}?from=menu`), await fetch(`${baseUrl}/docs`)];
    expect([page.url, docs.status]).toEqual([`${baseUrl}/?from=menu`, 200]);
    expect(page.headers.get('content-security-policy')).toMatch(/^default-src 'none'/);
    expect(await (await fetch(`${baseUrl}/assets/page.js`)).text()).toContain('licenses.txt');
    const { servers, paths } = await (await fetch(`${baseUrl}/openapi.json`)).json();
    expect([new URL(servers[0].url, `${baseUrl}/openapi.json`).href, '/chat' in paths]).toEqual([`${baseUrl}/`, true]);
  });

  test('closing lets a run finish, and is held up by no stream', async () => {
    const { opened, open } = gate();
    const [slow, pay] = [spyTool('slow', { behave: () => opened }), spyTool('pay', { approval: true })];
    const { api, close } = await mounted(
      host,
      [{ calls: [call('pay')] }, { calls: [call('slow')] }, { text: 'Done' }],
      {
        tools: [slow.tool, pay.tool],
        env: { SHUTDOWN_GRACE_MS: '30000' },
      },
    );
    const waiting = await api.follow((await api.chat()).run_id, undefined, '?wait=true');
    const working = await api.open();
    await until(() => slow.calls.length);
    const closed = close();
    open('ok');
    await Promise.all([closed, waiting.closed]);
    expect((await working.end()).content).toBe('Done');
  });

  test('with no auth set up, only this machine is served', async () => {
    const { api } = await mounted(host, undefined, { authenticate: undefined });
    expect((await api.get('/usage')).owner).toBe('local');
    expect((await api.with({ 'x-forwarded-for': '192.0.2.1' }).get('/usage')).error.code).toBe('host_not_allowed');
  });
});

describe.each(['Fastify', 'Express 5'])("another site's request to %s", (host) => {
  const byToken = { authenticate: ({ user, headers }) => ({ owner: user ?? headers.authorization }) };
  test.each([
    ['by default', {}, undefined, [403, 403]],
    ['from CORS_ORIGINS', { env: { CORS_ORIGINS: SHOP } }, undefined, [200, 200]],
    ['where CORS_ORIGINS is *', { env: { CORS_ORIGINS: '*' } }, undefined, [403, 200]],
    ['where the host allows any', {}, { origin: '*' }, [403, 200]],
    ['that the host allows', {}, { origin: [SHOP] }, [403, 200]],
    ['that the host allows with credentials', {}, { origin: [SHOP], credentials: true }, [200, 200]],
    ['that the host does not allow', {}, { origin: ['https://other.example'], credentials: true }, [403, 403]],
    [
      'that the host allows, with no auth',
      { authenticate: undefined },
      { origin: true, credentials: true },
      [403, 403],
    ],
  ])('%s, with a cookie and with a token', async (_, options, cors, statuses) => {
    const { baseUrl } = await mounted(host, undefined, { ...byToken, ...options }, cors);
    const send = (headers) => new Api(baseUrl, { origin: SHOP, ...headers }).post('/chat', { message });
    const replies = [await send(ANN), await send({ authorization: 'Bearer ann' })];
    expect(replies.map(({ status }) => status)).toEqual(statuses);
    for (const { headers } of replies.filter(({ status }) => status === 200))
      expect(headers.get('access-control-expose-headers')).toContain('X-Run-Id');
  });
});

test.each(['Express 4', 'Express 5'])('what the parsers of %s have spoilt is refused, with the cause', async (host) => {
  const { api } = await mounted(host);
  const asForm = api.with({ 'content-type': 'application/x-www-form-urlencoded' });
  expect((await asForm.post('/chat', { message })).body.error.message).toContain('Content-Type: application/json');
  expect((await api.post('/files?name=a.json', '{ "a": 1.0 }')).body.error.message).toContain('multipart form');
});

describe('the Fastify plugin', () => {
  async function bare(options, serverOptions) {
    const app = Fastify(serverOptions);
    onTestFinished(() => app.close());
    return [app, optionsFor(await scriptedModel(() => ({ text: 'Hi' })), { authenticate: undefined, ...options })];
  }
  const chat = (app, url, more) => app.inject({ method: 'POST', url, body: { message }, ...more });

  test("leaves the host's parsers, error handler, decorators and document alone", async () => {
    const { app, origin, api } = await mounted('Fastify');
    const host = new Api(origin, api.headers);
    expect((await host.post('/echo', { a: 1 })).body).toEqual({ body: { a: 1 }, caller: 'of the host' });
    expect((await host.with({ 'content-type': 'text/csv' }).post('/echo', 'a')).body).toMatch(/^Host: Unsupported/);
    expect(Object.keys(app.swagger().paths)).toEqual(['/echo']);
    expect((await api.open()).headers.get('strict-transport-security')).toContain('max-age');
  });

  test.each([
    [undefined, ''],
    ['/v2/ai/', '/v2/ai'],
    ['/:tenant/ai', '/acme/ai'],
  ])("takes the prefix %s, and the host's hooks see each request", async (prefix, path) => {
    const [app, options] = await bare();
    const seen = [];
    app.addHook('onResponse', async ({ url }, { statusCode }) => void seen.push([url, statusCode]));
    app.register(stepstream, { prefix, ...options }).get('/mine', async () => 'Mine');
    expect((await chat(app, `${path}/chat`)).body).toContain('event: done');
    expect(seen).toEqual([[`${path}/chat`, 200]]);
    expect([(await app.inject('/mine')).body, (await app.inject('/other')).json().statusCode]).toEqual(['Mine', 404]);
  });

  test('with no auth set up, refuses another machine whatever Host it gives, unless that is allowed', async () => {
    for (const [allowed, status] of Object.entries({ false: 403, true: 200 })) {
      const [app, options] = await bare({ env: { ALLOW_UNAUTHENTICATED: allowed } });
      app.register(stepstream, options);
      expect((await chat(app, '/chat', { remoteAddress: '192.0.2.1' })).statusCode).toBe(status);
    }
  });

  test('takes a server, whose engine the host can use, and closes it', async () => {
    const [app, options] = await bare();
    const server = await createServer(options);
    await expect(Fastify().register(stepstream, { server, tools: [] }).ready()).rejects.toThrow('give tools to');
    const { headers } = await chat(app.register(stepstream, { server }), '/chat');
    expect((await server.engine.runs.get(headers['x-run-id'])).status).toBe('done');
    await app.close();
    await expect(server.engine.chat({ message })).rejects.toThrow();
  });

  test("takes none of the process's signals or errors", async () => {
    const listeners = () =>
      ['SIGINT', 'SIGTERM', 'uncaughtException', 'unhandledRejection'].map((name) => process.listeners(name));
    const before = listeners();
    await (await mounted('Fastify')).api.chat();
    expect(listeners()).toEqual(before);
  });
});
