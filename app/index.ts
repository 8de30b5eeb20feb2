export type { ToolContext } from '../src/tools/tool.ts';
export { defineTool, type ToolDefinition } from '../tools/function-tool.ts';
export { type Config, defineConfig } from './config.ts';
export { createServer, type Options, type Server } from './server.ts';
