import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createServer } from '../../../app/index.ts';
import { mcpSources } from '../../../tools/mcp/index.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { freePort } from '../../helpers/free-port.js';
import { listing, text } from '../../helpers/mcp/handler.js';
import { sessionServer } from '../../helpers/mcp/http-server.js';
import { mcpWorld, node, ownServer, pathOf, realServer } from '../../helpers/mcp/index.js';
import { networkFor } from '../../helpers/network.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { gate } from '../../helpers/tools.js';
import { folder, MODELS } from '../../helpers/world.js';

/** A source by itself, for seeing its log and calling as any owner. */
async function sourceOf(entry) {
  const log = [];
  const logger = pino({}, { write: (line) => log.push(JSON.parse(line)) });
  const [source] = mcpSources({ s: entry }, { env: {}, baseDir: folder(), logger, network: networkFor() });
  onTestFinished(() => source.close());
  await source.start(() => {});
  const tool = (name) => source.tools.find((each) => each.name === `s.${name}`);
  const use = (name, owner = 'local') =>
    tool(name).execute({}, { owner, claims: {}, signal: new AbortController().signal, progress() {} });
  return { source, log, tool, use };
}

describe('a child process', () => {
  async function watched(options) {
    const path = join(folder(), 'notes');
    const notes = () => readFileSync(path, 'utf8').split('\n');
    return { notes, ...(await mcpWorld({ own: ownServer({ NOTES: path }) }, options)) };
  }

  test('that dies in a call is restarted, and the call is not repeated, whatever its hints', async () => {
    const { use, notes } = await watched();
    const before = await use('own.pid');
    const crash = await use('own.crash');
    expect(crash).toMatchObject({ code: 'outcome_unknown', content: expect.stringContaining('code 3') });
    const after = await use('own.pid');
    expect(after.success).toBe(true);
    expect(after.content).not.toBe(before.content);
    expect(notes().filter((line) => line === 'crash')).toHaveLength(1);
  });

  test('hears of a cancel and of a timeout', async () => {
    const clock = testClock();
    const { api, open, notes } = await watched({ toolPolicy: { 'own.hang': { timeoutMs: MINUTE } } });
    const stream = await open('own.hang');
    await until(() => notes().includes('hang'));
    await api.cancel(stream.runId);
    await stream.closed;
    const late = await open('own.hang');
    await until(() => notes().filter((line) => line === 'hang').length === 2);
    clock.advance(MINUTE);
    expect(resultsIn((await late.end()).steps)[0]).toMatchObject({ code: 'timeout' });
    await expect.poll(() => notes().filter((line) => line === 'notifications/cancelled')).toHaveLength(2);
  });

  test('may change its tools, and cannot flood the server', async () => {
    const { use, untilListed } = await watched();
    await use('own.grow');
    await untilListed('own.grown');
    expect((await use('own.flood')).content).toContain('more than 16 MB');
    expect((await use('own.pid')).success).toBe(true);
  });

  test('returns binary content, which is described', async () => {
    const { use } = await watched();
    const resource = (mimeType) => ({ type: 'resource', resource: { uri: 'x:a', mimeType, blob: btoa('abc') } });
    const content = [{ type: 'audio', mimeType: 'audio/wav', data: 'AAAA' }, resource('text/csv'), resource('a/b')];
    expect((await use('own.say', { content, structuredContent: { n: 1 } })).content).toBe(
      '[Audio: audio/wav, 3 bytes]\n[Resource x:a]\nabc\n[Resource x:a: a/b, 3 bytes]\n{"n":1}',
    );
  });

  test('returns an image, which is passed on', async () => {
    const { use } = await sourceOf(node(realServer('everything')));
    expect((await use('get-tiny-image')).images).toEqual([expect.stringMatching(/^data:image\/png;base64,iVBORw/)]);
  });

  test('logs its stderr, and ends with the server even behind a wrapper and deaf to SIGTERM', async () => {
    const wrapper = `child_process.spawn(process.execPath, [process.argv[1]], { stdio: 'inherit' })`;
    const { source, use, log } = await sourceOf({
      ...node('-e', wrapper, pathOf('stdio-server.js')),
      env: { STUBBORN: 1 },
    });
    const pid = (await use('pid')).content;
    const state = () => spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout.trim();
    expect(state()).toMatch(/^[^Z]/);
    await source.close();
    await expect.poll(state).toMatch(/^(Z|$)/);
    expect(log).toContainEqual(expect.objectContaining({ source: 's', stderr: 'Hello from stderr' }));
  });

  test.each([
    [{ command: 'no-such-program-here' }, 'the command no-such-program-here was not found'],
    [node('-e', 'console.error("No token"); process.exit(2)'), 'code 2; it last wrote: No token'],
  ])('that cannot start says why: %#', async (entry, problem) => {
    expect((await sourceOf(entry)).source.problem).toContain(problem);
  });
});

