import { createHash } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { describe, expect, test } from 'vitest';
import { problemWithHeaderMarks } from '../../../tools/mcp/header-marks.ts';
import { listing, text } from '../../helpers/mcp/handler.js';
import { listenAsMcp } from '../../helpers/mcp/http-server.js';
import { mcpWorld, node, ownServer, realServer } from '../../helpers/mcp/index.js';

/** Each method returns a result, or its JSON text. */
async function worldWith(methods, { capabilities = { tools: {} }, inEvents = false, entry } = {}) {
  const initialize = () => ({
    protocolVersion: '2025-06-18',
    capabilities,
    serverInfo: { name: 'test', version: '1' },
  });
  const { url } = await listenAsMcp(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const result = { initialize, ...methods }[method]?.(params ?? {});
    const outcome = result
      ? `"result":${typeof result === 'string' ? result : JSON.stringify(result)}`
      : '"error":{"code":-32601,"message":"No such thing"}';
    const body = `{"jsonrpc":"2.0","id":${JSON.stringify(id)},${outcome}}`;
    response.writeHead(200, { 'content-type': inEvents ? 'text/event-stream' : 'application/json' });
    return response.end(inEvents ? `: hello\r\n\r\ndata: ${body.replace(',"result"', '\r\ndata: $&')}\r\n\r\n` : body);
  });
  const world = await mcpWorld({ s: { url, ...entry } });
  return { ...world, own: async () => (await world.names()).filter((name) => name.startsWith('s.')).sort() };
}

const page = (names, nextCursor) => ({ tools: names.map((name) => listing(name)), nextCursor });

test.each([
  ['leads to another page', { first: page(['a'], ''), '': page(['b']) }],
  ['starts the list again', { first: page(['a'], 'x'), x: page(['b'], ''), '': page(['a'], 'x') }],
  ['is refused', { first: page(['a', 'b'], '') }],
])('an empty cursor that %s', async (_, pages) => {
  const { own } = await worldWith({ 'tools/list': ({ cursor = 'first' }) => pages[cursor] });
  expect(await own()).toEqual(['s.a', 's.b']);
});

test('tools for an app alone are left out, and so are those that the entry leaves out', async () => {
  const visible = (name, visibility) => listing(name, { _meta: { ui: { visibility } } });
  const tools = [
    visible('get_app', ['app']),
    visible('get_both', ['app', 'model']),
    listing('get_secret'),
    listing('put'),
  ];
  const entry = { tools: ['get_*'], disabledTools: ['get_secret'] };
  const { own } = await worldWith(
    { 'tools/list': () => ({ tools }) },
    { capabilities: { tools: {}, resources: {} }, entry },
  );
  expect(await own()).toEqual(['s.get_both']);
});

test('marks for headers are held to the rules', () => {
  const marked = (name, type = 'string') => ({ type, 'x-mcp-header': name });
  const good = {
    properties: { a: marked('A'), 'x-mcp-header': { properties: { b: marked('B', 'integer') }, default: marked('') } },
  };
  expect(problemWithHeaderMarks(good)).toBeUndefined();
  for (const [properties, problem] of [
    [{ a: marked('My Region') }, 'no name'],
    [{ a: marked('') }, 'no name'],
    [{ a: marked('A', 'number') }, 'not on a string'],
    [{ a: { items: marked('A') } }, 'not on a string'],
    [{ a: { anyOf: [{ properties: { b: marked('A') } }] } }, 'not on a string'],
    [{ a: marked('A'), b: marked('a') }, 'twice'],
  ])
    expect(problemWithHeaderMarks({ properties })).toContain(problem);
});

