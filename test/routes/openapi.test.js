import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { Validator } from '@seriousme/openapi-schema-validator';
import Ajv from 'ajv/dist/2020.js';
import addFormats from 'ajv-formats';
import { describe, expect, test } from 'vitest';
import { renderPage } from '../../routes/openapi/page.ts';
import { callBack, deferringTool } from '../helpers/callbacks.js';
import { call } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const KEYS = { ann: 'a'.repeat(32), bob: 'b'.repeat(32) };
const env = { API_KEYS: `ann:${KEYS.ann},bob:${KEYS.bob}` };
const withKey = (api, key) => api.with({ authorization: `Bearer ${key}` });

const operationsIn = ({ paths }) =>
  Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({
      ...operation,
      path,
      method: method.toUpperCase(),
      route: `${method.toUpperCase()} ${path}`,
      isPublic: operation.security?.length === 0,
    })),
  );

/** Ann has a finished run and a paused one, both in one conversation. She is the only admin. */
async function annsWorld() {
  const { api, model } = await world(
    [{ thinking: 'hm', text: 'Ann only' }, { calls: [call('current_time')] }, { text: 'ok' }],
    { env, agents: { helper: { system: 'Help.' } }, roles: { ops: { owners: ['ann'], admin: true } } },
  );
  const ann = withKey(api, KEYS.ann);
  const finished = await ann.chat({ message: 'Ann only', conversation_id: 'anns-chat' });
  const paused = await ann.chat({ message: 'Ann only', conversation_id: 'anns-chat', step_mode: true });
  const file = (await ann.post('/files?name=a.txt', 'Ann only')).body;
  const document = await api.get('/openapi.json');
  const pathTo = (path, runId = paused.run_id) =>
    path
      .replace('{path}', 'helper')
      .replace('{n}', '0')
      .replace('{owner}', 'ann')
      .replace(
        /\{(id|chat)\}/,
        { runs: runId, v1: runId, admin: runId, files: file.id }[path.split('/')[1]] ?? 'anns-chat',
      );
  return { api, model, ann, finished, paused, document, operations: operationsIn(document), pathTo };
}

