import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';

/** Made with the MCP project's own SDK, to be served in the 2026 era alone. */
export function modernServer(more = {}) {
  const server = new McpServer({ name: 'modern', version: '1' });
  server.registerTool('double', { inputSchema: z.object({ n: z.number() }) }, ({ n }) => ({
    content: [],
    structuredContent: { doubled: 2 * n },
  }));
  for (const [name, run] of Object.entries(more)) server.registerTool(name, {}, run);
  return server;
}

if (process.argv[2] === 'stdio') serveStdio(() => modernServer(), { legacy: 'reject' });
