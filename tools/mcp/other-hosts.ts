import { isObject, type JsonObject } from '../../src/support/json.ts';

// A server's README has its block in the spelling of VS Code, Zed, OpenCode or another host. Each is read as ours.

const BLOCK_NAMES = ['servers', 'mcp', 'context_servers', 'mcp_servers', 'amp.mcpServers', 'mcp.servers'];
const KEYS: Record<string, string> = {
  environment: 'env',
  http_headers: 'headers',
  working_directory: 'cwd',
  transportType: 'transport',
};

/** A config with the servers of other hosts' blocks among its `mcpServers`. Throws where two have one name. */
export function withPastedServers(config: unknown, ownKeys: string[]): unknown {
  if (!isObject(config)) return config;
  const bare = Object.keys(config).find(
    (key) => !BLOCK_NAMES.includes(key) && !ownKeys.includes(key) && isEntry(config[key]),
  );
  if (bare || isEntry(config))
    throw new Error(`This is the entry of an MCP server. Put it in "mcpServers": { "${bare ?? 'NAME'}": { … } }.`);
  const names = BLOCK_NAMES.filter((name) => isObject(config[name]));
  if (names.length === 0 && !Array.isArray(config.inputs)) return config;
  const blocks = [config.mcpServers ?? {}, ...names.map((name) => serversIn(config[name] as JsonObject))];
  const servers = blocks.flatMap((block) => Object.entries(block));
  const twice = servers.find(([name], at) => servers.findIndex(([other]) => other === name) < at);
  if (twice) throw new Error(`Two MCP servers are named "${twice[0]}".`);
  // `inputs` are an editor's prompts. An entry that uses one is told what to write in its place.
  const rest = Object.entries(config).filter(([key]) => ![...names, 'inputs', '$schema'].includes(key));
  return { ...Object.fromEntries(rest), mcpServers: Object.fromEntries(servers) };
}

const isEntry = (value: unknown) =>
  isObject(value) && ['command', 'url', 'serverUrl', 'httpUrl'].some((key) => typeof value[key] === 'string');

const serversIn = (block: JsonObject): JsonObject =>
  isObject(block.servers) && !isEntry(block.servers) ? block.servers : block;

export function inOurSpelling(entry: unknown): unknown {
  if (!isObject(entry)) return entry;
  const renamed = Object.entries(entry).flatMap(([key, value]) =>
    value === null ? [] : [[Object.hasOwn(KEYS, key) && !(String(KEYS[key]) in entry) ? KEYS[key] : key, value]],
  );
  const server: JsonObject = Object.fromEntries(renamed);
  const { command, args = [] } = server;
  if (isObject(command))
    Object.assign(server, { command: command.path, args: command.args, env: command.env ?? undefined });
  if (Array.isArray(command)) Object.assign(server, { command: command[0], args: [command.slice(1), args].flat() });
  // A block for Windows starts `npx` so.
  if (process.platform !== 'win32' && command === 'cmd' && Array.isArray(args) && args[0] === '/c')
    Object.assign(server, { command: args[1], args: args.slice(2) });
  if (isObject(server.requestInit)) server.headers ??= server.requestInit.headers;
  if (server.type === 'local' || server.type === 'remote') delete server.type;
  return server;
}