describe('odd tools', () => {
  const offering = (tools) => ownServer({ TOOLS: JSON.stringify(tools) });

  test('names that providers refuse reach the right tool', async () => {
    const names = ['a.b', 'a_b', 'n'.repeat(70)];
    const { api, use } = await mcpWorld({ 'My Search': offering(names.map((name) => listing(name))) });
    for (const model of MODELS) await api.chat({ model });
    for (const name of names)
      expect(await use(`My Search.${name}`)).toMatchObject({ name: `My Search.${name}`, content: `ran ${name}` });
  });

  const tree = { type: 'object', properties: { kids: { type: 'array', items: { $ref: '#/$defs/tree' } } } };
  const tools = Object.entries({
    either: { anyOf: [{ required: ['a'] }, { required: ['b'] }] },
    tree: { type: 'object', properties: { root: { $ref: '#/$defs/tree' } }, $defs: { tree } },
    list: { type: 'object', properties: { items: { type: 'array' } } },
    broken: { type: 'object', properties: { a: { $ref: '#/nowhere' } } },
    scalar: { type: 'string' },
  }).map(([name, inputSchema]) => ({ name, inputSchema }));

  test('schemas that providers refuse are offered, and checked as written', async () => {
    const { api, use } = await mcpWorld({ s: offering(tools) });
    for (const model of MODELS) await api.chat({ model });
    expect(await use('s.either', { b: 1 })).toMatchObject({ success: true });
    expect(await use('s.either', {})).toMatchObject({ code: 'invalid_arguments' });
    expect(await use('s.tree', { root: { kids: [{ kids: [3] }] } })).toMatchObject({ code: 'invalid_arguments' });
    expect(await use('s.list', { items: [1, 'a'] })).toMatchObject({ success: true });
  });

  test('a tool that can never be called is left out, and what is broken in a schema is left to the server', async () => {
    const { tool, log } = await sourceOf(offering([null, ...tools]));
    expect(log.flatMap((line) => line.tool ?? [])).toEqual(['s.?', 's.broken', 's.scalar']);
    expect(tool('broken').parameters).toEqual({ type: 'object', properties: { a: {} } });
    expect(await tool('broken').validate({ a: 1 })).toMatchObject({ valid: true });
  });
});

describe('a remote server', () => {
  test('that is down at the start costs a notice, and its tools come later', async () => {
    const port = await freePort();
    const { api, use, untilListed } = await mcpWorld({ far: { url: `http://127.0.0.1:${port}` }, own: ownServer() });
    expect(visible((await api.chat()).steps, 'notice')).toMatchObject([{ code: 'tool_unavailable' }]);
    expect((await use('own.pid')).success).toBe(true);
    await sessionServer({ hello: () => 'hi' }, port);
    await untilListed('far.hello');
    expect(await use('far.hello')).toMatchObject({ content: 'hi' });
  });

  test('that has restarted gets a new session, and each call once', async () => {
    const first = await sessionServer({ hello: () => 'hi' });
    const { use } = await sourceOf({ url: first.url });
    await use('hello');
    await first.close();
    const second = await sessionServer({ hello: () => 'hi again' }, first.port);
    // Lets the client see that its old sockets are closed.
    await fetch(second.url);
    const results = await Promise.all([use('hello'), use('hello'), use('hello')]);
    expect(results.map(({ content }) => content)).toEqual(Array(3).fill('hi again'));
    expect([second.calls.length, second.sessions.size]).toEqual([3, 1]);
  });

  const stream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });
  async function flood(response, start) {
    response.write(start);
    const closed = once(response, 'close');
    while (!response.destroyed)
      if (!response.write('x'.repeat(1 << 20))) await Promise.race([once(response, 'drain'), closed]);
  }

  test.each([
    ['resets', ({ response }) => response.writeHead(200).destroy(), 'no usable answer'],
    ['ends its stream', ({ response }) => stream(response).end(), 'the connection broke'],
    ['answers 502', ({ response }) => response.writeHead(502).end(), 'HTTP 502'],
    ['never ends an event', ({ response }) => flood(stream(response), 'id: 1\ndata:\n\ndata: '), 'more than 16 MB'],
    [
      'never ends its JSON',
      ({ response: r }) => flood(r.writeHead(200, { 'content-type': 'application/json' }), '"'),
      '16 MB',
    ],
  ])('that %s in a call is not asked again', async (_, bad, words) => {
    const server = await sessionServer({ bad, good: () => 'fine' });
    const { use } = await mcpWorld({ far: { url: server.url } });
    expect(await use('far.bad')).toMatchObject({ code: 'outcome_unknown', content: expect.stringContaining(words) });
    expect(await use('far.good')).toMatchObject({ content: 'fine' });
    expect(server.calls.map(({ name }) => name)).toEqual(['bad', 'good']);
  });

  test('whose reply never ends is hung up on at the timeout', async () => {
    const hungUp = gate();
    const clock = testClock();
    const endless = ({ response }) =>
      stream(response)
        .on('close', hungUp.open)
        .write(': wait\n\n', () => clock.advance(MINUTE));
    const { url } = await sessionServer({ endless });
    const { use } = await mcpWorld({ far: { url } }, { toolPolicy: { '*': { timeoutMs: MINUTE } } });
    expect(await use('far.endless')).toMatchObject({ code: 'timeout' });
    await hungUp.opened;
  });
});

