import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runNode } from './commands.js';

const COMPILER = 'node_modules/typescript/bin/tsc';
const BUNDLER = 'scripts/bundle-page.js';
const FINGERPRINT_FILE = 'dist/.fingerprint';

const sourcesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((path) => /\.(tsx?|css|html|svg|json)$/.test(path))
    .map((path) => join(folder, path));

/** A hash of all that the build depends on. File times would miss a deleted file, and change with every checkout. */
function fingerprint() {
  const { include } = JSON.parse(readFileSync('tsconfig.json', 'utf8'));
  const sources = [...include, 'web'].filter((folder) => existsSync(folder)).flatMap(sourcesIn);
  const hash = createHash('sha256');
  for (const path of ['tsconfig.json', 'package-lock.json', BUNDLER, ...sources.sort()]) {
    hash.update(`${path}\0${readFileSync(path)}\0`);
  }
  return hash.digest('hex');
}

export const hasCompiler = () => existsSync(COMPILER);

export const isBuilt = () => existsSync(FINGERPRINT_FILE) && readFileSync(FINGERPRINT_FILE, 'utf8') === fingerprint();

export async function build() {
  console.error('Building.');
  // Taken first, so that a file saved during the build is built next time.
  const built = fingerprint();
  // The compiler leaves the output of deleted sources behind.
  rmSync('dist', { recursive: true, force: true });
  // Types are checked by `npm run typecheck`. A wrong one should not keep the server, or a test, from running.
  runNode(COMPILER, '--noCheck');
  // Loaded only now, because the bundler may just have been installed.
  const { bundlePage } = await import('./bundle-page.js');
  await bundlePage('dist/web');
  // npm sets this only when it links the command, so a rebuild would break `npm link`.
  chmodSync('dist/app/cli.js', 0o755);
  writeFileSync(FINGERPRINT_FILE, built);
}
