import { once } from 'node:events';
import { get } from 'node:http';
import { exportJWK, generateKeyPair, UnsecuredJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { as, bearing, JWT, KEYS, sign } from '../helpers/credentials.js';
import { resultsIn } from '../helpers/stream.js';
import { call, spyTool } from '../helpers/tools.js';
import { listen } from '../helpers/web-server.js';
import { world } from '../helpers/world.js';

const statusOf = async (api, path = '/runs') => (await api.request('GET', path)).status;

test('runs, conversations, idempotency keys and event ids belong to their owner', async () => {
  const { api, model } = await world([{ text: 'ok' }], { env: KEYS });
  const [ann, bob] = ['ann', 'bob'].map((owner) => as(api, owner).with({ 'idempotency-key': 'k' }));
  const hers = await ann.chat({ conversation_id: 'c', message: 'Hers' });
  const his = await bob.chat({ conversation_id: 'c', message: 'His' });
  expect([his.run_id === hers.run_id, model.sent(1).includes('Hers')]).toEqual([false, false]);
  expect((await bob.with({ 'last-event-id': hers.events[0].id }).post('/chat', { message: 'Hi' })).status).toBe(404);
  expect(
    (await as(api, 'bob').post('/chat', { conversation_id: 'c', parent_message_id: hers.message_id })).status,
  ).toBe(400);
  expect([await statusOf(api), await statusOf(bearing(api, 'wrong')), await statusOf(api, '/health')]).toEqual([
    401, 401, 200,
  ]);
});

test("one call deletes all that an owner has, and nobody else's", async () => {
  const { api } = await world([{ text: 'ok' }, { text: 'ok' }, { text: 'ok' }, { text: 'a', end: 'hang' }], {
    env: KEYS,
  });
  const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
  for (const [who, request] of [
    [ann, {}],
    [ann, { conversation_id: 'c' }],
    [bob, { conversation_id: 'c' }],
  ])
    await who.chat(request);
  const running = await ann.open();
  expect((await ann.request('DELETE', '/owner')).status).toBe(204);
  expect((await running.end()).stop_reason).toBe('cancelled');
  const counts = (who) =>
    Promise.all(['/runs', '/conversations'].map(async (path) => (await who.get(path)).data.length));
  expect([await counts(ann), await counts(bob)]).toEqual([
    [0, 0],
    [1, 1],
  ]);
  expect((await ann.get('/usage')).tokens_used).toBeGreaterThanOrEqual(30);
});

test("a backend's key acts for its own users, and for nobody else's", async () => {
  const { api } = await world([{ text: 'ok' }], { env: { ...KEYS, ...JWT } });
  const forUser = (who, user) => who.with({ 'x-on-behalf-of': user });
  const { run_id } = await forUser(as(api, 'ann'), 'bob').chat();
  const path = `/runs/${run_id}`;
  expect((await forUser(as(api, 'ann'), 'bob').get(path)).owner).toBe('ann/bob');
  const others = [
    as(api, 'ann'),
    as(api, 'bob'),
    forUser(as(api, 'sue'), 'bob'),
    forUser(as(api, 'ann'), ''),
    forUser(bearing(api, await sign({ sub: 'ann' })), 'bob'),
  ];
  expect(await Promise.all(others.map((who) => statusOf(who, path)))).toEqual([404, 404, 404, 400, 403]);
});

describe('a JWT', () => {
  test('gives its claims to prompts, bindings, tools and headers, and context cannot forge them', async () => {
    const seen = [];
    const shop = await listen((request, response) => response.end(String(seen.push(request.headers['x-user']))));
    const find = spyTool('find', { bind: { tenant: 'claims.org.id' } });
    const { api, model } = await world([{ calls: [call('find'), call('shop')] }, { text: 'ok' }], {
      env: JWT,
      tools: [find.tool],
      httpTools: [
        {
          name: 'shop',
          method: 'GET',
          url: `${shop.url}/`,
          headers: ({ owner }) => ({ 'x-user': owner }),
        },
      ],
      agents: { a: { system: '{{owner}} of {{claims.org.id}}' } },
    });
    await bearing(api, await sign({ org: { id: 'acme' } })).chat({
      agent: 'a',
      context: { claims: { org: { id: 'forged' } } },
    });
    expect([model.sent(0).includes('jo of acme'), seen]).toEqual([true, ['jo']]);
    expect(find.calls).toMatchObject([{ args: { tenant: 'acme' }, context: { owner: 'jo', claims: { sub: 'jo' } } }]);
  });

  test('is refused unless its signature, issuer, audience, expiry and subject are right', async () => {
    const { api } = await world([], { env: JWT });
    const faults = [
      { iss: 'other' },
      { aud: 'other' },
      { exp: 1 },
      { exp: undefined },
      { sub: undefined },
      { sub: '' },
      { nbf: 4e9 },
    ];
    const tokens = [
      ...faults.map((claims) => sign(claims)),
      sign({}, Buffer.alloc(32)),
      new UnsecuredJWT({ sub: 'jo' }).encode(),
      'a.b.c',
    ];
    for (const token of tokens) expect(await statusOf(bearing(api, await token))).toBe(401);
  });

  test("is checked against the provider's keys, whose absence is not the caller's fault", async () => {
    const { publicKey, privateKey } = await generateKeyPair('ES256');
    const keys = JSON.stringify({ keys: [await exportJWK(publicKey)] });
    let status = 500;
    const provider = await listen((_, response) => response.writeHead(status).end(keys));
    const { api } = await world([], {
      env: { ...JWT, JWT_SECRET: '', JWT_JWKS_URL: `${provider.url}/keys` },
    });
    const good = bearing(api, await sign({}, privateKey, 'ES256'));
    expect(await statusOf(good)).toBe(503);
    status = 200;
    expect([await statusOf(good), await statusOf(bearing(api, await sign({}, Buffer.from(keys))))]).toEqual([200, 401]);
  });
});

test('roles limit tools, models and agents', async () => {
  const { api, model } = await world([{ calls: [call('current_time')] }, { text: 'ok' }], {
    env: { ...KEYS, ...JWT },
    agents: { open: { model: 'chat/big', tools: ['calculator', 'current_time'] }, inner: {} },
    roles: {
      default: { tools: ['calculator'], models: ['chat/m'], agents: ['open'] },
      staff: { owners: ['sue'], tools: ['*'], models: ['*'], agents: ['*'] },
    },
  });
  const ann = as(api, 'ann');
  expect(resultsIn((await ann.chat({ agent: 'open' })).steps)[0].code).toBe('unknown_tool');
  expect(model.requests[0].body).toMatchObject({ model: 'big', tools: [{ function: { name: 'calculator' } }] });
  const names = async (who, path) => (await who.get(path)).data.map(({ name, id }) => name ?? id);
  expect(await Promise.all(['/tools', '/models', '/agents'].map((path) => names(ann, path)))).toEqual([
    ['calculator'],
    ['chat/m'],
    ['open'],
  ]);

  const requests = [
    { tools: ['current_time'] },
    { model: 'chat/big' },
    { fallback_models: ['anthropic/m'] },
    { agent: 'inner' },
  ];
  const statuses = (who) =>
    Promise.all(requests.map(async (request) => (await who.post('/chat', { message: 'Hi', ...request })).status));
  expect(await statuses(ann)).toEqual([400, 403, 403, 400]);
  for (const staff of [as(api, 'sue'), bearing(api, await sign({ roles: ['staff'] }))])
    expect(await statuses(staff)).toEqual([200, 200, 200, 200]);
  expect(await statuses(as(api, 'sue').with({ 'x-on-behalf-of': 'guest' }))).toEqual([400, 403, 403, 400]);
});

test('staff, and not the customer, approve a refund', async () => {
  const refund = spyTool('refund', { approval: { role: 'staff' } });
  const { api } = await world([{ calls: [call('refund'), call('confirm')] }, { text: 'ok' }], {
    env: KEYS,
    tools: [refund.tool, spyTool('confirm', { approval: true }).tool],
    roles: { staff: { owners: ['sue'] } },
  });
  const [ann, bob, sue] = ['ann', 'bob', 'sue'].map((owner) => as(api, owner));
  const { run_id, pending } = await ann.chat();
  const path = `/runs/${run_id}`;
  const approving = (step_id) => ({ answers: [{ step_id, approve: true }] });
  const tries = [
    [ann, 'resume', approving('step-0')],
    [bob, 'resume', approving('step-0')],
    [sue, 'resume', approving('step-1')],
    [sue, 'resume', { ...approving('step-0'), message: 'Also' }],
    [sue, 'undo'],
    [sue, 'cancel'],
    [sue, 'token'],
  ];
  expect(
    await Promise.all(tries.map(async ([who, action, body]) => (await who.post(`${path}/${action}`, body)).status)),
  ).toEqual([403, 404, 403, 403, 404, 404, 404]);
  expect([pending[0].role, (await sue.get('/runs?status=paused')).data, await statusOf(sue, path)]).toMatchObject([
    'staff',
    [{ id: run_id, owner: 'ann' }],
    200,
  ]);

  await ann.resume(run_id, approving('step-1'));
  const waiting = await ann.follow(run_id, undefined, '?wait=true');
  for (const _ of ['once', 'again']) await sue.resume(run_id, approving('step-0'));
  expect((await waiting.end()).steps.slice(0, 2).map((step) => step.answered_by)).toEqual(['sue', 'ann']);
  expect([
    refund.calls.length,
    refund.calls[0].context.owner,
    (await sue.get('/runs')).data,
    await statusOf(sue, path),
  ]).toEqual([1, 'ann', [], 404]);
});

test('a read token reads the events of one run, and nothing else', async () => {
  const { api } = await world([{ text: 'ok' }], { env: { ...KEYS, CORS_ORIGINS: 'https://app.example' } });
  const ann = as(api, 'ann');
  const [run, other] = [await ann.chat(), await ann.chat()];
  const { token } = (await ann.post(`/runs/${run.run_id}/token`)).body;
  expect((await (await api.follow(run.run_id, undefined, `?token=${token}`)).end()).content).toBe('ok');
  for (const path of [`/runs/${other.run_id}/events`, `/runs/${run.run_id}`, '/runs'])
    expect(await statusOf(api, `${path}?token=${token}`)).toBe(401);
  expect(await statusOf(bearing(api, token), `/runs/${run.run_id}/events`)).toBe(401);

  const browser = api.with({ origin: 'https://app.example', 'access-control-request-method': 'POST' });
  expect((await browser.request('OPTIONS', '/chat')).status).toBe(204);
  expect((await browser.post('/chat', {})).headers.get('access-control-allow-origin')).toBe('https://app.example');
});

test('with no auth, the server answers only to local names', async () => {
  const statusFor = async ({ url }, host) =>
    (await once(get(`${url}/runs`, { headers: { host }, agent: false }), 'response'))[0].resume().statusCode;
  const { api } = await world([]);
  const hosts = ['localhost:1', '[::1]:1', 'app.localhost', 'rebound.example', '127.0.0.1.rebound.example'];
  expect(await Promise.all(hosts.map((host) => statusFor(api, host)))).toEqual([200, 200, 200, 403, 403]);
  expect(await statusFor((await world([], { env: { ALLOW_UNAUTHENTICATED: 'true' } })).api, 'chat.example')).toBe(200);
});

test('an approver sees nothing of what follows the next ending', async () => {
  const tools = [spyTool('refund', { approval: { role: 'staff' } }).tool];
  const { api } = await world([{ calls: [call('refund')] }, { text: 'ok' }], {
    env: KEYS,
    tools,
    roles: { staff: { owners: ['sue'] } },
  });
  const { run_id } = await as(api, 'ann').chat({ step_mode: true });
  const approve = () =>
    as(api, 'sue')
      .with({ 'idempotency-key': 'k' })
      .post(`/runs/${run_id}/resume`, { answers: [{ step_id: 'step-0', approve: true }] });
  expect((await approve()).status).toBe(200);
  await as(api, 'ann').resume(run_id, { message: 'Private' });
  expect((await approve()).status).toBe(404);
});
