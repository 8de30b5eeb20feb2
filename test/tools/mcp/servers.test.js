import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../helpers/free-port.js';
import { mcpWorld, node, pathOf, realServer } from '../../helpers/mcp/index.js';
import { modernServer } from '../../helpers/mcp/modern-server.js';
import { everythingOn, serveWithSdk } from '../../helpers/mcp/real-servers.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { gate, never } from '../../helpers/tools.js';
import { folder, MODELS } from '../../helpers/world.js';

describe('server-everything', () => {
  test('over stdio: text, structure, resources and progress, with every dialect', async () => {
    const { api, use, open, untilListed } = await mcpWorld({ all: node(realServer('everything')) });
    await untilListed('all.echo');
    for (const name of MODELS) await api.chat({ model: name });

    expect(await use('all.get-sum', { a: 2, b: 3 })).toMatchObject({
      success: true,
      content: expect.stringContaining('5'),
    });
    expect(await use('all.get-sum', { a: 'two' })).toMatchObject({ code: 'invalid_arguments' });
    const weather = await use('all.get-structured-content', { location: 'Chicago' });
    expect(JSON.parse(weather.content)).toHaveProperty('temperature');
    expect((await use('all.get-resource-links', { count: 1 })).content).toContain('[Link to demo://');
    expect((await use('all.get-resource-reference', { resourceType: 'Text' })).content).toContain('[Resource demo://');
    const run = await (await open('all.trigger-long-running-operation', { duration: 0.4, steps: 2 })).end();
    expect(JSON.stringify(run.events)).toContain('"progress":1,"total":2');
  });

  test('a pasted block works, and the child gets only the variables that it names', async () => {
    process.env.OPENAI_API_KEY = 'sk-not-for-children';
    onTestFinished(() => delete process.env.OPENAI_API_KEY);
    const cwd = folder({ 'child.env': '\uFEFFFROM_FILE=file\r\n' });
    const variable = (inside) => `\${${inside}}`;
    const env = { A: variable('WORD'), B: `<${variable('env:WORD')}>`, C: variable('UNSET:-plan b'), D: 7 };
    const entry = { ...node(realServer('everything')), type: 'stdio', autoApprove: [], timeout: 60, cwd, env };
    const { use, names, untilListed } = await mcpWorld(
      {
        'My tools v1.2': { ...entry, envFile: join(cwd, 'child.env') },
        off: { command: variable('UNSET'), disabled: true },
      },
      { env: { WORD: '$& word', OTHER_KEY: 'sk-not-for-children' } },
    );
    await untilListed('My tools v1_2.get-env');
    const { content } = await use('My tools v1_2.get-env');
    expect(JSON.parse(content)).toMatchObject({ A: '$& word', B: '<$& word>', C: 'plan b', D: '7', FROM_FILE: 'file' });
    expect(content).not.toContain('sk-not-for-children');
    expect((await names()).filter((name) => name.startsWith('off'))).toEqual([]);
  });

  test.each([
    ['streamableHttp', '/mcp', { transport: 'streamable-http' }],
    ['sse', '/sse', { type: 'sse' }],
    ['sse', '/sse', {}],
  ])('over %s at %s with %o: dies in a call, and comes back', async (transport, path, entry) => {
    const port = await freePort();
    const kill = await everythingOn(port, transport);
    const { use, open, names, untilListed } = await mcpWorld({
      all: { url: `http://127.0.0.1:${port}${path}`, ...entry },
    });
    await untilListed('all.echo');
    expect(await use('all.echo', { message: 'één' })).toMatchObject({ content: 'Echo: één' });

    const stream = await open('all.trigger-long-running-operation', { duration: 100, steps: 1000 });
    await stream.untilStep((step) => step.progress);
    await kill();
    expect(resultsIn((await stream.end()).steps)).toMatchObject([{ code: 'outcome_unknown', may_have_run: true }]);
    await until(async () => !(await names()).includes('all.echo'));

    await everythingOn(port, transport);
    await untilListed('all.echo');
    expect(await use('all.echo', { message: 'again' })).toMatchObject({ content: 'Echo: again' });
  });
});

test('server-filesystem writes, reads, and reports its refusals as failures', async () => {
  const root = folder({ 'inside/a.txt': '', 'outside.txt': 'no' });
  const { use, untilListed } = await mcpWorld({ files: node(realServer('filesystem'), join(root, 'inside')) });
  await untilListed('files.write_file');
  const path = join(root, 'inside/a.txt');
  await use('files.write_file', { path, content: 'héllo\n' });
  expect(readFileSync(path, 'utf8')).toBe('héllo\n');
  expect((await use('files.read_text_file', { path })).content).toBe('héllo\n');
  const refused = await use('files.read_text_file', { path: join(root, 'outside.txt') });
  expect(refused).toMatchObject({ code: 'failed', content: expect.stringContaining('Access denied') });
});

describe('the 2026 era', () => {
  test('over stdio', async () => {
    const { use, untilListed } = await mcpWorld({ new: node(pathOf('modern-server.js'), 'stdio') });
    await untilListed('new.double');
    expect(await use('new.double', { n: 4 })).toMatchObject({ content: '{"doubled":8}' });
  });

  test('over HTTP, with a cancel and a change of tools', async () => {
    const [started, cancelled] = [gate(), gate()];
    const tools = {
      wait({ mcpReq }) {
        mcpReq.signal.addEventListener('abort', () => cancelled.open(true));
        started.open();
        return never();
      },
    };
    const { url, handler } = await serveWithSdk(() => modernServer(tools));
    const { api, use, open, untilListed } = await mcpWorld({ new: { url } });
    expect(await use('new.double', { n: 4 })).toMatchObject({ content: '{"doubled":8}' });

    const stream = await open('new.wait');
    await started.opened;
    await api.cancel(stream.runId);
    expect(await cancelled.opened).toBe(true);

    tools.added = () => ({ content: [] });
    handler.notify.toolsChanged();
    await untilListed('new.added');
  });
});
