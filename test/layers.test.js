import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const ROOT = fileURLToPath(new URL('..', import.meta.url));

const MAY_IMPORT = {
  app: ['routes', 'providers', 'tools', 'src'],
  routes: ['src'],
  providers: ['src'],
  tools: ['src'],
  src: [],
  web: ['client'],
};

function sourcesIn(folder) {
  const names = readdirSync(join(ROOT, folder), { recursive: true }).filter((name) => /\.tsx?$/.test(name));
  return names.map((name) => {
    const path = join(folder, name);
    const text = readFileSync(join(ROOT, path), 'utf8');
    return { path, text, imports: [...text.matchAll(/(?:from |import\()'([^']+)'/g)].map((match) => match[1]) };
  });
}

test.each(Object.entries(MAY_IMPORT))('%s imports only from %o', (folder, others) => {
  const reached = sourcesIn(folder).flatMap(({ path, imports }) =>
    imports
      .filter((name) => name.startsWith('.'))
      .map((name) => relative(ROOT, resolve(ROOT, dirname(path), name)).split(sep)[0]),
  );
  expect([...new Set(reached)].filter((name) => name !== folder).sort()).toEqual(others.toSorted());
});

test('the engine knows no web framework and no vendor', () => {
  expect(
    sourcesIn('src')
      .flatMap(({ imports }) => imports)
      .filter((name) => /fastify|openai|anthropic|undici/.test(name)),
  ).toEqual([]);
});

test('only the store knows SQL', () => {
  const withSql = Object.keys(MAY_IMPORT)
    .flatMap(sourcesIn)
    .filter(({ text }) => /\b(SELECT|INSERT INTO|DELETE FROM) /.test(text));
  expect([...new Set(withSql.map(({ path }) => dirname(path)))]).toEqual([join('src', 'store')]);
});
