import { text as bodyOf } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { fingerprintOf } from '../../src/log/call-keys.ts';
import { parseExact, stringifyExact } from '../../src/support/exact-json.ts';
import { listing, reply, text } from '../helpers/mcp/handler.js';
import { listenAsMcp } from '../helpers/mcp/http-server.js';
import { mcpWorld, node, pathOf } from '../helpers/mcp/index.js';
import { resultsIn } from '../helpers/stream.js';
import { runCalls } from '../helpers/tool-calls.js';
import { call, spyTool } from '../helpers/tools.js';
import { upstream } from '../helpers/web-server.js';
import { folder, scriptedModel, serve, world } from '../helpers/world.js';

const ID = '1234567890123456789';
const NEXT = '1234567890123456790';
const integer = { type: 'integer' };
const parameters = { type: 'object', properties: { id: integer, note: { type: 'string' } } };
const sender = (api, more) => ({ name: 'send', method: 'POST', url: api.url, parameters, ...more });
const bodies = (api) => api.requests.map(({ body }) => body);

test.each([
  [`{"a":[${ID},-${ID},"${ID}",9007199254740991,0.12345678901234566]}`],
  [`{"__proto__":${ID},"a\\"${ID}":1}`],
  [`${ID}.0`, ID],
  ['1.234567890123456789e18', ID],
  ['6.02214076000000000e23', '6.02214076e+23'],
])('%s keeps its value', (json, written = json) => {
  expect(stringifyExact(parseExact(json))).toBe(written);
});

test('calls for neighbouring ids do not share an idempotency key', () => {
  const [one, other] = [ID, NEXT].map((id) => fingerprintOf({ name: 'send', arguments: `{"id":${id}}` }));
  expect(one).not.toBe(other);
});

test.each([
  ['JSON Schema', { type: 'object', properties: { id: integer, ids: { items: integer, uniqueItems: true } } }],
  ['zod', z.object({ id: z.coerce.number(), ids: z.array(z.number()) })],
])('an HTTP tool with %s sends every digit', async (_, schema) => {
  const api = await upstream();
  const places = ['query', 'json', 'form'];
  const httpTools = places.map((name) =>
    sender(api, { name, sendAs: name, url: `${api.url}/${name}/{id}`, parameters: schema }),
  );
  await runCalls(
    { httpTools },
    places.map((name) => call(name, `{"id":"${ID}","ids":[${ID},${NEXT}]}`)),
  );
  expect(api.requests.map(({ url, body }) => `${url} ${body}`).sort()).toEqual([
    `/form/${ID} ids=${ID}&ids=${NEXT}`,
    `/json/${ID} {"ids":[${ID},${NEXT}]}`,
    `/query/${ID}?ids=${ID}&ids=${NEXT} `,
  ]);
});

test.each([
  ['application/json', `{"id":${ID}}`],
  ['application/x-www-form-urlencoded', `id=${ID}`],
  ['multipart/form-data', `\r\n${ID}\r\n`],
])('an OpenAPI tool sends every digit in its path, query, header and %s', async (type, body) => {
  const api = await upstream();
  const post = {
    operationId: 'add',
    parameters: ['path', 'query', 'header'].map((name) => ({
      name,
      in: name,
      schema: { ...integer, format: 'int64' },
    })),
    requestBody: { content: { [type]: { schema: parameters } } },
  };
  const spec = `${folder({ 'api.json': JSON.stringify({ openapi: '3.1.0', paths: { '/{path}': { post } } }) })}/api.json`;
  const args = `{"path":${ID},"query":${ID},"header":${ID},"body":{"id":${ID}}}`;
  await runCalls({ openapi: { notes: { spec, baseUrl: api.url } } }, [call('notes__add', args)]);
  expect(api.requests).toMatchObject([
    { url: `/${ID}?query=${ID}`, headers: { header: ID }, body: expect.stringContaining(body) },
  ]);
});

test('an MCP tool gets every digit, over HTTP and over stdio', async () => {
  const server = await listenAsMcp(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const body = await bodyOf(request);
    const answer = await reply(JSON.parse(body), [listing('echo', { inputSchema: parameters })], () => text(body));
    return response.writeHead(answer ? 200 : 202, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
  });
  const { use } = await mcpWorld({ far: { url: server.url }, near: node(pathOf('echo-server.js')) });
  for (const name of ['far.echo', 'near.echo'])
    expect((await use(name, `{"id":${ID}}`)).content).toContain(`"arguments":{"id":${ID}}`);
});

