import { readFileSync, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { createJiti } from 'jiti';

const SPECIFIER = /\b(?:from|import|require)\s*\(?\s*['"]([^'"\n]+)['"]/g;

/**
 * A module, and all of the user's own files that it leads to. They are found in the text and not by loading it,
 * so a module that cannot be loaded has them too. A name that is computed is missed.
 */
export class Imports {
  readonly #jiti = createJiti(import.meta.url);
  /** What each file imports, as of its last version. Where a name leads is not yet known for a file that is missing. */
  readonly #read = new Map<string, { version: string; targets: Map<string, string | undefined> }>();

  /** Each file, with a text that changes when it does. */
  versionsFrom(entry: string): Map<string, string> {
    const versions = new Map([[entry, versionOf(entry)]]);
    for (const [file, version] of versions) {
      for (const target of version ? this.#targetsOf(file, version) : [])
        if (!versions.has(target)) versions.set(target, versionOf(target));
    }
    return versions;
  }

  #targetsOf(file: string, version: string): string[] {
    const known = this.#read.get(file);
    const targets =
      known?.version === version ? known.targets : new Map(namesIn(file).map((name) => [name, undefined]));
    this.#read.set(file, { version, targets });
    for (const [name, target] of targets)
      if (!target || !versionOf(target)) targets.set(name, this.#resolve(name, file));
    return [...targets.values()].flatMap((target) => (target && !/[\\/]node_modules[\\/]/.test(target) ? target : []));
  }

  #resolve(name: string, parent: string): string | undefined {
    const url = this.#jiti.esmResolve(name, { parentURL: parent, try: true });
    return url?.startsWith('file:') ? fileURLToPath(url) : undefined;
  }
}

/** Empty for a file that is not there. */
export function versionOf(file: string): string {
  const stats = statSync(file, { throwIfNoEntry: false });
  return stats?.isFile() ? `${stats.mtimeMs} ${stats.size}` : '';
}

function namesIn(file: string): string[] {
  if (!/\.[cm]?[jt]sx?$/.test(file)) return [];
  const names = [...readFileSync(file, 'utf8').matchAll(SPECIFIER)].map(([, name = '']) => name);
  // Where this package is linked, it lies outside node_modules.
  return names.filter((name) => !/^(node:|stepstream(\/|$))/.test(name));
}
