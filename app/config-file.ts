import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parse as parseDotEnv } from 'dotenv';
import { type ParseError, parse as parseJsonc, printParseErrorCode } from 'jsonc-parser';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { readTextFile } from '../src/support/files.ts';

const CONFIG_FILES = ['mjs', 'js', 'ts', 'json'].map((extension) => `stepstream.config.${extension}`);

/** Adds `.env` to the process's environment, where the config file and its tools can see it. What is set already wins. */
export function loadDotEnv(): void {
  if (!existsSync('.env')) return;
  for (const [name, value] of Object.entries(parseDotEnv(readTextFile('.env')))) process.env[name] ??= value;
}

export function findConfigFile(named: string | undefined): string | undefined {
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
    throw new ConfigError(`${path} cannot be loaded: ${messageOf(error)}`, { cause: error });
  }
}

async function importModule(path: string): Promise<{ default?: unknown }> {
  if (path.endsWith('.mjs')) return import(pathToFileURL(path).href);
  // jiti takes TypeScript on Node 20, and `export default` in a folder that is not an ES module package.
  const { createJiti } = await import('jiti');
  return createJiti(path, { fsCache: false, interopDefault: false }).import(path);
}

function readJson(path: string): unknown {
  const text = readTextFile(path);
  const errors: ParseError[] = [];
  const value: unknown = parseJsonc(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  const [first] = errors;
  if (!first) return value ?? {};
  const lines = text.slice(0, first.offset).split('\n');
  const cause = printParseErrorCode(first.error)
    .replace(/\B[A-Z]/g, ' $&')
    .toLowerCase();
  throw new ConfigError(`${path}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: ${cause}`);
}
