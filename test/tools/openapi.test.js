import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import pino from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ConfigError } from '../../src/support/errors.ts';
import { openApiSource } from '../../tools/openapi/index.ts';
import { networkFor } from '../helpers/network.js';
import { until } from '../helpers/stream.js';
import { runCalls } from '../helpers/tool-calls.js';
import { call } from '../helpers/tools.js';
import { upstream } from '../helpers/web-server.js';
import { folder, MODELS } from '../helpers/world.js';

const shipped = (name) => createRequire(import.meta.url).resolve(`@readme/oas-examples/${name}`);

const specOf = (paths, more) =>
  JSON.stringify({ openapi: '3.0.3', servers: [{ url: 'https://shop.example' }], paths, ...more });
const withBody = (schema, type = 'application/json', more = {}) => ({
  '/x': { post: { operationId: 'op', requestBody: { required: true, content: { [type]: { schema, ...more } } } } },
});
const ref = (name) => ({ $ref: `#/components/schemas/${name}` });

async function load(config, files = {}, onChange = () => {}) {
  const log = [];
  const source = openApiSource('s', config, {
    env: {},
    baseDir: folder(files),
    logger: pino({}, { write: (line) => log.push(JSON.parse(line)) }),
    network: networkFor(),
  });
  onTestFinished(() => source.close());
  await source.start(onChange);
  return Object.assign(source, { log });
}

const loadText = (text, config) => load({ spec: 'api.yaml', ...config }, { 'api.yaml': text });
const namesIn = (source) => source.tools.map(({ name }) => name);

/** Has the model call the operation `op`, once for each set of arguments. */
async function callOp(paths, argumentSets, config) {
  const shop = await upstream();
  const spec = join(folder({ 'api.json': specOf(paths) }), 'api.json');
  const calls = argumentSets.map((args) => call('s__op', args));
  const outcome = await runCalls({ openapi: { s: { spec, baseUrl: `${shop.url}/v1/`, ...config } } }, calls);
  return { ...outcome, requests: shop.requests };
}

describe('parameters', () => {
  const list = ['a,', 'b'];
  const object = { r: 1, g: 2 };
  test.each([
    ['path', undefined, undefined, list, '/a%2C,b'],
    ['path', 'simple', true, object, '/r=1,g=2'],
    ['path', 'label', true, list, '/.a%2C.b'],
    ['path', 'matrix', false, object, '/;p=r,1,g,2'],
    ['path', 'matrix', true, list, '/;p=a%2C;p=b'],
    ['query', undefined, undefined, list, '/x?p=a%2C&p=b'],
    ['query', undefined, undefined, object, '/x?r=1&g=2'],
    ['query', undefined, undefined, false, '/x?p=false'],
    ['query', 'form', false, list, '/x?p=a%2C,b'],
    ['query', 'spaceDelimited', undefined, list, '/x?p=a%2C%20b'],
    ['query', 'pipeDelimited', undefined, list, '/x?p=a%2C%7Cb'],
    ['query', 'deepObject', true, { r: { gt: 1 } }, '/x?p%5Br%5D%5Bgt%5D=1'],
  ])('in %s, style %s, explode %s: %j', async (place, style, explode, p, url) => {
    const get = { operationId: 'op', parameters: [{ name: 'p', in: place, style, explode }] };
    const { requests } = await callOp({ [place === 'path' ? '/{p}' : '/x']: { get } }, [{ p }]);
    expect(requests[0].url).toBe(`/v1${url}`);
  });

  test('names that clash get their place as a prefix', async () => {
    const { post } = withBody({ type: 'object' })['/x'];
    const parameters = [...['header', 'query'].map((at) => ({ name: 'id', in: at })), { name: 'body', in: 'query' }];
    const { requests } = await callOp(
      { '/x/{id}': { parameters: [{ name: 'id', in: 'path' }], post: { ...post, parameters } } },
      [{ id: 1, query_id: 2, header_id: [3, 4], query_body: 5, body: { id: 6 } }],
    );
    expect(requests).toMatchObject([{ url: '/v1/x/1?id=2&body=5', headers: { id: '3,4' }, body: '{"id":6}' }]);
  });

  test('arguments stay data', async () => {
    const parameters = [
      ...['X-Note', 'X-Tenant', 'Host', 'Authorization'].map((name) => ({ name, in: 'header' })),
      ...['filter', 'user'].map((name) => ({ name, in: 'query' })),
    ];
    const refused = [
      { id: '..' },
      { id: [] },
      { id: 1, 'X-Note': 'a\r\nX-Tenant: b' },
      { id: 1, Host: 'other' },
      { id: 1, Authorization: 'other' },
      { id: 1, filter: { user: 'bob' } },
    ];
    const { results, requests } = await callOp(
      { '/{id}': { get: { operationId: 'op', parameters } } },
      [...refused, { id: '//a', 'X-Tenant': 'other' }],
      { headers: () => ({ 'x-TENANT': 'ours' }) },
    );
    expect(results.map(({ code }) => code)).toEqual([...refused.map(() => 'invalid_arguments'), undefined]);
    expect(requests).toMatchObject([{ url: '/v1/%2F%2Fa', headers: { 'x-tenant': 'ours' } }]);
  });

  test('what the config sets is not asked of the model', async () => {
    const parameters = [
      { name: 'X-Tenant', in: 'header', required: true },
      { name: 'key', in: 'query', required: true },
    ];
    const config = { headers: { 'x-tenant': 'ours' }, baseUrl: 'https://shop.example/?key=k' };
    const { tools } = await loadText(specOf({ '/x': { get: { parameters } } }), config);
    expect(tools[0].parameters.properties).toEqual({});
  });
});

