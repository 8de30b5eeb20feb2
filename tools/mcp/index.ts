import type { ToolSource } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { type McpServerConfig, sourceNameOf } from './config.ts';
import { McpSource } from './source.ts';
import { targetOf } from './target.ts';

export { type McpServerConfig, mcpServersSchema } from './config.ts';
export { withPastedServers } from './other-hosts.ts';

export function mcpSources(servers: Record<string, McpServerConfig>, environment: ToolEnvironment): ToolSource[] {
  return Object.entries(servers)
    .filter(([, { disabled, enabled }]) => !disabled && enabled !== false)
    .map(([key, config]) => {
      const name = sourceNameOf(key);
      return new McpSource(name, targetOf(key, config, environment), environment.logger.child({ source: name }));
    });
}
