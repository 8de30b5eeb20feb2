import type { Logger } from 'pino';
import { ToolRegistry } from '../src/tools/registry.ts';
import { builtinTools } from '../tools/builtin/index.ts';
import { functionTool } from '../tools/function-tool.ts';
import { httpTool } from '../tools/http/index.ts';
import { mcpSources } from '../tools/mcp/index.ts';
import { openApiSource } from '../tools/openapi/index.ts';
import type { Setup } from './runtime.ts';

/** Every tool that the settings and the config name. Sources are not yet connected. */
export function createRegistry({ env, settings, config, baseDir }: Setup, logger: Logger): ToolRegistry {
  const environment = { env, baseDir, logger };
  const tools = [
    ...builtinTools(settings.BUILTIN_TOOLS, environment),
    ...config.tools.map(functionTool),
    ...config.httpTools.map((definition) => httpTool(definition, environment)),
  ];
  const sources = [
    ...Object.entries(config.openapi).map(([name, api]) => openApiSource(name, api, environment)),
    ...mcpSources(config.mcpServers, environment),
  ];
  return new ToolRegistry(tools, sources, config.toolPolicy);
}