describe('structured content keeps long integers', () => {
  const exact = '{"id":12345678901234567891,"word":"één"}';

  test.each([false, true])('over HTTP, in events of several lines: %s', async (inEvents) => {
    const call = ({ arguments: { twice } }) =>
      `{"content":${JSON.stringify(twice ? text(exact).content : [])},"structuredContent":${exact}}`;
    const { use } = await worldWith({ 'tools/list': () => page(['a']), 'tools/call': call }, { inEvents });
    for (const twice of [false, true]) expect((await use('s.a', { twice })).content).toBe(exact);
  });

  test('over stdio', async () => {
    const { use, untilListed } = await mcpWorld({ s: ownServer() });
    await untilListed('s.say');
    expect((await use('s.say', { content: [], structuredContent: 'EXACT' })).content).toBe(exact);
  });
});

describe('resources', () => {
  test('of server-everything are listed and read, by a link and by a template too', async () => {
    const { use, untilListed } = await mcpWorld({ all: node(realServer('everything')) });
    await untilListed('all.read_resource');
    const { resources, templates } = JSON.parse((await use('all.list_resources')).content);
    const [, link] = /Link to (\S+):/.exec((await use('all.get-resource-links', { count: 1 })).content);
    for (const uri of [resources[0].uri, link, templates[0].uriTemplate.replace(/\{.*\}/, '7')])
      expect(await use('all.read_resource', { uri })).toMatchObject({
        success: true,
        content: expect.stringContaining(`[Resource ${uri}]\n`),
      });
    expect(await use('all.read_resource', { uri: 'demo://none' })).toMatchObject({
      code: 'failed',
      content: expect.stringContaining('not found'),
    });
  });

  test("come in pages, and a server's own tool keeps its name", async () => {
    const { use } = await worldWith(
      {
        'tools/list': () => page(['read_resource']),
        'tools/call': () => text('theirs'),
        'resources/list': ({ cursor }) =>
          cursor === '' ? { resources: [{ uri: 'b:' }] } : { resources: [{ uri: 'a:' }], nextCursor: '' },
      },
      { capabilities: { tools: {}, resources: {} } },
    );
    const { next_cursor: cursor } = JSON.parse((await use('s.list_resources', { cursor: '' })).content);
    expect((await use('s.list_resources', { cursor })).content).toBe('{"resources":[{"uri":"b:"}]}');
    expect((await use('s.read_resource')).content).toBe('theirs');
  });
});

test('a skill is read only if it is what the server listed', async () => {
  const uri = 'skill://pdf/SKILL.md';
  const files = {
    [uri]: '---\nname: pdf\ndescription: Fill forms\n---\nSee forms.md',
    'skill://pdf/forms.md': 'Één form',
  };
  const resources = Object.entries(files).map(([address, content]) => ({
    uri: address,
    digest: `sha256:${createHash('sha256').update(content).digest('hex')}`,
    size: Buffer.byteLength(content),
  }));
  const skill = { uri, frontmatter: { name: 'pdf', description: 'Fill forms' }, resources };
  const { use } = await worldWith(
    {
      'skills/list': () => ({ skills: [skill, { uri: 'odd' }] }),
      'resources/read': (asked) => ({ contents: [{ uri: asked.uri, text: files[asked.uri] }] }),
    },
    { capabilities: { resources: {}, extensions: { 'io.modelcontextprotocol/skills': {} } } },
  );
  const read = async (file, version) => (await use('s.read_skill', { uri, file, version })).content;
  expect(JSON.parse((await use('s.list_skills')).content)).toEqual([{ uri, ...skill.frontmatter }]);
  expect([await read(), await read('./forms.md'), await read('../other.md')].join()).toMatch(
    /See forms.md.*Één form.*has no file/s,
  );
  const [, version] = /version "(\w+)"/.exec(await read());
  expect(await read('forms.md', version)).toBe('[Resource skill://pdf/forms.md]\nÉén form');
  expect(await read('forms.md')).toMatch(/See forms.md.*Één form/s);
  files['skill://pdf/forms.md'] = 'Één farm';
  expect(await read('forms.md')).toContain('is not what the server listed');
  resources[1].digest = `sha256:${createHash('sha256').update('Één farm').digest('hex')}`;
  expect(await read('forms.md', version)).toContain('has changed since');
  skill.frontmatter.description = 'Something else';
  expect(await read()).toContain('is not what the server listed');
});