test.each([
  ['application/merge-patch+json', { a: null }, '{"a":null}'],
  ['application/x-www-form-urlencoded', { a: ['x y', 2], meta: { k: 1 } }, 'a=x%20y&a=2&meta%5Bk%5D=1'],
  ['multipart/form-data', { a: 'é' }, expect.stringContaining('name="a"\r\n\r\né\r\n')],
  ['application/xml', '<a/>', '<a/>'],
])('a body of %s', async (type, given, body) => {
  const paths = withBody({ type: 'object' }, type, { encoding: { meta: { style: 'deepObject' } } });
  const { requests } = await callOp(paths, [{ body: given }]);
  expect(requests).toMatchObject([{ headers: { 'content-type': expect.stringContaining(type) }, body }]);
});

describe('schemas', () => {
  const schemas = {
    Id: { type: 'string', readOnly: true },
    Base: { properties: { id: ref('Id'), name: { type: 'string' } } },
    Colour: { enum: ['red'] },
    Pet: { oneOf: [ref('Cat')], discriminator: { propertyName: 'kind' } },
    Cat: { allOf: [ref('Pet'), { properties: { lives: { type: 'integer' } } }] },
    Tree: { type: 'object', properties: { children: { type: 'array', items: ref('Tree') } } },
  };
  test.each([
    ['nullable', { type: 'string', enum: ['a'], nullable: true }, null, 'b'],
    ['a nullable reference', { allOf: [ref('Tree')], nullable: true }, null, 1],
    ['a boolean exclusiveMinimum', { type: 'number', minimum: 0, exclusiveMinimum: true }, 1, 0],
    ['a numeric exclusiveMinimum', { type: ['number', 'null'], exclusiveMinimum: 0 }, null, 0],
    ['readOnly', { allOf: [ref('Base'), { required: ['id', 'name'] }] }, { name: 'a' }, {}],
    ['recursion', ref('Tree'), { children: [{ children: [] }] }, { children: [{ children: [1] }] }],
    ['properties named like keywords', { properties: { nullable: { type: 'string' } } }, {}, { nullable: 1 }],
    ['a foreign pattern', { type: 'string', pattern: '(?i)^a++$' }, 'A', 1],
    ['objects that overlap', { oneOf: [ref('Tree'), ref('Base')] }, { name: 'a' }, { name: 1, children: 1 }],
    ['properties by reference', { properties: ref('Base/properties'), required: ['id'] }, { name: 'a' }, { name: 1 }],
    ['values by reference', { enum: ref('Colour/enum') }, 'red', 'blue'],
    ['a child that inherits from its union', ref('Pet'), { lives: 9 }, { lives: 'nine' }],
    ['a discriminator', { oneOf: [ref('Tree'), { type: 'object' }], discriminator: { propertyName: 'k' } }, {}, 1],
  ])('%s', async (_, schema, good, bad) => {
    const { tools } = await loadText(specOf(withBody(schema), { components: { schemas } }));
    expect(await tools[0].validate({ body: good })).toMatchObject({ valid: true });
    expect(await tools[0].validate({ body: bad })).toMatchObject({ valid: false });
  });

  test.each([
    [ref('Gone'), /api\.yaml: .*properties\.odd: the \$ref ".*Gone" points to nothing/],
    [{ $ref: 'gone.yaml' }, /gone\.yaml cannot be read/],
    [ref('Circle'), /circle/],
    [{ type: 'text' }, /op\/properties\/body\/properties\/odd: "text" is not a type/],
    [{ minLength: 'two' }, /minLength must be a count/],
  ])('%j is left to the API, and the rest is checked', async (odd, note) => {
    const paths = withBody({ properties: { odd, count: { type: 'integer' } } });
    const { tools, log } = await loadText(specOf(paths, { components: { schemas: { Circle: ref('Circle') } } }));
    expect(await tools[0].validate({ body: { odd: 'a' } })).toMatchObject({ valid: true });
    expect(await tools[0].validate({ body: { count: 'a' } })).toMatchObject({ valid: false });
    expect(log).toMatchObject([{ tool: 's', unchecked: expect.arrayContaining([expect.stringMatching(note)]) }]);
  });

  test('a schema that contains itself by a YAML alias is left to the API', async () => {
    const { tools, log } = await loadText(
      'openapi: 3.0\nservers: [url: "http://a"]\npaths: {/x: {get: {parameters: [{name: a, in: query, schema: &s {not: *s}}]}}}',
    );
    expect(tools[0].parameters.properties).toEqual({ a: {} });
    expect(log[0].unchecked[0]).toContain('too deeply');
  });

  test('a chain of references too long to compile leaves the tool usable', async () => {
    const chain = Array.from({ length: 2000 }, (_, at) => [at, { properties: { next: ref((at + 1) % 2000) } }]);
    const { tools } = await loadText(specOf(withBody(ref(0)), { components: { schemas: Object.fromEntries(chain) } }));
    expect(await tools[0].validate({ body: { next: {} } })).toMatchObject({ valid: true });
    expect(await tools[0].validate({})).toMatchObject({ valid: false });
  });

  test('references lead through other files, saved with a byte-order mark and CRLF', async () => {
    const { tools } = await load(
      { spec: 'api.json' },
      {
        'api.json': `\ufeff${specOf({ '/x': { $ref: 'my parts/paths.json#/~1x' } })}`,
        'my parts/paths.json': JSON.stringify(withBody({ $ref: 'node.yaml' })),
        'my parts/node.yaml': '\ufefftype: object\r\nproperties:\r\n  next:\r\n    $ref: ./node.yaml\r\n',
      },
    );
    expect(await tools[0].validate({ body: { next: { next: 1 } } })).toEqual({
      valid: false,
      problems: ['/body/next/next must be object'],
    });
  });
});