describe('headers as a function of the owner', () => {
  test('give each owner a session, and are looked up at each call', async () => {
    const server = await sessionServer({ who: ({ authorization }) => authorization });
    const tokens = { ann: 'ann-1', bob: 'bob-1', twin: 'bob-1' };
    const headers = async ({ owner }) => ({ authorization: tokens[owner] ?? 'service' });
    const { use } = await sourceOf({ url: server.url, headers });
    const results = await Promise.all(['ann', 'bob', 'ann', 'twin'].map((owner) => use('who', owner)));
    expect(results.map(({ content }) => content)).toEqual(['ann-1', 'bob-1', 'ann-1', 'bob-1']);
    expect([...server.sessions.values()].sort()).toEqual(['ann-1', 'bob-1', 'bob-1', 'service']);

    tokens.ann = 'ann-2';
    server.sessions.clear();
    expect([(await use('who', 'ann')).content, (await use('who', 'bob')).content]).toEqual(['ann-2', 'bob-1']);
    expect(server.calls.filter(({ authorization, openedBy }) => authorization !== openedBy)).toEqual([]);
  });

  test('may be a Headers object', async () => {
    const server = await sessionServer({ who: ({ authorization }) => authorization ?? 'nobody' });
    const { use } = await sourceOf({ url: server.url, headers: () => new Headers({ authorization: 'ann-1' }) });
    expect((await use('who', 'ann')).content).toBe('ann-1');
  });

  test('stay out of errors', async () => {
    const server = await sessionServer({
      refuse: ({ response, authorization }) => response.writeHead(401).end(`Bad token ${authorization.slice(7)}`),
      fail: ({ authorization }) => ({ ...text(`${authorization} has expired`), isError: true }),
    });
    const headers = ({ owner }) => ({ authorization: owner === 'odd' ? 'top\nsecret' : 'Bearer top-secret' });
    const { source, use } = await sourceOf({ url: server.url, headers });
    await expect(use('refuse')).rejects.toThrow('HTTP 401: Bad token [redacted]');
    await expect(use('fail')).rejects.toThrow(/^\[redacted] has expired$/);
    await expect(use('fail', 'odd')).rejects.toThrow(/^The header "authorization" holds a character/);
    expect(source.problem).toBeUndefined();
  });
});

test.each([
  [{ command: 'x', env: { KEY: `\${env:NO_SUCH}` } }, 'mcpServers.bad: the environment variable NO_SUCH is not set'],
  [{ comand: 'x' }, 'mcpServers.bad: needs a command or a url'],
  [{ command: 'x', args: 'a b' }, 'mcpServers.bad.args: expected array'],
  [{ url: 'localhost:1' }, 'url must be an http'],
  [{ url: 'http://127.0.0.1', type: 'websocket' }, 'mcpServers.bad.type: must be stdio, http or sse'],
  [{ command: 'x', cwd: 'no-such-folder' }, 'cwd: there is no folder'],
])('the entry %j is refused', async (bad, message) => {
  const env = { DATABASE_URL: 'sqlite::memory:', LOG_LEVEL: 'silent' };
  await expect(createServer({ env, mcpServers: { bad } })).rejects.toThrow(message);
});

test.each(['chat/m', 'responses/m', 'anthropic/m'])("a tool's image reaches the caller and %s", async (name) => {
  const { model, use } = await mcpWorld({ all: node(realServer('everything')) }, { env: { DEFAULT_MODEL: name } });
  const [image] = (await use('all.get-tiny-image', {})).images;
  expect(model.sent(-1)).toContain(image.split(',')[1]);
});
