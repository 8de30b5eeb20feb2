import type { Logger } from 'pino';
import { ToolRegistry } from '../src/tools/registry.ts';
import { builtinTools } from '../tools/builtin/index.ts';
import { functionTool } from '../tools/function-tool.ts';
import { mcpSources } from '../tools/mcp/index.ts';
import type { Setup } from './runtime.ts';

/** Every tool that the settings and the config name. Sources are not yet connected. */
export function createRegistry({ env, settings, config, baseDir }: Setup, logger: Logger): ToolRegistry {
  const environment = { env, baseDir, logger };
  const tools = [...builtinTools(settings.BUILTIN_TOOLS, environment), ...config.tools.map(functionTool)];
  const sources = mcpSources(config.mcpServers, environment);
  return new ToolRegistry(tools, sources, config.toolPolicy);
}