describe('operations', () => {
  const spec = specOf({
    '/orders/{id}': { get: {}, put: { operationId: 'save' }, patch: { operationId: 'save' } },
    '/other': { post: { operationId: 'save_2' } },
    ...withBody({}, 'application/octet-stream'),
  });

  test('each has a name of its own, and reads are repeatable', async () => {
    const source = await loadText(spec);
    expect(namesIn(source)).toEqual(['s.get_orders_id', 's.save', 's.save_3', 's.save_2']);
    expect(source.tools.map(({ policy }) => policy.repeatable)).toEqual([true, false, false, false]);
  });

  test('one that cannot be called is left out, and spoils no other', async () => {
    const source = await loadText(
      specOf({
        '/gone': { $ref: 'gone.yaml' },
        '/air': { get: { parameters: [{ name: 'a', in: 'air' }] } },
        ...withBody({ type: 'object', properties: { a: { not: {} } }, required: ['a'] }),
        good: { get: { parameters: [{ name: 'a', in: 'query', required: 'true', description: 7 }] } },
      }),
    );
    expect(source.tools).toMatchObject([{ name: 's.get_good', parameters: { required: ['a'] } }]);
    expect(source.log.map(({ msg }) => msg)).toEqual([
      expect.stringMatching(/left out: .*gone\.yaml cannot be read/),
      expect.stringMatching(/s\.get_air is left out: .*parameters\.0: in/),
      expect.stringMatching(/s\.op is left out: .*no value fits \/body\/a/),
    ]);
  });

  test('include picks by pattern, and refuses what it cannot give', async () => {
    expect(namesIn(await loadText(spec, { include: ['get*', 'save'] }))).toEqual(['s.get_orders_id', 's.save']);
    await expect(loadText(spec, { include: ['sav'] })).rejects.toThrow(/matches "sav".*nearest is "save"/);
    await expect(loadText(spec, { include: ['op'] })).rejects.toThrow(/application\/octet-stream/);
  });
});

