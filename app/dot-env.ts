import { existsSync } from 'node:fs';
import { parse } from 'dotenv';
import { noteParsed } from '../src/support/as-delivered.ts';
import { readTextFile } from '../src/support/decode.ts';
import { ConfigError } from '../src/support/errors.ts';

const QUOTED_VALUE = /(?<==[ \t]*)("(?:\\"|[^"])*"|'[^']*'|`[^`]*`)/g;

/** Node reads these as it starts, before any code of ours can run. */
const READ_BY_NODE =
  /^(NODE_(EXTRA_CA_CERTS|OPTIONS|USE_SYSTEM_CA|USE_ENV_PROXY)|SSL_CERT_(FILE|DIR)|OPENSSL_CONF|UV_THREADPOOL_SIZE)$/;

/** Adds `.env` to the process's environment, where the config file and its tools can see it. What is set already wins. */
export function loadDotEnv(): void {
  if (!existsSync('.env')) return;
  const text = readTextFile('.env');
  checkLines(text);
  for (const [name, value] of Object.entries(parse(text))) {
    if (process.env[name] !== undefined) continue;
    process.env[name] = value;
    noteParsed(value);
    if (value && READ_BY_NODE.test(name))
      console.error(`.env: ${name} has no effect here, because Node reads it first. Set it in the environment.`);
  }
}

/** What `.env` says, unchecked. */
export function peekDotEnv(): Record<string, string> {
  try {
    return parse(readTextFile('.env'));
  } catch {
    return {};
  }
}

/** dotenv ignores what it cannot read, and a key that is lost or cut in silence is hard to find. */
function checkLines(text: string): void {
  const uncommented = text.replace(/^\s*?#.*$/gm, (comment) => comment.replace(/.+/g, ''));
  const lines = uncommented.replace(QUOTED_VALUE, (value) => ` ${value.replace(/[^\r\n]+/g, '#')}`).split(/\r\n|\r|\n/);
  for (const [at, line] of lines.entries()) {
    const fault = faultIn(line.trim());
    if (fault) throw new ConfigError(`.env:${at + 1}: ${fault}`);
  }
}

function faultIn(line: string): string | undefined {
  if (!line || line.startsWith('#')) return undefined;
  const [, name, value = ''] = /^(?:export\s+)?([\w.-]+)\s*(?:=|:\s)(.*)$/.exec(line) ?? [];
  if (!name) return 'write each setting as NAME=value.';
  if (/^\s*["'“‘]/.test(value)) return `the value of ${name} needs straight quotes, at both ends.`;
  return /^\s*[^\s#]+#/.test(value) ? `the value of ${name} has a # in it, so it needs quotes.` : undefined;
}
