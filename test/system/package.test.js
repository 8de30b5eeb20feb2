// What a user gets who installs `npm pack`'s tarball in an empty folder.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { docx, pdf, xlsx } from '../helpers/documents.js';
import { freePort } from '../helpers/free-port.js';

const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));
const INSTALL_TIMEOUT_MS = 300_000;

const TYPED_CONFIG = `
import { createServer, defineConfig, defineTool } from 'stepstream';
import { z } from 'zod';

const shout = defineTool({
  name: 'shout',
  description: 'Repeats a word in capitals',
  parameters: z.object({ word: z.string() }),
  execute: async ({ word }) => word.toUpperCase(),
});

export default defineConfig({ tools: [shout] });
`;

let folder;
let packedFiles;

const run = (program, args, cwd = folder) => promisify(execFile)(program, args, { cwd });
const write = (name, content) => writeFile(join(folder, name), content);

beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'stepstream-package-'));
  const { stdout } = await run('npm', ['pack', '--json', '--pack-destination', folder], REPOSITORY);
  const [{ filename, files }] = JSON.parse(stdout);
  packedFiles = files.map(({ path }) => path);

  await write('package.json', '{"type": "module"}');
  // With no install script allowed to run, nothing can have been compiled.
  await run('npm', [
    'install',
    '--ignore-scripts',
    '--prefer-offline',
    '--no-audit',
    `./${filename}`,
    '@types/node@20',
  ]);
}, INSTALL_TIMEOUT_MS);

afterAll(() => rm(folder, { recursive: true, force: true }));

/** Returns the compiler's complaints about a user's file, and about the package's declarations. */
async function typeErrorsIn(source) {
  await write('usage.ts', source);
  const compiler = join(REPOSITORY, 'node_modules/.bin/tsc');
  return run(compiler, ['--noEmit', '--strict', '--module', 'nodenext', '--types', 'node', 'usage.ts']).then(
    () => '',
    (failure) => failure.stdout || failure.message,
  );
}

test('the tarball holds only the build and the manual', () => {
  const expected = /^(dist\/.+\.(js|d\.ts)|dist\/web\/.+|docs\/.+|package\.json|README\.md|LICENSE|\.env\.example)$/;
  expect(packedFiles).toContain('dist/app/cli.js');
  expect(packedFiles).toContain('dist/web/index.html');
  expect(packedFiles).toContain('LICENSE');
  expect(packedFiles.filter((path) => !expected.test(path))).toEqual([]);
});

test('the command serves, with a TypeScript config that imports the package, and stops on SIGTERM', async () => {
  await write('stepstream.config.ts', TYPED_CONFIG);
  const port = await freePort();
  const server = spawn(join(folder, 'node_modules/.bin/stepstream'), {
    cwd: folder,
    env: { PATH: process.env.PATH, PORT: String(port) },
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  onTestFinished(() => server.kill('SIGKILL'));
  const ask = async (path, init) => (await fetch(`http://127.0.0.1:${port}${path}`, init)).text();

  await expect.poll(() => ask('/tools')).toContain('"shout"');
  const stream = await ask('/chat', { method: 'POST', body: JSON.stringify({ message: 'What is 17 * 23?' }) });
  expect(stream).toMatch(/event: done\ndata: .*"content":"[^"]*391/);

  server.kill('SIGTERM');
  expect(await once(server, 'exit')).toEqual([0, null]);
});

test('the package exports only what users need', async () => {
  await write('exports.js', "console.log(JSON.stringify(Object.keys(await import('stepstream'))));");
  const { stdout } = await run('node', ['exports.js']);
  expect(JSON.parse(stdout)).toEqual([
    'ConfigError',
    'OutcomeUnknown',
    'ProviderError',
    'StepstreamError',
    'createEngine',
    'createServer',
    'defineConfig',
    'defineTool',
    'toolResult',
  ]);
});

test('its inner modules cannot be imported', async () => {
  await write('inner.js', "import 'stepstream/dist/app/index.js';");
  await expect(run('node', ['inner.js'])).rejects.toThrow('ERR_PACKAGE_PATH_NOT_EXPORTED');
});

test('it reads every format of document with what it installed', async () => {
  const files = [Buffer.from('Café', 'latin1'), pdf(['Page']), docx(['Paragraph']), xlsx({ Sheet: [['Cell']] })];
  await write(
    'documents.js',
    `import { inspect } from './node_modules/stepstream/dist/src/documents/inspect.js';
    for (const bytes of process.argv.slice(2).map((file) => Buffer.from(file, 'base64'))) {
      console.log((await inspect({ size: bytes.length, async *read() { yield bytes; } })).text);
    }`,
  );
  const { stdout } = await run('node', ['documents.js', ...files.map((bytes) => bytes.toString('base64'))]);
  expect(stdout).toMatch(/Café.*Page\n.*Paragraph.*Cell/s);
});

test('its types accept a correct config', async () => {
  expect(await typeErrorsIn(TYPED_CONFIG)).toBe('');
});

test('so do those of its other entries, with nothing else installed', async () => {
  const source = `
    import Fastify from 'fastify';
    import { createClient } from 'stepstream/client';
    import stepstream from 'stepstream/fastify';
    import { scriptedModel, testEngine } from 'stepstream/testing';

    Fastify().register(stepstream, { prefix: '/ai', authenticate: ({ hostname }) => ({ owner: hostname }) });
    await testEngine({ model: scriptedModel([]) });
    await createClient().runs.list();`;
  expect(await typeErrorsIn(source)).toBe('');
});

test('a test on its kit ends by itself, with no socket and no file', async () => {
  await write(
    'kit.js',
    `import { scriptedModel, testEngine } from 'stepstream/testing';
    const model = scriptedModel([{ calls: [{ name: 'calculator', arguments: { expression: '6*7' } }] }, { text: '{}' }]);
    const engine = await testEngine({ model });
    await (await engine.chat({ message: 'Hi', response_schema: { type: 'object' } })).result();
    console.log(model.requests[1].messages.at(-1).text, process.getActiveResourcesInfo().some((kind) => /TCP/.test(kind)));`,
  );
  const before = await readdir(folder, { recursive: true });
  expect((await run('node', ['kit.js'])).stdout).toBe('42 false\n');
  expect(await readdir(folder, { recursive: true })).toEqual(before);
});

test("its types know a tool's arguments from its schema", async () => {
  const errors = await typeErrorsIn(TYPED_CONFIG.replace('word.toUpperCase()', 'word.toFixed()'));
  expect(errors).toContain("Property 'toFixed' does not exist on type 'string'");
});
