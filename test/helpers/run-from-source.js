import { basename, dirname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { bundlePage } from '../../scripts/bundle-page.js';

const BUILT_FILE = /new URL\('(\.\/[\w-]*worker\.js|\.\.\/web\/)', import\.meta\.url\)/;

/**
 * A Vite plugin. The source names two things that only a build has: the scripts of worker threads, and the chat page.
 * This makes each from its source when a test first loads the file that names it.
 */
export function runFromSource(project) {
  const cache = resolve('node_modules/.cache/stepstream', project.replace(':', '-'));
  return {
    name: 'run-from-source',
    enforce: 'pre',
    async transform(code, file) {
      const [reference, path] = (file.endsWith('.ts') && BUILT_FILE.exec(code)) || [];
      if (!reference) return undefined;
      const output = join(
        cache,
        basename(file, '.ts'),
        basename(dirname(file)),
        path.endsWith('/') ? '/' : 'worker.mjs',
      );
      const inputs = await (path.endsWith('/') ? bundlePage(output) : bundleWorker(join(dirname(file), path), output));
      for (const input of inputs) this.addWatchFile(resolve(input));
      return { code: code.replace(reference, `new URL('${pathToFileURL(output)}')`), map: null };
    },
  };
}

async function bundleWorker(script, outfile) {
  const { metafile } = await build({
    entryPoints: [script.replace(/js$/, 'ts')],
    outfile,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    metafile: true,
  });
  return Object.keys(metafile.inputs);
}
