// Every address here is that of a server which the test has started on loopback, or is never fetched.
import { generateKeyPairSync } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { jwtVerify } from 'jose';
import { describe, expect, test } from 'vitest';
import { createEngine } from '../../../app/index.ts';
import { readOAuth } from '../../../tools/mcp/oauth/config.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { listing, reply, text } from '../../helpers/mcp/handler.js';
import {
  answering,
  authServer,
  browse,
  finish,
  METADATA,
  PUBLIC_URL,
  protectedServer,
  SIGN_IN_ENV,
} from '../../helpers/mcp/oauth.js';
import { calling, endOf, outcomesOf, signIn, signInWorld, use } from '../../helpers/mcp/sign-in-world.js';
import { startProxy } from '../../helpers/proxy.js';
import { until } from '../../helpers/stream.js';
import { listen, upstream } from '../../helpers/web-server.js';

const CLIENT = { grant: 'client_credentials', clientId: 'stepstream', clientSecret: 'the-client-secret' };

describe("the server's own token", () => {
  test('needs no settings, serves all owners, and is replaced once when it is refused or old', async () => {
    const clock = testClock();
    const { ann, bob, auth } = await signInWorld({ oauth: CLIENT, env: { PUBLIC_URL: '', ENCRYPTION_KEY: '' } });
    const useAll = async () => (await Promise.all([ann, bob, ann].map((api) => use(api, 'crm__whoami')))).flat();
    const spoilers = [() => {}, () => auth.accessTokens.clear(), () => clock.set(61 * MINUTE)];
    for (const [count, spoil] of spoilers.entries()) {
      spoil();
      expect([await useAll(), auth.sent('/token').length]).toEqual([Array(3).fill('whoami as the server'), count + 1]);
    }
    expect(auth.sent('/token')[0].headers.authorization).toBe(`Basic ${btoa('stepstream:the-client-secret')}`);
    expect((await ann.get('/connections')).data).toEqual([]);
  });

  test('gets a wider scope when a tool needs it', async () => {
    const { ann, auth } = await signInWorld({ oauth: CLIENT });
    expect(await use(ann, 'crm__write')).toEqual(['write as the server']);
    expect(auth.sent('/token').map(({ params }) => params.scope)).toEqual(['read', 'read write']);
  });

  test.each([
    ['rsa', { modulusLength: 2048 }, 'pkcs1'],
    ['ec', { namedCurve: 'P-384' }, 'sec1'],
  ])('can be had with an %s key, as a variable holds it', async (kind, options, type) => {
    const { privateKey, publicKey } = generateKeyPairSync(kind, options);
    const { auth } = await signInWorld({
      // biome-ignore lint/suspicious/noTemplateCurlyInString: the config fills it in
      oauth: { ...CLIENT, clientSecret: undefined, privateKey: '${CRM_PEM}' },
      env: { CRM_PEM: privateKey.export({ type, format: 'pem' }).replaceAll('\n', '\\n') },
    });
    const { payload } = await jwtVerify(auth.sent('/token')[0].params.client_assertion, publicKey);
    expect(payload).toMatchObject({ sub: 'stepstream', aud: auth.url });
  });

  test('that is refused fails the call with the reason, less the secret', async () => {
    const { ann, auth } = await signInWorld({ oauth: { ...CLIENT, clientSecret: 'shortish' } });
    auth.accessTokens.clear();
    auth.routes['/token'] = answering(401, '{"error":"invalid_client","error_description":"shortish is wrong"}');
    expect(await use(ann, 'crm__whoami')).toEqual([
      'The authorisation server of "crm" failed: it refused with invalid_client ([redacted] is wrong).',
    ]);
  });
});

test("an exchanged token is each owner's own, and is had without a pause", async () => {
  const provider = await upstream((_, response) => {
    const idToken = new URLSearchParams(provider.requests.at(-1).body).get('subject_token');
    const issued_token_type = 'urn:ietf:params:oauth:token-type:id-jag';
    response.end(JSON.stringify({ access_token: idToken, issued_token_type, token_type: 'N_A' }));
  });
  const identityProvider = { tokenUrl: provider.url, clientId: 'at-work', idToken: ({ owner }) => owner };
  const { ann, bob, auth, offered } = await signInWorld({
    oauth: { ...CLIENT, grant: 'token_exchange', identityProvider },
  });
  expect([await use(ann, 'crm__of_ann'), await use(bob, 'crm__whoami')]).toEqual([
    ['of_ann as ann'],
    ['whoami as bob'],
  ]);
  expect([offered().includes('crm__of_ann'), provider.requests.length]).toEqual([false, 2]);
  auth.accessTokens.clear();
  expect(await use(ann, 'crm__write')).toEqual(['write as ann']);
});