describe('/openapi.json', () => {
  test('is valid OpenAPI 3.1, and its references resolve', async () => {
    const { api } = await world();
    const document = await api.get('/openapi.json');
    const ids = operationsIn(document).map(({ operationId }) => operationId);
    expect(ids).toEqual([...new Set(ids)]);
    const validator = new Validator();
    expect(await validator.validate(document)).toEqual({ valid: true });
    expect(validator.version).toBe('3.1');
    expect(validator.resolveRefs().components.schemas.Done.properties.usage).toHaveProperty('properties.total_tokens');
  });

  test('gives the read token as a parameter too, and requires no body or query', async () => {
    const { paths } = await (await world()).api.get('/openapi.json');
    const { parameters } = paths['/runs/{id}/events'].get;
    expect(parameters.filter((each) => each.in === 'query').map(({ name }) => name)).toEqual([
      'stream_mode',
      'wait',
      'files',
      'token',
    ]);
    expect(paths['/runs'].get.parameters.filter(({ required }) => required)).toEqual([]);
    expect(paths['/runs/{id}/resume'].post.requestBody.required).toBeUndefined();
  });

  test('allows null for the optional fields of a body, as the server does', async () => {
    const { api } = await world();
    const document = await api.get('/openapi.json');
    const ajv = addFormats(new Ajv({ strict: false })).addSchema(document, 'api');
    const fits = (name, value) => ajv.validate({ $ref: `api#/components/schemas/${name}` }, value);
    const fields = Object.keys(document.components.schemas.ChatRequest.properties);
    const body = { ...Object.fromEntries(fields.map((name) => [name, null])), message: 'Hi', stream: false };
    expect([fits('ChatRequest', body), (await api.post('/chat', body)).status]).toEqual([true, 200]);
    expect([fits('ChatRequest', { message: 1 }), fits('ChatCompletionRequest', { model: null })]).toEqual([
      false,
      false,
    ]);
  });

  test("fits what OpenAI's and AG-UI's routes answer", async () => {
    const { api } = await world([{ thinking: 'hm', text: 'One moment.', calls: [call('mine')] }]);
    const document = await api.get('/openapi.json');
    const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(document, 'api');
    const tools = [{ type: 'function', function: { name: 'mine' } }];
    const asked = { model: 'chat/m', messages: [{ role: 'user', content: 'Hi' }], tools };
    for (const [path, request, status] of [
      ['/v1/chat/completions', asked, 200],
      ['/v1/chat/completions', { ...asked, stream: true, stream_options: { include_usage: true } }, 200],
      ['/v1/chat/completions', {}, 400],
      ['/v1/responses', { model: 'chat/m', input: 'Hi', tools: [{ type: 'function', name: 'mine' }] }, 200],
      [
        '/v1/responses',
        { model: 'chat/m', input: 'Hi', tools: [{ type: 'function', name: 'mine' }], stream: true },
        200,
      ],
      ['/v1/responses', {}, 400],
      ['/ag-ui', {}, 400],
    ]) {
      const response = await fetch(api.url + path, { method: 'POST', body: JSON.stringify(request) });
      const { responses } = document.paths[path].post;
      const { $ref } = (responses[status] ?? responses.default).content[
        response.headers.get('content-type').split(';')[0]
      ].schema;
      const bodies = (await response.text()).match(/\{.*\}/g).map((text) => JSON.parse(text));
      expect([response.status, bodies.filter((body) => !ajv.validate({ $ref: `api${$ref}` }, body))]).toEqual([
        status,
        [],
      ]);
      expect(ajv.validate({ $ref: `api${$ref}` }, {})).toBe(false);
    }
  });

  test('lists exactly the routes that the server has', async () => {
    const routes = [];
    const watch = ({ fastify }) =>
      fastify.addHook('onRoute', ({ method, url }) => {
        const path = url.replace(/:(\w+)/g, '{$1}').replace('*', '{path}');
        for (const each of [method].flat()) if (each !== 'HEAD') routes.push(`${each} ${path}`);
      });
    subscribe('fastify.initialization', watch);
    const { api } = await world().finally(() => unsubscribe('fastify.initialization', watch));
    const described = operationsIn(await api.get('/openapi.json')).map(({ route }) => route);
    expect(described.sort()).toEqual(routes.sort());
  });

  test('fits real requests, responses and events, on every route that has a schema', async () => {
    const { ann, model, document, operations, pathTo, finished, paused } = await annsWorld();
    const ajv = addFormats(new Ajv({ strict: false })).addSchema(document, 'api');
    // The document leaves room for new fields, but today's must all be in it.
    const faults = ({ $ref }, value) =>
      ajv.validate({ $ref: `api${$ref}`, unevaluatedProperties: false }, value) ? [] : ajv.errors;
    const seen = new Set();
    async function check(route, { body, runId, status } = {}) {
      const { method, path, requestBody, responses } = operations.find((each) => each.route === route);
      if (body) expect(faults(requestBody.content['application/json'].schema, body), route).toEqual([]);
      const response = await ann.request(method, pathTo(path, runId), body);
      expect(response.status, route).toBe(status ?? (responses[200] ? 200 : 204));
      seen.add(route);
      if (response.status === 204) return;
      const { schema } = (responses[response.status] ?? responses.default).content['application/json'];
      expect(faults(schema, response.body), route).toEqual([]);
    }

    const givesJson = ({ responses }) => responses[200]?.content['application/json']?.schema.$ref;
    for (const { route, method } of operations.filter(givesJson))
      if (method === 'GET' && !route.includes('/v1/responses')) await check(route);
    const { id } = (await ann.post('/v1/responses', { model: 'helper', input: 'Hi' })).body;
    await check('GET /v1/responses/{id}', { runId: id });
    await check('POST /v1/responses/{id}/cancel', { runId: id });
    await check('POST /v1/responses/compact', { body: { model: 'helper', previous_response_id: id } });
    await check('DELETE /v1/responses/{id}', { runId: id });
    await check('GET /runs/{id}', { runId: finished.run_id });
    await check('GET /runs/{id}', { runId: 'missing', status: 404 });
    await check('PUT /runs/{id}/feedback', { body: { score: 1, comment: 'Good' } });
    await check('DELETE /runs/{id}/feedback');
    await check('POST /runs/{id}/token');
    await check('POST /runs/{id}/undo');
    await check('POST /runs/{id}/resume', { body: { stream: false } });
    await check('POST /runs/{id}/cancel');
    await check('POST /chat', {
      body: { messages: finished.messages.concat({ role: 'user', content: 'Hi' }), stream: false },
    });
    await check('PATCH /conversations/{id}', { body: { title: 'Mine' } });
    await check('POST /conversations/{id}/compact');
    await check('POST /conversations/{id}/cancel');
    await check('DELETE /runs/{id}');
    await check('DELETE /conversations/{id}');
    await check('DELETE /files/{id}');
    await check('DELETE /owner');
    const { tool, tokens } = deferringTool();
    const deferring = (await world([{ calls: [call('render')] }, { text: 'Done' }], { tools: [tool] })).api;
    await deferring.chat();
    const { responses } = document.paths['/callbacks'].post;
    expect(
      faults(responses[200].content['application/json'].schema, (await callBack(deferring, tokens[0])).body),
    ).toEqual([]);
    seen.add('POST /callbacks');
    // Other protocols are checked with their own clients.
    const own = operations.filter(({ tags }) => ['Runs', 'Conversations', 'Account'].includes(tags[0]));
    expect(own.filter(givesJson).filter(({ route }) => !seen.has(route))).toEqual([]);

    model.script = [{ status: 400 }];
    const failed = await ann.chat({}, 'error');
    const { schema } = document.paths['/chat'].post.responses[200].content['text/event-stream'];
    for (const { id, event, data } of [finished, paused, failed].flatMap(({ events }) => events))
      expect(faults(schema, { id, event, data }), event).toEqual([]);
    expect(faults(schema, { event: 'done', data: {} })).not.toEqual([]);
  });
});