test.each([
  ['openapi: 3.0.0\npaths:\n  a: 1\n  a: 2\n', /api\.yaml: .*unique at line 4/],
  ['{"openapi": "3.0.0",\n "paths": {]}', /api\.yaml: .*line 2/],
  ['', /not an OpenAPI document/],
  ['swagger: "1.2"', /version "1\.2"/],
  ['openapi: 4.0.0', /version "4\.0\.0"/],
  [specOf({ '/x': { get: {} } }, { servers: [] }), /servers: .*"baseUrl"/],
  [specOf({ '/x': { get: { parameters: [{ name: 'a', in: 'air' }] } } }), /paths\.\/x\.get\.parameters\.0: in: /],
])('a local spec with no usable operation stops the start (%#)', async (text, message) => {
  const error = await loadText(text).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(ConfigError);
  expect(error.message).toMatch(message);
});

describe('a spec at an address', () => {
  const paths = { '/x': { get: { operationId: 'op' } } };

  test('is tried until it loads', async () => {
    let up = false;
    let changed = false;
    const host = await upstream((_, response) => response.writeHead(up ? 200 : 503).end(specOf(paths)));
    const source = await load({ spec: `${host.url}/api.json?token=sesame` }, {}, () => {
      changed = true;
    });
    expect(source.problem).toBe(`${host.url}/api.json cannot be read: HTTP 503 Service Unavailable`);
    up = true;
    await until(() => changed);
    expect([source.problem, namesIn(source)]).toEqual([undefined, ['s.op']]);
  });

  test('may have a relative server with variables', async () => {
    const servers = [{ url: '/{version}', variables: { version: { default: 'v2' } } }];
    const host = await upstream((_, response) => response.end(specOf(paths, { servers })));
    const s = { spec: `${host.url}/docs/api.json`, headers: { 'x-tenant': 'ours' } };
    await runCalls({ openapi: { s } }, [call('s__op')]);
    expect(host.requests.map(({ url, headers }) => [url, headers['x-tenant']])).toEqual([
      ['/docs/api.json', undefined],
      ['/v2/x', 'ours'],
    ]);
  });

  test("gets the headers only on the API's own origin", async () => {
    const store = await upstream((_, response) => response.end(specOf(paths)));
    const shop = await upstream((_, response) => response.writeHead(302, { location: store.url }).end());
    const source = await load({ spec: `${shop.url}/spec`, baseUrl: shop.url, headers: { 'x-api-key': 'sesame' } });
    expect(namesIn(source)).toEqual(['s.op']);
    expect([shop, store].map(({ requests }) => requests[0].headers['x-api-key'])).toEqual(['sesame', undefined]);
  });

  test('cannot pull in a local file', async () => {
    const $ref = pathToFileURL(join(folder({ 'local.json': '{}' }), 'local.json')).href;
    const host = await upstream((_, response) => response.end(specOf(withBody({ $ref }))));
    const source = await load({ spec: host.url });
    expect(source.tools[0].parameters.properties).toEqual({ body: {} });
    expect(source.log[0].unchecked).toEqual([expect.stringContaining("outside the document's own origin")]);
  });

  test('does without a file that is down, and takes it in when it is back', async () => {
    let up = false;
    const host = await upstream((_, response) => response.writeHead(up ? 200 : 503).end('{"type": "integer"}'));
    const source = await loadText(specOf(withBody({ $ref: `${host.url}/count.json` })));
    expect([source.problem, source.tools[0].parameters.properties]).toEqual([undefined, { body: {} }]);
    up = true;
    await until(() => source.tools[0].parameters.properties.body.type === 'integer');
  });
});

