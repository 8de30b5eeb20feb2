export { type ModelRequest, type ModelSink, type Provider, ProviderError } from '../src/model/provider.ts';
export type { RunEvent, Step } from '../src/protocol/events.ts';
export type { ToolContext } from '../src/tools/tool.ts';
export { defineTool, type ToolDefinition } from '../tools/function-tool.ts';
export { type Config, defineConfig } from './config.ts';
export { createEngine, type Engine } from './library.ts';
export { createServer, type Server } from './server.ts';
export type { Options } from './setup.ts';