describe('every route of the document', () => {
  const everythingOf = (ann, runs) =>
    Promise.all(
      ['/runs', '/files', '/usage', '/conversations', '/conversations/anns-chat/messages']
        .concat(runs.map(({ run_id }) => `/runs/${run_id}`))
        .map((path) => ann.get(path)),
    );

  test.each([
    ['nobody', {}],
    ['a wrong key', { authorization: `Bearer ${'c'.repeat(32)}` }],
    ['nobody who names an owner', { 'x-on-behalf-of': 'ann' }],
  ])('refuses %s, unless it is public', async (_, headers) => {
    const { api, ann, model, operations, pathTo, finished, paused } = await annsWorld();
    const before = await everythingOf(ann, [finished, paused]);
    for (const { method, path, route, isPublic, requestBody, tags } of operations) {
      const { status, body } = await api.with(headers).request(method, pathTo(path), requestBody && {});
      if (isPublic) expect(status, route).not.toBe(401);
      else if (tags[0] === 'Other protocols') expect(status, route).toBe(401);
      else expect([status, body.error?.code], route).toEqual([401, 'unauthorized']);
      expect(JSON.stringify(body), route).not.toMatch(/Ann only|anns-chat/);
    }
    expect(await everythingOf(ann, [finished, paused])).toEqual(before);
    expect(model.requests).toHaveLength(2);
  });

  test.each([
    ['another key', { authorization: `Bearer ${KEYS.bob}` }],
    ['another key that names the owner', { authorization: `Bearer ${KEYS.bob}`, 'x-on-behalf-of': 'ann' }],
    ["a user of the owner's key", { authorization: `Bearer ${KEYS.ann}`, 'x-on-behalf-of': 'cat' }],
  ])('shows nothing to %s, and changes nothing', async (_, headers) => {
    const { api, ann, model, operations, pathTo, finished, paused } = await annsWorld();
    const before = await everythingOf(ann, [finished, paused]);
    const other = api.with(headers);
    const annsThings = new RegExp(`Ann only|anns-chat|${finished.run_id}|${paused.run_id}`);
    for (const { method, path, route, requestBody } of operations) {
      for (const { run_id } of [finished, paused]) {
        const sent = path.endsWith('/feedback') ? { score: -1 } : {};
        const { status, body } = await other.request(method, pathTo(path, run_id), requestBody && sent);
        if (path.startsWith('/admin')) expect([status, body.error?.code], route).toEqual([403, 'forbidden']);
        else if (path.includes('{id}')) expect([status, body.error?.code], route).toEqual([404, 'not_found']);
        else expect(JSON.stringify(body), route).not.toMatch(annsThings);
        expect(status, route).not.toBe(401);
      }
    }
    expect((await other.get('/runs?conversation_id=anns-chat')).data).toEqual([]);
    expect((await other.with({ 'last-event-id': finished.events[0].id }).post('/chat', { message: 'Hi' })).status).toBe(
      404,
    );
    expect(await everythingOf(ann, [finished, paused])).toEqual(before);
    expect(before.at(-1).status).toBe('paused');
    expect(model.requests).toHaveLength(2);
  });

  test('refuses an unknown filter, under /admin', async () => {
    const { ann, operations, pathTo } = await annsWorld();
    for (const { method, path, route } of operations.filter(({ path }) => path.startsWith('/admin'))) {
      const { status, body } = await ann.request(method, `${pathTo(path)}?colour=red`);
      expect([status, body.error?.code], route).toEqual([400, 'unknown_field']);
    }
  });

  test("refuses a run's read token, but for that run's events", async () => {
    const { api, ann, operations, pathTo, finished, paused } = await annsWorld();
    const { token } = (await ann.post(`/runs/${finished.run_id}/token`)).body;
    for (const { method, path, route, security } of operations.filter(({ isPublic }) => !isPublic)) {
      const { status } = await api.request(method, `${pathTo(path, finished.run_id)}?token=${token}`);
      expect(status, route).toBe(security?.some((way) => way.readToken) ? 200 : 401);
    }
    expect((await api.request('GET', `/runs/${paused.run_id}/events?token=${token}`)).status).toBe(401);
  });
});

