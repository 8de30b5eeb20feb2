import { expect, test } from 'vitest';
import { checkConfig } from '../../../app/config.ts';
import { targetOf } from '../../../tools/mcp/target.ts';

const variable = (inside) => `\${${inside}}`;

function load(config) {
  const warnings = [];
  const logger = { warn: ({ placeholder }) => warnings.push(placeholder) };
  const { m } = checkConfig(config, 'config').mcpServers;
  return { ...targetOf('m', m, { env: { PAT: 'sesame' }, baseDir: '.', network: {}, logger }), warnings };
}

const CHILD = { command: 'npx', args: ['-y', 'pkg'], env: { TOKEN: 'sesame' } };
const entry = { ...CHILD, env: { TOKEN: variable('env:PAT') } };
const listed = { type: 'local', command: ['npx', '-y', 'pkg'], environment: { TOKEN: '{env:PAT}' }, enabled: true };

test.each([
  ['VS Code', { servers: { m: { type: 'stdio', ...entry } } }],
  ['VS Code, after its inputs', { inputs: [{ id: 'unused' }], servers: { m: entry } }],
  ["VS Code's settings", { mcp: { inputs: [], servers: { m: entry } } }],
  ['OpenCode 1', { $schema: 'https://schema.example', mcp: { m: listed } }],
  ['OpenCode 2', { mcp: { servers: { m: listed } } }],
  ['Zed', { context_servers: { m: { source: 'custom', ...entry } } }],
  ['an older Zed', { context_servers: { m: { command: { ...entry, path: 'npx' }, settings: {} } } }],
  ['Amp', { 'amp.mcpServers': { m: entry } }],
  ['Copilot CLI', { mcpServers: { m: { type: 'local', tools: ['*'], ...entry } } }],
  ['Warp', { mcpServers: { m: { ...entry, working_directory: null, start_on_launch: true } } }],
  ['Windows', { mcpServers: { m: { ...entry, command: 'cmd', args: ['/c', 'npx', '-y', 'pkg'] } } }],
])('a block for %s works', (_, config) => {
  expect(load(config)).toMatchObject({ ...CHILD, warnings: [] });
});

test('remote entries work in their spellings', () => {
  const url = 'https://mcp.example/mcp';
  expect(load({ mcp: { m: { type: 'remote', url } } }).transport).toBe('either');
  expect(load({ mcp_servers: { m: { url, transportType: 'sse', http_headers: { a: 'b' } } } })).toMatchObject({
    transport: 'sse',
    headers: { a: 'b' },
  });
  expect(load({ servers: { m: { url, requestInit: { headers: { a: 'b' } } } } }).headers).toEqual({ a: 'b' });
});

test("an argument may name one of the entry's variables", () => {
  const m = { command: 'npx', args: [`Authorization:${variable('AUTH')}`], env: { AUTH: 'Bearer $PAT' } };
  expect(load({ mcpServers: { m } }).args).toEqual(['Authorization:Bearer sesame']);
});

test('placeholders are named in the log', () => {
  const m = { command: 'npx', args: ['--api-key', 'YOUR_API_KEY'], env: { TOKEN: '<YOUR_TOKEN>' } };
  expect(load({ mcpServers: { m } }).warnings).toEqual(['YOUR_API_KEY', '<YOUR_TOKEN>']);
  expect(load({ servers: { m: { url: 'https://mcp.example/{organization}' } } }).warnings).toEqual(['{organization}']);
});

test.each([
  [
    { servers: { m: { ...entry, args: [variable('input:gh.api-key')] } } },
    `Write ${variable('GH_API_KEY')} in its place`,
  ],
  [{ Context7: entry }, 'Put it in "mcpServers": { "Context7"'],
  [entry, 'Put it in "mcpServers": { "NAME"'],
  [{ servers: { m: entry }, mcpServers: { m: entry } }, 'Two MCP servers are named "m"'],
])('%j is told what to change', (config, advice) => {
  expect(() => load(config)).toThrow(advice);
});