test('a server with the legacy SSE transport is signed in to as well', async () => {
  const auth = await authServer();
  let stream;
  const legacy = await listen(async (request, response) => {
    if (request.url.includes('.well-known'))
      return response.end(JSON.stringify({ resource: legacy.url, authorization_servers: [auth.url] }));
    if (request.method === 'POST' && request.url === '/sse') return response.writeHead(405).end();
    const grant = auth.accessTokens.get(request.headers.authorization?.slice('Bearer '.length));
    if (!grant) return response.writeHead(401).end();
    if (request.method === 'GET') {
      stream = response.writeHead(200, { 'content-type': 'text/event-stream' });
      return stream.write('event: endpoint\ndata: /messages\n\n');
    }
    const answer = await reply(await json(request), [listing('whoami')], () => text(grant.user));
    if (answer) stream.write(`data: ${JSON.stringify(answer)}\n\n`);
    return response.writeHead(202).end();
  });
  const { ann } = await signInWorld({ mcpServers: { crm: { url: `${legacy.url}/sse`, oauth: {} } } });
  const paused = await ann.chat(calling('crm__whoami'));
  await finish(ann, await browse(ann, paused.pending[0].url));
  expect(outcomesOf(await endOf(ann, paused))).toEqual(['ann']);
  auth.accessTokens.clear();
  expect(await use(ann, 'crm__whoami')).toEqual(['ann']);
});