describe('/docs', () => {
  test('shows every operation and schema, loads nothing, and links only to what it has', async () => {
    const { api } = await world(undefined, { env });
    const document = await api.get('/openapi.json');
    const { headers, body } = await api.request('GET', '/docs');
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; style-src 'sha256-/);
    expect(body).not.toMatch(/<script|<link|src=|url\(|undefined/);
    const anchors = [...body.matchAll(/ id="(\w+)"/g)].map(([, id]) => id);
    const names = [
      ...operationsIn(document).map((each) => each.operationId),
      ...Object.keys(document.components.schemas),
    ];
    expect(anchors.toSorted()).toEqual(names.sort());
    const links = [...body.matchAll(/href="([^"]*)"/g)].map(([, href]) => href);
    expect(links.filter((href) => !anchors.includes(href.slice(1)))).toEqual(['openapi.json']);
  });

  test('sheds a trailing slash without leaving a path prefix', async () => {
    const { api } = await world();
    const { headers } = await fetch(`${api.url}/docs/`, { redirect: 'manual' });
    expect(new URL(headers.get('location'), 'https://app.example/ai/docs/').pathname).toBe('/ai/docs');
  });

  test('keeps text as text', async () => {
    const document = await (await world()).api.get('/openapi.json');
    document.paths['/chat'].post.summary = '<b title="x">';
    expect(renderPage(document)).toContain('&#60;b title=&#34;x&#34;&#62;');
  });
});
