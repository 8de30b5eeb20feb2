// Bundles web/ into dist/web, which is all that the server needs of the chat page.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const { metafile } = await build({
  entryPoints: [
    { in: 'web/main.tsx', out: 'page' },
    { in: 'web/styles/page.css', out: 'page' },
    'web/index.html',
    'web/icon.svg',
  ],
  outdir: 'dist/web',
  loader: { '.html': 'copy', '.svg': 'copy' },
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2023',
  mainFields: ['module', 'main'],
  banner: { js: '/*! The licences of the bundled packages are in licenses.txt. */' },
  metafile: true,
  logLevel: 'warning',
});

const packages = Object.keys(metafile.inputs).flatMap(
  (path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
);
const licenses = [...new Set(packages)].map((folder) => {
  const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  return `# ${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(folder, file), 'utf8')}`;
});
writeFileSync('dist/web/licenses.txt', licenses.join('\n\n'));