describe('an authorisation server', () => {
  test.each([
    ['is down', ({ auth }) => auth.close(), /cannot be used: .*ECONNREFUSED/],
    ['fails', ({ auth }) => (auth.routes[METADATA] = answering(500)), /answered HTTP 500/],
    ['has no metadata', ({ auth }) => delete auth.routes[METADATA], /publishes no OAuth metadata/],
    ['answers with a page', ({ auth }) => (auth.routes[METADATA] = answering(200, '<html>')), /is not JSON/],
    [
      'answers without end',
      ({ auth }) => (auth.routes[METADATA] = answering(200, 'x'.repeat(2 ** 21))),
      /larger than 1 MB/,
    ],
    ['leaves out a field', ({ auth }) => (auth.metadata = { token_endpoint: undefined }), /malformed \(token_endpoint/],
    ['refuses to register', ({ auth }) => (auth.routes['/register'] = answering(403, 'Not you')), /403.*Not you/],
    [
      'registers nobody',
      ({ auth }) => (auth.metadata = { registration_endpoint: undefined }),
      /oauth\/callback, and set oauth.clientId/,
    ],
    [
      'has a script as its page',
      ({ auth }) => (auth.metadata = { authorization_endpoint: 'javascript:0' }),
      /authorization_endpoint/,
    ],
    [
      'has a page without TLS',
      ({ auth }) => (auth.metadata = { authorization_endpoint: 'http://a.test/' }),
      /https address/,
    ],
    ['takes codes without TLS', ({ auth }) => (auth.metadata = { token_endpoint: 'http://a.test/' }), /https/i],
    ['is no web address', ({ mcp }) => (mcp.issuer = 'ftp://a.test'), /not a plain http\(s\) one/],
  ])('that %s fails the call and the request with the cause', async (_, spoil, cause) => {
    const world = await signInWorld();
    await spoil(world);
    expect(await use(world.ann, 'crm__whoami')).toEqual([expect.stringMatching(cause)]);
    const { status, body } = await world.ann.post('/connections/crm');
    expect([status, body.error.code, body.error.message]).toEqual([
      502,
      'sign_in_failed',
      expect.stringMatching(cause),
    ]);
  });

  test('that hangs fails its call after 10 s, and holds up no other', async () => {
    const clock = testClock();
    const { ann, bob, auth } = await signInWorld();
    await signIn(bob, 'bob');
    auth.routes[METADATA] = () => {};
    const hanging = use(ann, 'crm__whoami');
    await until(() => auth.sent(METADATA).length === 2);
    expect(await use(bob, 'crm__whoami')).toEqual(['whoami as bob']);
    clock.advance(10_000);
    expect(await hanging).toEqual([expect.stringContaining('it took over 10000 ms')]);
  });

  test.each([
    ['a refusal', answering(400, '{"error":"invalid_grant"}'), /refused with invalid_grant/],
    [
      'a token with a line break',
      answering(200, '{"access_token":"top\\nsecret","token_type":"bearer"}'),
      /HTTP cannot carry\.$/,
    ],
    ['a form', answering(200, 'access_token=topsecret'), /is not JSON\.$/],
  ])('that answers a code with %s signs nobody in', async (_, route, cause) => {
    const { ann, auth } = await signInWorld();
    auth.routes['/token'] = route;
    expect((await signIn(ann)).body.error).toMatchObject({
      code: 'sign_in_failed',
      message: expect.stringMatching(cause),
    });
    expect((await ann.get('/connections')).data[0].connected).toBe(false);
  });

  test('that is not public is not contacted', async () => {
    const { ann, auth } = await signInWorld({ env: { WEB_FETCH_ALLOW: '' } });
    expect(await use(ann, 'crm__whoami')).toEqual([expect.stringMatching(/not a public address.*oauth\.allow/)]);
    expect(auth.connections).toBe(0);
  });

  test.each([
    ['allow', () => ({ allow: ['127.0.0.0/8'] })],
    ['issuer', (auth) => ({ issuer: auth.url })],
  ])('that is not public can be named in %s', async (_, oauth) => {
    const { ann } = await signInWorld({ oauth, env: { WEB_FETCH_ALLOW: '' } });
    expect((await signIn(ann)).body.connected).toBe(true);
  });

  test.each([
    ['names', (auth, url) => (auth.metadata = { token_endpoint: url })],
    ['redirects to', (auth, location) => (auth.routes['/token'] = answering(307, '', { location }))],
  ])('cannot have a code sent to a private address that it %s', async (_, lead) => {
    const { ann, auth } = await signInWorld({ oauth: ({ url }) => ({ issuer: url }), env: { WEB_FETCH_ALLOW: '' } });
    const inside = await upstream();
    lead(auth, inside.url);
    expect([(await signIn(ann)).status, inside.connections]).toEqual([502, 0]);
  });

  test('other than the issuer in the config is not given the secret', async () => {
    const { ann, auth, mcp } = await signInWorld({ oauth: ({ url }) => ({ ...CLIENT, issuer: url }) });
    const other = await authServer();
    mcp.issuer = other.url;
    auth.accessTokens.clear();
    expect(await use(ann, 'crm__whoami')).toEqual([expect.stringContaining('not the issuer in the config')]);
    expect(other.sent('/token')).toEqual([]);
  });

  test('is reached through the proxy', async () => {
    const proxy = await startProxy();
    const { ann, auth } = await signInWorld({ env: { HTTP_PROXY: proxy.url } });
    const { url } = (await ann.post('/connections/crm')).body;
    expect(proxy.targets.filter((target) => target.endsWith(`:${auth.port}`))).toHaveLength(auth.connections);
    expect((await finish(ann, await browse(ann, url))).status).toBe(200);
  });

  test('registers one client for all owners, and another once it has forgotten that', async () => {
    const { ann, bob, auth } = await signInWorld();
    await Promise.all([signIn(ann), signIn(bob, 'bob')]);
    expect(auth.sent('/register').map(({ body }) => JSON.parse(body).redirect_uris)).toEqual([
      [`${PUBLIC_URL}/oauth/callback`],
    ]);
    const working = auth.routes['/token'];
    auth.routes['/token'] = answering(401, '{"error":"invalid_client"}');
    auth.accessTokens.clear();
    await ann.chat(calling('crm__whoami'));
    auth.routes['/token'] = working;
    expect([auth.sent('/register').length, (await signIn(ann)).status]).toEqual([2, 200]);
  });

  test('that reads metadata documents is given the address of ours', async () => {
    const { api, ann, auth } = await signInWorld();
    auth.metadata = { client_id_metadata_document_supported: true };
    const { searchParams } = new URL((await ann.post('/connections/crm')).body.url);
    expect(await api.get(searchParams.get('client_id').replace(PUBLIC_URL, ''))).toMatchObject({
      client_id: searchParams.get('client_id'),
      redirect_uris: [searchParams.get('redirect_uri')],
    });
    expect(auth.sent('/register')).toEqual([]);
  });
});

describe('the config', () => {
  const read = (block, env, warn = () => {}) => readOAuth(block, { ...SIGN_IN_ENV, ...env }, (text) => text, warn);

  test.each([
    [{ grant: 'password' }, {}, /^grant: /],
    [{ grant: 'client_credentials', clientId: 'a' }, {}, /needs a clientSecret or a privateKey/],
    [{ clientSecret: 'a' }, {}, /needs a clientId/],
    [{ ...CLIENT, clientSecret: undefined, privateKey: 'key.pem' }, {}, /private key in PEM/],
    [{ allow: ['http://a'] }, {}, /^allow: /],
    [{}, { PUBLIC_URL: '' }, /needs PUBLIC_URL/],
    [{}, { PUBLIC_URL: 'chat.example' }, /PUBLIC_URL must be an address/],
    [{}, { ENCRYPTION_KEY: 'short' }, /ENCRYPTION_KEY of 32 or more/],
  ])('%j with %j says what is wrong', (block, env, problem) => {
    expect(() => read(block, env)).toThrow(problem);
  });

  test("takes another host's block, and names what it ignores", () => {
    const warnings = [];
    const block = { enabled: true, clientId: 'a', scopes: ['read', 'write'], callbackPort: 8080 };
    const { scope, site } = read(block, { PUBLIC_URL: '"https://Chat.example/ai//"' }, (text) => warnings.push(text));
    expect([scope, site.redirectUrl]).toEqual(['read write', 'https://chat.example/ai/oauth/callback']);
    expect(warnings).toEqual(['these keys are ignored: callbackPort']);
    expect([read(false), read({ enabled: false })]).toEqual([undefined, undefined]);
  });

  test.each([
    ['no oauth', null, {}, /HTTP 401.*"oauth": \{\}/],
    [
      'an oauth that lacks a setting',
      {},
      { ENCRYPTION_KEY: '' },
      /HTTP 401.*oauth is not used: it needs an ENCRYPTION_KEY/,
    ],
    // biome-ignore lint/suspicious/noTemplateCurlyInString: the config fills it in
    ['an oauth with an unset variable', { clientId: '${UNSET}' }, {}, /oauth is not used: .*UNSET is not set/],
    ['an oauth of another shape', 'auto', { PUBLIC_URL: '/' }, /oauth is not used: expected object/],
  ])('with %s starts, and a 401 says what to add', async (_, oauth, env, advice) => {
    const { ann } = await signInWorld({ oauth, env, server: { listsToAll: true } });
    expect(await use(ann, 'crm__whoami')).toEqual([expect.stringMatching(advice)]);
  });
});

test('the engine signs an owner in, with no server of its own', async () => {
  const { model } = await signInWorld();
  const mcp = await protectedServer(await authServer());
  const engine = await createEngine({
    env: {
      ...SIGN_IN_ENV,
      PUBLIC_URL: '',
      SIGN_IN_REDIRECT_URL: 'https://app.example/back',
      DATABASE_URL: 'sqlite::memory:',
      LOG_LEVEL: 'silent',
    },
    providers: { chat: model.providers.chat },
    mcpServers: { crm: { url: mcp.url, oauth: {} } },
  });
  try {
    const ann = { owner: 'ann' };
    const { run_id } = await (await engine.chat(calling('crm__whoami'), ann)).result();
    const back = await browse({}, (await engine.connections.begin('crm', ann)).url);
    expect(await engine.connections.finish(back, ann)).toMatchObject({ connected: true });
    await (await engine.follow(run_id, ann)).result();
    expect(mcp.calls).toEqual([{ name: 'whoami', user: 'ann' }]);
    await engine.connections.delete('crm', ann);
    expect(await engine.connections.list(ann)).toEqual([{ name: 'crm', connected: false }]);
  } finally {
    await engine.close();
  }
});
