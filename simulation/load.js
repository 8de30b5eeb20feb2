import { rmSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const HERE = dirname(fileURLToPath(import.meta.url));
const ROOT = dirname(HERE);
const CACHE = join(ROOT, 'node_modules/.cache/stepstream/simulation');

/** Where the product meets the machine. It gets the file of the same name in `stand-ins/`. */
const REPLACED = [
  'src/support/event-loop.ts',
  'src/support/ids.ts',
  'src/support/stray-errors.ts',
  'src/tools/caller-schema.ts',
  'src/store/open.ts',
  'app/telemetry/logger.ts',
  'app/webhooks/send.ts',
].map((path) => join(ROOT, path));

/** The product imports these while it runs, and Node would answer in its own time. */
const BUNDLED = /^file-type$/;

/**
 * Bundles the product's source with the simulation, and returns the code, which exports `simulate`.
 * A patch is `{ file, find, put }`, and it is an error unless the file has `find` exactly once.
 */
export async function bundle(patches = []) {
  const patched = new Map();
  for (const { file, find, put } of patches) {
    const path = join(ROOT, file);
    const parts = (patched.get(path) ?? (await readFile(path, 'utf8'))).split(find);
    if (parts.length !== 2) throw new Error(`A plant no longer applies: ${file} must have this once: ${find}`);
    patched.set(path, parts.join(put));
  }
  const setup = (builder) => {
    builder.onResolve({ filter: /\.ts$/ }, ({ path, resolveDir }) => {
      if (resolveDir.startsWith(HERE) || !REPLACED.includes(resolve(resolveDir, path))) return undefined;
      return { path: join(HERE, 'stand-ins', `${basename(path, '.ts')}.js`) };
    });
    builder.onResolve({ filter: /^[@\w]/ }, ({ path }) => (BUNDLED.test(path) ? undefined : { external: true }));
    builder.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const contents = patched.get(path);
      patched.delete(path);
      return contents && { contents, loader: 'ts' };
    });
  };
  const { outputFiles } = await build({
    entryPoints: [join(HERE, 'world.js')],
    inject: [join(HERE, 'stand-ins/math.js')],
    outdir: CACHE,
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
    target: 'node20',
    plugins: [{ name: 'simulation', setup }],
  });
  if (patched.size > 0) throw new Error(`A plant no longer applies: nothing imports ${[...patched.keys()]}`);
  return outputFiles[0].text;
}

/** Returns a file with the bundle, which lasts as long as this process. It lies where its imports can be found. */
export async function save(code) {
  const file = join(CACHE, `${process.pid}.mjs`);
  await mkdir(CACHE, { recursive: true });
  await writeFile(file, code);
  process.once('exit', () => rmSync(file, { force: true }));
  return file;
}
