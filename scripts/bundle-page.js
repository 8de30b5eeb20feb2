import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

/** Bundles web/ into a folder, which is then all that the server needs of the chat page. Returns its own sources. */
export async function bundlePage(outdir) {
  const { metafile } = await build({
    entryPoints: [
      { in: 'web/main.tsx', out: 'page' },
      { in: 'web/styles/page.css', out: 'page' },
      'web/index.html',
      'web/icon.svg',
    ],
    outdir,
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

  const inputs = Object.keys(metafile.inputs);
  const packages = inputs.flatMap((path) => /.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []);
  const licenses = [...new Set(packages)].map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    return `# ${folder.split('node_modules/').at(-1)}\n\n${readFileSync(join(folder, file), 'utf8')}`;
  });
  writeFileSync(join(outdir, 'licenses.txt'), licenses.join('\n\n'));
  return inputs.filter((path) => !path.includes('node_modules'));
}
