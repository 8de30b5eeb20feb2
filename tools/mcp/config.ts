import { z } from 'zod';
import { anyOf, quote } from '../../src/support/text.ts';
import { sourceNameSchema } from '../config.ts';
import { type HeadersConfig, headersSchema } from '../headers.ts';
import type { OAuthConfig } from './oauth/config.ts';
import { inOurSpelling } from './other-hosts.ts';

/** One entry of `mcpServers`, as Claude Desktop, Cursor and other hosts write it. */
export interface McpServerConfig {
  /** `stdio`, `http` or `sse`. Without it, `command` means stdio, and a `url` is tried with both of the others. */
  type?: string;
  transport?: string;
  command?: string;
  args?: (string | number | boolean)[];
  env?: Record<string, string | number | boolean>;
  envFile?: string;
  cwd?: string;
  url?: string;
  serverUrl?: string;
  httpUrl?: string;
  headers?: HeadersConfig;
  /** `legacy` keeps to the revisions before 2026 with a remote server that speaks both. */
  protocolVersion?: string;
  /** Only these of its tools are offered. `*` stands for any text. */
  includeTools?: string[];
  excludeTools?: string[];
  /** It is checked apart from the rest, since one that was written for another host must not stop the start. */
  oauth?: (OAuthConfig & { [other: string]: unknown }) | boolean;
  disabled?: boolean;
  enabled?: boolean;
  /** Keys that mean something only to another host are ignored. */
  [other: string]: unknown;
}

const TRANSPORTS = new Map<string, 'stdio' | 'http' | 'sse'>([
  ['stdio', 'stdio'],
  ['http', 'http'],
  ['streamablehttp', 'http'],
  ['sse', 'sse'],
]);

const transportNamed = (spelling: string) => TRANSPORTS.get(spelling.toLowerCase().replace(/[-_ ]/g, ''));

export const transportOf = ({ type, transport }: McpServerConfig) => transportNamed(type ?? transport ?? '');

export const urlOf = ({ url, serverUrl, httpUrl }: McpServerConfig) => url ?? serverUrl ?? httpUrl;

/** Under each host's name for them. */
const INCLUDING = ['includeTools', 'tools', 'enabledTools', 'enabled_tools', 'allowedTools'];
const EXCLUDING = ['excludeTools', 'disabledTools', 'disabled_tools'];

/** Whether the entry lets the server's tool of this name be offered. */
export function offeredBy(config: McpServerConfig): (name: string) => boolean {
  const isNames = (list: unknown): list is string[] =>
    Array.isArray(list) && list.every((name) => typeof name === 'string');
  const matchers = (keys: string[]) =>
    keys
      .map((key) => config[key])
      .filter(isNames)
      .filter(({ length }) => length > 0)
      .map(anyOf);
  const [including, excluding] = [matchers(INCLUDING), matchers(EXCLUDING)];
  return (name) => including.every((has) => has(name)) && !excluding.some((has) => has(name));
}

/** A dot would end the prefix of the server's tools. */
export const sourceNameOf = (key: string) => key.replaceAll('.', '_');

const transportSchema = z.string().refine(transportNamed, 'must be stdio, http or sse');
const scalarSchema = z.union([z.string(), z.number(), z.boolean()]);

const serverSchema = z
  .looseObject({
    type: transportSchema,
    transport: transportSchema,
    command: z.string().min(1),
    args: z.array(scalarSchema),
    env: z.record(z.string(), scalarSchema),
    envFile: z.string(),
    cwd: z.string(),
    url: z.string(),
    serverUrl: z.string(),
    httpUrl: z.string(),
    headers: headersSchema,
    includeTools: z.array(z.string()),
    excludeTools: z.array(z.string()),
    disabled: z.boolean(),
    enabled: z.boolean(),
  })
  .partial()
  .superRefine((server, context) => {
    const message = contradictionIn(server);
    if (message) context.addIssue({ code: 'custom', message });
  });

function contradictionIn(server: McpServerConfig): string | undefined {
  if (server.disabled || server.enabled === false) return undefined;
  const [transport, url] = [transportOf(server), urlOf(server)];
  if (server.command && url) return 'has both a command and a url; keep one';
  if (!server.command && !url) return 'needs a command or a url';
  if (transport === 'stdio' && url) return 'stdio needs a command, not a url';
  if (transport && transport !== 'stdio' && !url) return `${transport} needs a url, not a command`;
  if (server.command && typeof server.headers === 'function') return 'headers need a url; a command takes env';
  return undefined;
}

export const mcpServersSchema = z
  .record(z.string(), z.preprocess(inOurSpelling, serverSchema))
  .superRefine((servers, context) => {
    for (const key of Object.keys(servers))
      if (!sourceNameSchema.safeParse(sourceNameOf(key)).success)
        context.addIssue({ code: 'custom', message: `the name ${quote(key)} must be 1 to 100 characters, without *` });
  });
