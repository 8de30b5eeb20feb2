import { existsSync, readFileSync } from 'node:fs';
import { runNpm } from './commands.js';

const packagesIn = (lockfile) => (existsSync(lockfile) ? JSON.parse(readFileSync(lockfile, 'utf8')).packages : {});

/** Compares the lockfile with npm's own record of what it installed, so an install made by hand counts too. */
export function isInstalled({ dev }) {
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(([path, wanted]) => {
    if (path === '' || (wanted.dev && !dev)) return true;
    // Most optional packages are binaries for other platforms.
    return installed[path] ? installed[path].version === wanted.version : wanted.optional;
  });
}

export function install() {
  console.error('Installing dependencies.');
  // With NODE_ENV=production npm would leave out the compiler.
  // On Node 20 it would also warn of each package that asks for a later one, though the tests pass there.
  runNpm('ci', '--include=dev', '--no-audit', '--no-fund', '--loglevel=error');
}