test('the digits outlast a hook, an approval and a restart', async () => {
  const api = await upstream();
  const model = await scriptedModel([{ calls: [call('send', `{"id":${ID}}`)] }, { text: 'ok' }]);
  const options = {
    httpTools: [sender(api, { approval: ({ args }) => args.id === ID })],
    hooks: { beforeToolCall: ({ args }) => ({ args: { ...args, note: args.id } }) },
    env: { DATABASE_URL: `sqlite:${folder()}/db` },
  };
  const before = await serve(model, options);
  const { run_id, steps } = await before.chat();
  await before.close();
  await (await serve(model, options)).resume(run_id, { answers: [{ step_id: 'step-0', approve: true }] });
  expect([steps[0].arguments, ...bodies(api)]).toEqual(Array(2).fill(`{"id":${ID},"note":"${ID}"}`));
});

test("an approver's edit is refused if it was rounded, and may give the digits as a string", async () => {
  const notes = await upstream();
  const { api, run } = await runCalls({ httpTools: [sender(notes, { approval: true })] }, [call('send', { id: 1 })]);
  const edit = (id) => ({ answers: [{ step_id: 'step-0', approve: true, arguments: { id } }] });
  expect((await api.post(`/runs/${run.run_id}/resume`, edit(Number(ID)))).body.error.message).toContain('as a string');
  await api.resume(run.run_id, edit(ID));
  expect(bodies(notes)).toEqual([`{"id":${ID}}`]);
});

test("an approver's edit keeps its digits where it is JSON text, also past a hook and when it is sent again", async () => {
  const notes = await upstream();
  const options = { httpTools: [sender(notes, { approval: true })], hooks: { beforeRun: () => {} } };
  const { api, run } = await runCalls(options, [call('send', { id: 1 })]);
  const edit = { message: 'Go', answers: [{ step_id: 'step-0', approve: true, arguments: `{"id": ${ID}}` }] };
  const keyed = api.with({ 'idempotency-key': 'once' });
  await keyed.resume(run.run_id, edit);
  await keyed.resume(run.run_id, edit);
  expect(bodies(notes)).toEqual([`{"id":${ID}}`]);
});

test('a reference passes the digits on, and a rounded context variable is refused', async () => {
  const notes = await upstream();
  const { tool } = spyTool('look', { behave: () => `{"id":${ID}}` });
  const script = [
    { calls: [call('look', {}, 'c')] },
    {
      calls: [
        call('send', { id: '{{result:c#/id}}', note: '{{result:c#/id}}' }),
        call('send', { id: '{{context:id}}' }),
      ],
    },
    { text: 'ok' },
  ];
  const { api } = await world(script, { tools: [tool], httpTools: [sender(notes)] });
  const { steps } = await api.chat({ references: true, context: { id: Number(ID) } });
  expect(bodies(notes)).toEqual([`{"id":${ID},"note":"${ID}"}`]);
  expect(resultsIn(steps)[2].content).toContain('may have been rounded');
});

test('a function or a client tool gets the exact value, or is not run', async () => {
  const plain = spyTool('plain', { parameters });
  const coerces = spyTool('coerces', { parameters: z.object({ id: z.coerce.number() }) });
  const refused = ['plain', 'coerces', 'own'].flatMap((name) =>
    [ID, `"${ID}"`].map((id) => call(name, `{"id":${id}}`)),
  );
  const { results } = await runCalls(
    { tools: [plain.tool, coerces.tool] },
    [...refused, call('plain', `{"id":100000000000000000000000,"note":${ID}}`)],
    { tools: ['plain', 'coerces', { type: 'function', function: { name: 'own', parameters } }] },
  );
  expect(results.slice(0, -1).map(({ content }) => content)).toEqual(
    refused.map(() => expect.stringContaining(`round ${ID}`)),
  );
  expect([...plain.calls, ...coerces.calls].map(({ args }) => args)).toEqual([{ id: 1e23, note: ID }]);
});
