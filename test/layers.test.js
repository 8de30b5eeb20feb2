import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path/posix';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const MAY_IMPORT = {
  app: ['client', 'routes', 'providers', 'tools', 'src'],
  routes: ['src'],
  providers: ['src'],
  tools: ['src'],
  src: [],
  client: ['src'],
  web: ['client'],
};

/** Inside src, each may import only those before it. */
const LAYERS = [
  'support',
  'documents',
  'protocol',
  'model',
  'tools',
  'log',
  'hooks',
  'store',
  'files',
  'live',
  'loop',
  'worker',
  'policy',
  'service',
  'core.ts',
];

const read = (path) => readFileSync(`${ROOT}/${path}`, 'utf8');

/** Every source file, with all that it imports: types, and what it loads late, too. */
const SOURCES = Object.keys(MAY_IMPORT).flatMap((folder) =>
  readdirSync(`${ROOT}/${folder}`, { recursive: true })
    .filter((name) => /\.tsx?$/.test(name))
    .map((name) => {
      const path = join(folder, name.replaceAll('\\', '/'));
      const text = read(path);
      const names = [...text.matchAll(/(?:from |import\(|^import )'([^']+)'/gm)].map(([, imported]) => imported);
      const files = names.filter((each) => each.startsWith('.')).map((each) => join(dirname(path), each));
      return { path, text, files, packages: names.filter((each) => !each.startsWith('.')) };
    }),
);

const sourcesIn = (folder) => SOURCES.filter(({ path }) => path.startsWith(`${folder}/`));
const importsOf = (path) => SOURCES.find((source) => source.path === path)?.files ?? [];
const importsFrom = (folder) => sourcesIn(folder).flatMap(({ path, files }) => files.map((file) => [path, file]));
const pathsWith = (pattern) =>
  SOURCES.filter(({ path, text }) => !/^(client|web)\//.test(path) && pattern.test(text))
    .map(({ path }) => path)
    .sort();

test.each(Object.entries(MAY_IMPORT))('%s imports only from %o', (folder, others) => {
  const reached = importsFrom(folder).map(([, file]) => file.split('/')[0]);
  expect([...new Set(reached)].filter((name) => name !== folder).sort()).toEqual(others.toSorted());
});

test('inside src, a layer imports only those before it', () => {
  const rank = (path) => LAYERS.indexOf(path.split('/')[1]);
  expect(readdirSync(`${ROOT}/src`).sort()).toEqual(LAYERS.toSorted());
  expect(importsFrom('src').filter(([from, to]) => rank(to) > rank(from))).toEqual([]);
});

test('no file imports itself by way of others', () => {
  const cycles = [];
  const visited = new Set();
  const visit = (path, trail) => {
    if (trail.includes(path)) cycles.push([...trail.slice(trail.indexOf(path)), path].join(' → '));
    if (visited.has(path)) return;
    visited.add(path);
    for (const file of importsOf(path)) visit(file, [...trail, path]);
  };
  for (const { path } of SOURCES) visit(path, []);
  expect(cycles).toEqual([]);
});

test("routes and the library see a run's steps and events, and never its state", () => {
  const inner = /^src\/(log\/|loop\/|worker\/|live\/(?!reader))/;
  expect([...importsFrom('routes'), ...importsFrom('app')].filter(([, file]) => inner.test(file))).toEqual([]);
});

test('the engine knows no web framework and no vendor', () => {
  const packages = sourcesIn('src').flatMap((source) => source.packages);
  expect(packages.filter((name) => /fastify|openai|anthropic|undici/.test(name))).toEqual([]);
});

test('only the store knows SQL', () => {
  const withSql = SOURCES.filter(({ text }) => /\b(SELECT|INSERT INTO|DELETE FROM) /.test(text));
  expect([...new Set(withSql.map(({ path }) => path.split('/', 2).join('/')))]).toEqual(['src/store']);
});

test('an owner is encoded for the store in one place', () => {
  expect(pathsWith(/JSON\.(stringify|parse)\([\w.]*owner\)/)).toEqual(['src/store/database.ts']);
});

test('time comes from the clock, but for the load of the event loop and the deadline inside a thread', () => {
  expect(pathsWith(/Date\.now|new Date\(\)|performance\.now|\bset(Timeout|Interval)\b|AbortSignal\.timeout/)).toEqual([
    'src/support/clock.ts',
    'src/support/event-loop.ts',
    'tools/builtin/javascript/worker.ts',
  ]);
});

test("each file on the manual's reading path is imported by the one that it is listed under", () => {
  const [, list] = /## Reading the code\n(.*?)\n## /s.exec(read('docs/internals/architecture.md'));
  const trail = [];
  const steps = [...list.matchAll(/^( *)- \[`([^`]+)`\]/gm)].flatMap(([, indent, path]) => {
    const depth = indent.length / 2;
    trail[depth] = path;
    return depth > 0 ? [[trail[depth - 1], path]] : [];
  });
  expect(steps.length).toBeGreaterThan(10);
  expect(steps.filter(([from, to]) => !importsOf(from).includes(to))).toEqual([]);
});