describe('Swagger 2.0', () => {
  const list = (name, at, collectionFormat) => ({ name, in: at, type: 'array', items: {}, collectionFormat });

  async function callSwagger(post, args, more) {
    const shop = await upstream();
    const paths = { '/x': { post: { operationId: 'op', ...post } } };
    const swagger = {
      swagger: '2.0',
      host: new URL(shop.url).host,
      basePath: '/v2',
      schemes: ['http'],
      paths,
      ...more,
    };
    const spec = join(folder({ 'api.json': JSON.stringify(swagger) }), 'api.json');
    const { results } = await runCalls(
      { openapi: { s: { spec } } },
      args.map((one) => call('s__op', one)),
    );
    return { codes: results.map(({ code }) => code), request: shop.requests[0] };
  }

  test('parameters have their own types, and their own ways to write lists', async () => {
    const formats = [undefined, 'ssv', 'tsv', 'pipes', 'multi'];
    const parameters = [
      ...formats.map((format) => list(format ?? 'csv', 'query', format)),
      list('tags', 'header', 'pipes'),
      { name: 'page', in: 'query', type: 'integer', minimum: 0, exclusiveMinimum: true },
      { name: 'X-Key', in: 'header', type: 'string', required: true },
    ];
    const args = Object.fromEntries(parameters.slice(0, 6).map(({ name }) => [name, [1, 2]]));
    const securityDefinitions = { key: { type: 'apiKey', in: 'header', name: 'X-Key' } };
    expect(await callSwagger({ parameters }, [args, { page: 0 }], { securityDefinitions })).toMatchObject({
      codes: [undefined, 'invalid_arguments'],
      request: { url: '/v2/x?csv=1,2&ssv=1%202&tsv=1%092&pipes=1%7C2&multi=1&multi=2', headers: { tags: '1|2' } },
    });
  });

  test('a shared body parameter is the body, in the type that fits its schema', async () => {
    const post = {
      consumes: ['application/json-patch+json', 'application/merge-patch+json'],
      parameters: [{ $ref: '#/parameters/pet' }],
    };
    const shared = {
      parameters: { pet: { name: 'pet', in: 'body', required: true, schema: { $ref: '#/definitions/Pet' } } },
      definitions: { Pet: { properties: { name: { type: 'string', 'x-nullable': true } }, required: ['name'] } },
    };
    expect(await callSwagger(post, [{ body: { name: null } }, { body: {} }], shared)).toMatchObject({
      codes: [undefined, 'invalid_arguments'],
      request: { headers: { 'content-type': 'application/merge-patch+json' }, body: '{"name":null}' },
    });
  });

  test.each([
    [list('a', 'formData'), [1, 2], /^a=1,2$/],
    [{ name: 'a', in: 'formData', type: 'file' }, 'x,y', /name="a"; filename="a".*x,y/s],
  ])('the field %j makes a form', async (field, a, body) => {
    expect((await callSwagger({ parameters: [field] }, [{ body: { a } }])).request.body).toMatch(body);
  });
});

describe('real documents', () => {
  test.each([
    ['3.0/json/star-trek.json', 120],
    ['3.1/yaml/readme.yaml', 54],
    ['2.0/json/petstore.json', 20],
  ])('every schema of %s compiles', async (name, count) => {
    const { tools } = await load({ spec: shipped(name) });
    const checks = await Promise.all(tools.map((tool) => tool.validate({ unheardOf: 1 })));
    expect(checks.map(({ valid }) => valid)).toEqual(Array(count).fill(false));
  });

  test.each(MODELS)('%s takes their schemas, and calls an operation', async (model) => {
    const shop = await upstream();
    const openapi = {
      trek: { spec: shipped('3.0/json/star-trek.json'), baseUrl: shop.url, include: ['*animal*'] },
      readme: { spec: shipped('3.1/json/readme.json'), baseUrl: shop.url },
    };
    const { results } = await runCalls({ openapi }, [call('trek__get_animal', { uid: 'A1' })], { model });
    expect(results[0]).toMatchObject({ name: 'trek.get_animal', content: 'ok' });
    expect(shop.requests[0].url).toBe('/animal?uid=A1');
  });
});
