import { statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { parse as parseDotEnv } from 'dotenv';
import type { Dispatcher } from 'undici';
import { unquoted } from '../../src/support/as-delivered.ts';
import { readTextFile } from '../../src/support/decode.ts';
import { ConfigError, messageOf } from '../../src/support/errors.ts';
import { isWebUrl } from '../../src/support/urls.ts';
import type { ToolEnvironment } from '../environment.ts';
import type { HeadersConfig } from '../headers.ts';
import { type McpServerConfig, offeredBy, transportOf, urlOf } from './config.ts';
import type { Credentials } from './oauth/credentials.ts';

/** Where a server is, with every variable filled in. */
export type Target = (ChildTarget | RemoteTarget) & { offers(tool: string): boolean };

export interface ChildTarget {
  transport: 'stdio';
  command: string;
  args: string[];
  env: Record<string, string>;
  cwd: string;
}

/** `auto` tries the revision of 2026 first. */
export type Era = 'legacy' | 'auto';

export interface RemoteTarget {
  transport: 'http' | 'sse' | 'either';
  era: Era;
  url: URL;
  headers: HeadersConfig;
  dispatcher: Dispatcher;
  credentials?: Credentials;
}

const VARIABLE = /\$\{(?:(env|input):)?([A-Za-z_][\w-]*?|(?<=input:)[^}]+|\/)(?::-([^}]*))?\}/g;

/** Only as a whole value, or after a scheme such as `Bearer`: elsewhere a `$` may be part of a password. */
const BARE_VARIABLE = /^(\w+ )?\$([A-Z_][A-Z\d_]*)$/;

/** OpenCode's spelling. */
const BRACED_VARIABLE = /(?<!\$)\{env:(\w+)\}/g;

const PLACEHOLDER =
  /<your[\w -]*>|\byour[_-][\w-]*(?:key|token|here)\b|\/path\/to\/|\/Users\/username\b|(?<=\/)\{[\w-]+\}/gi;

export function targetOf(key: string, config: McpServerConfig, environment: ToolEnvironment): Target {
  try {
    const url = urlOf(config);
    const place = url ? remoteTarget(url, config, environment) : childTarget(config, environment);
    for (const placeholder of new Set(JSON.stringify(config).match(PLACEHOLDER)))
      environment.logger.warn({ source: key, placeholder }, 'MCP entry still has a placeholder from its README');
    return { ...place, offers: offeredBy(config) };
  } catch (error) {
    throw new ConfigError(`mcpServers.${key}: ${messageOf(error)}`);
  }
}

function childTarget(config: McpServerConfig, environment: ToolEnvironment): ChildTarget {
  const fill = (text: unknown) => expand(String(text), environment);
  const path = (text: string) => resolve(environment.baseDir, fill(text));
  const cwd = path(config.cwd ?? '.');
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new Error(`cwd: there is no folder ${cwd}.`);
  const fromFile = config.envFile ? parseDotEnv(readTextFile(path(config.envFile))) : {};
  const env = { ...fromFile, ...expandValues(config.env, environment) };
  // As mcp-remote's README has it, an argument may name one of the entry's own variables.
  const withOwn = { ...environment, env: { ...env, ...environment.env } };
  return {
    transport: 'stdio',
    command: fill(config.command),
    args: (config.args ?? []).map((arg) => expand(String(arg), withOwn)),
    env,
    cwd,
  };
}

function remoteTarget(address: string, config: McpServerConfig, environment: ToolEnvironment): RemoteTarget {
  // No message repeats the address, since many carry a key.
  const url = URL.parse(expand(address, environment));
  if (!url || !isWebUrl(url)) throw new Error('url must be an http:// or https:// address.');
  if (url.username || url.password) throw new Error('url must not hold a password. Use an Authorization header.');
  const transport = transportOf(config);
  return {
    transport: transport === 'http' || transport === 'sse' ? transport : 'either',
    era: config.protocolVersion === 'legacy' ? 'legacy' : 'auto',
    url,
    dispatcher: environment.network.dispatcher,
    headers: typeof config.headers === 'function' ? config.headers : expandValues(config.headers, environment),
  };
}

function expandValues(values: Record<string, unknown> | undefined, environment: ToolEnvironment) {
  const fill = (value: unknown) =>
    expand(
      String(value).replace(BARE_VARIABLE, (_, scheme = '', name) => `${scheme}$\{${name}}`),
      environment,
    );
  return Object.fromEntries(Object.entries(values ?? {}).map(([name, value]) => [name, fill(value)]));
}

export function expand(text: string, { env, baseDir }: ToolEnvironment): string {
  const editorVariables = new Map([
    ['workspaceFolder', baseDir],
    ['workspaceFolderBasename', basename(baseDir)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  return text
    .replace(BRACED_VARIABLE, '$$$&')
    .replace(VARIABLE, (whole, scope: string | undefined, name: string, fallback: string | undefined) => {
      if (scope === 'input') {
        const variable = name.toUpperCase().replace(/\W/g, '_');
        throw new Error(
          `${whole} is a prompt in an editor. Write $\{${variable}} in its place, and set that environment variable.`,
        );
      }
      const value = editorVariables.get(name) ?? (env[name] && unquoted(env[name]));
      if (fallback !== undefined) return value || fallback;
      if (value === undefined) throw new Error(`the environment variable ${name} is not set.`);
      return value;
    });
}
