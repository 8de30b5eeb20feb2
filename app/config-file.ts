import { spawnSync } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse as parseJsonc, printParseErrorCode, visit } from 'jsonc-parser';
import { unquoted } from '../src/support/as-delivered.ts';
import { readTextFile } from '../src/support/decode.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';

export const CONFIG_FILES = ['mjs', 'js', 'ts', 'json'].map((extension) => `stepstream.config.${extension}`);

export function findConfigFile(setting = ''): string | undefined {
  const named = unquoted(setting);
  if (named) {
    if (!existsSync(named)) throw new ConfigError(`STEPSTREAM_CONFIG: there is no file ${resolve(named)}.`);
    return named;
  }
  const found = CONFIG_FILES.filter((name) => existsSync(name));
  if (found.length > 1)
    throw new ConfigError(`Both ${found.join(' and ')} exist. Remove one, or name one in STEPSTREAM_CONFIG.`);
  return found[0];
}

export async function readConfigFile(path: string): Promise<unknown> {
  if (/\.jsonc?$/i.test(path)) return readJson(path);
  try {
    const exported = await importModule(resolve(path));
    return exported.default ?? { ...exported };
  } catch (error) {
    const place = await placeOf(error, resolve(path));
    throw new ConfigError(`${path} cannot be loaded: ${messageOf(error)}${place}`, { cause: error });
  }
}

/** The lines of the user's own files that led to an error, or nothing if those are not known. */
async function placeOf(error: unknown, config: string): Promise<string> {
  const { Imports } = await import('./imports.ts');
  const files = [...new Imports().versionsFrom(realpathSync(config)).keys()];
  const placesIn = (text = '') =>
    text.split('\n').flatMap((line) => {
      const file = files.find((each) => line.includes(`${each}:`) || line.includes(`${pathToFileURL(each)}:`));
      const number = /:(\d+)(:\d+)?\)?\s*$/.exec(line)?.[1];
      return file && number ? `\n    at ${relative('.', file)}:${number}` : [];
    });
  const places = placesIn(error instanceof Error ? error.stack : '');
  // Node tells where a module's syntax is wrong only as it exits.
  if (places.length === 0 && error instanceof SyntaxError)
    for (const file of files.filter((each) => /\.m?js$/.test(each)))
      places.push(...placesIn(spawnSync(process.execPath, ['--check', file], { encoding: 'utf8' }).stderr));
  return [...new Set(places)].join('');
}

async function importModule(path: string): Promise<{ default?: unknown }> {
  if (path.endsWith('.mjs')) return import(pathToFileURL(path).href);
  // jiti takes TypeScript on Node 20, and `export default` in a folder that is not an ES module package.
  const { createJiti } = await import('jiti');
  return createJiti(path, { fsCache: false, interopDefault: false }).import(path);
}

function readJson(path: string): unknown {
  const text = readTextFile(path);
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const refuse = (line: number, column: number, cause: string) => {
    throw new ConfigError(`${path}:${line + 1}:${column + 1}: ${cause}`);
  };
  // As READMEs show a part of an editor's settings.
  if (/^\s*"[^"\n]*"\s*:/.test(text)) refuse(0, 0, 'the outer braces are missing. Put { before this, and } after it');
  const keys: Set<string>[] = [];
  visit(
    text,
    {
      onObjectBegin: () => void keys.push(new Set()),
      onObjectEnd: () => void keys.pop(),
      // The second would silently replace the first, approvals and all.
      onObjectProperty(key, _offset, _length, line, column) {
        if (keys.at(-1)?.has(key)) refuse(line, column, `"${key}" is given twice`);
        keys.at(-1)?.add(key);
      },
      onError: (error, _offset, _length, line, column) =>
        refuse(
          line,
          column,
          printParseErrorCode(error)
            .replace(/\B[A-Z]/g, ' $&')
            .toLowerCase(),
        ),
    },
    options,
  );
  return parseJsonc(text, [], options) ?? {};
}
