import { setTimeout as sleep } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { z } from 'zod';
import { note, text } from './handler.js';

// A server of the 2025 era, made with the MCP project's own SDK, whose questions are requests of its own.

const server = new McpServer({ name: 'asking', version: '1' });
const requestedSchema = { type: 'object', properties: { word: { type: 'string' } }, required: ['word'] };
const inputSchema = z.object({ who: z.string(), afterMs: z.number().default(0), timeout: z.number().optional() });

server.registerTool('ask', { inputSchema }, async ({ who, afterMs, timeout }, { mcpReq }) => {
  note(`ask ${who}`);
  mcpReq.signal.addEventListener('abort', () => note(`cancelled ${who}`));
  await sleep(afterMs);
  const { action, content } = await mcpReq.elicitInput({ message: `A word, ${who}?`, requestedSchema }, { timeout });
  return text(`${who}: ${content?.word ?? action}`);
});
server.registerTool('hang', {}, () => {
  note('hang');
  return new Promise(() => {});
});
let present = 0;
server.registerTool('meet', {}, async () => {
  present++;
  await sleep(300);
  return text(`${present} present`);
});
await server.connect(new StdioServerTransport());
