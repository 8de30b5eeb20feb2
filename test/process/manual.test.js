import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { transformSync } from 'esbuild';
import { expect, test } from 'vitest';
import { checkConfig } from '../../app/config.ts';
import { readConfigFile } from '../../app/config-file.ts';
import { doneSchema, runErrorSchema } from '../../src/protocol/events.ts';
import { REFUSAL_STATUS } from '../../src/protocol/refusal.ts';
import { BLOCKS, EXCERPTS, PAGES, project, ROOT, read } from '../helpers/manual.js';
import { folder, serve, world } from '../helpers/world.js';

const examples = (language, pattern) =>
  BLOCKS.filter((block) => block.language === language && pattern.test(block.code));

const run = (program, args, options) => promisify(execFile)(program, args, options);
const at = (code, { url }) => code.replace(/(http:\/\/)?localhost:3000/g, url);

/** The demo, with no key, as a newcomer has it. */
const demo = () => serve({}, { env: { DEFAULT_MODEL: '' } });

// The first guide's commands depend on each other, and have a test of their own.
const curls = examples('sh', /^curl .*localhost:3000/).filter(({ page }) => !page.endsWith('first-agent.md'));

test.each(curls)('the curl commands in $page work', async ({ code }) => {
  const { stdout } = await run(
    'sh',
    ['-ec', at(code.replaceAll('curl ', 'curl --fail --silent --noproxy "*" '), await demo())],
    { cwd: folder() },
  );
  expect(stdout).toMatch(/event: done|"data":|"points":|\[DONE\]|"choices"|^\{"run_id":/);
});

test.each(examples('json', /^\{\s*"message"/))('a request in $page is answered', async ({ code }) => {
  const { api } = await world([{ text: '{"result": 391}' }]);
  expect((await api.chat(JSON.parse(code))).stop_reason).toBe('stop');
});

// They name other people's servers, so they are loaded and checked, and not connected.
test.each([...examples('js', /^export default/m), ...examples('json', /"mcpServers"/)])(
  'a config in $page is valid',
  async ({ code, language, page }) => {
    const name = `config.${language === 'js' ? 'mjs' : 'json'}`;
    const path = join(project({ [name]: code.replace(/process\.env\.\w+/g, "'set'") }), name);
    expect(checkConfig(await readConfigFile(path), page)).toHaveProperty('tools');
  },
);

// Each must end by itself. A config is no program, and one that serves for ever is written in TypeScript.
const programs = examples('js', /from '(stepstream|openai)/).filter(({ code }) => !/^export default/m.test(code));

test.each(programs)('a program in $page runs', async ({ code }) => {
  const cwd = project({ 'main.mjs': at(code, await demo()) });
  const { stdout } = await run(process.execPath, ['main.mjs'], { cwd, env: { PORT: '0' } });
  expect(stdout).toMatch(/391|Tartu|http:\/\/127|pass [1-9]/);
});

test.each(EXCERPTS)('an excerpt in $page is still in $source', ({ code, source }) => {
  const unindented = (text) => text.replace(/^ +/gm, '');
  expect(unindented(read(source))).toContain(unindented(code));
});

test("the rule for clients builds the server's steps", async () => {
  const [{ code }] = examples('ts', /^function apply/m);
  const apply = new Function(`${transformSync(code, { loader: 'ts' }).code}; return apply`)();
  const api = await demo();
  const { events, run_id } = await api.chat({ message: 'What is 2 + 2?' });
  const steps = [];
  for (const { data } of events.slice(0, -1)) apply(steps, data);
  expect(steps).toEqual((await api.get(`/runs/${run_id}`)).steps);
});

test('the table of clients has the versions that are tested', () => {
  const { packages } = JSON.parse(read('test/clients/package-lock.json'));
  // These only come along with a client.
  const companions = /^(react|zod$|@(langchain|assistant-ui)\/core$)/;
  const tested = Object.keys(packages[''].dependencies)
    .filter((alias) => !companions.test(alias))
    .map((alias) => ({ name: alias, ...packages[`node_modules/${alias}`] }))
    .map(({ name, version }) => `\`${name}\` ${version}`);
  const listed = read('docs/guides/clients.md').match(/`[@\w/-]+` \d+\.\d+\.\d+/g);
  expect(listed.sort()).toEqual(tested.sort());
});

test('every code is documented', () => {
  const codes = [
    ...Object.keys(REFUSAL_STATUS),
    ...runErrorSchema.shape.code.options,
    ...doneSchema.shape.stop_reason.options,
  ];
  expect(codes.filter((code) => !read('docs/reference/api.md').includes(`\`${code}\``))).toEqual([]);
});

test.each(PAGES)('every link in %s leads somewhere', (page) => {
  const anchorsOf = (target) =>
    [...read(target).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = [...read(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].filter(([, path, anchor]) => {
    const target = path ? join(dirname(page), path) : page;
    return !existsSync(join(ROOT, target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test.each(PAGES)('every source file that %s names is there', (page) => {
  const named = [...read(page).matchAll(/`((?:app|bench|client|providers|routes|src|test|tools)\/[\w./-]+\.[jt]s)`/g)];
  expect(named.map(([, path]) => path).filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});
