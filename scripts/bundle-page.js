import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

// The server has a route for each file at the top, and one for all of `bundle/`, where anything new belongs.
const ENTRY_POINTS = [
  'web/index.html',
  'web/console.html',
  'web/icon.svg',
  { in: 'web/main.tsx', out: 'page' },
  { in: 'web/styles/page.css', out: 'page' },
  { in: 'web/console/main.tsx', out: 'bundle/console' },
  { in: 'web/styles/console.css', out: 'bundle/console' },
  { in: 'katex/dist/katex.min.css', out: 'bundle/maths' },
];

/** Bundles web/ into a folder, which is then all that the server needs of the pages. Returns its own sources. */
export async function bundlePage(outdir) {
  const { metafile } = await build({
    entryPoints: ENTRY_POINTS,
    outdir,
    loader: { '.html': 'copy', '.svg': 'copy', '.woff2': 'file', '.woff': 'empty', '.ttf': 'empty' },
    bundle: true,
    // What is behind an `import()` is fetched when it is first needed.
    splitting: true,
    chunkNames: 'bundle/[name]-[hash]',
    assetNames: 'bundle/[name]-[hash]',
    minify: true,
    format: 'esm',
    target: 'es2023',
    mainFields: ['module', 'main'],
    banner: { js: '/*! The licences of the bundled packages are in assets/licenses.txt. */' },
    metafile: true,
    logLevel: 'warning',
  });

  mkdirSync(join(outdir, 'bundle'), { recursive: true });
  const inputs = Object.keys(metafile.inputs);
  const packages = inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const licenses = [...new Set(packages)].map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `# ${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(folder, file), 'utf8')}`;
  });
  writeFileSync(join(outdir, 'licenses.txt'), licenses.join('\n\n'));
  return inputs.filter((path) => !path.includes('node_modules'));
}
