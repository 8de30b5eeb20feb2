import type { Connector } from '../../src/service/connections.ts';
import type { ToolSource } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { type McpServerConfig, sourceNameOf } from './config.ts';
import { accessTo } from './oauth/access.ts';
import { McpSource } from './source.ts';
import { targetOf } from './target.ts';

export { type McpServerConfig, mcpServersSchema } from './config.ts';
export { withPastedServers } from './other-hosts.ts';

export function mcpSources(servers: Record<string, McpServerConfig>, environment: ToolEnvironment): ToolSource[] {
  return Object.entries(servers)
    .filter(([, { disabled, enabled }]) => !disabled && enabled !== false)
    .map(([key, config]) => {
      const name = sourceNameOf(key);
      const logger = environment.logger.child({ source: name });
      const target = targetOf(key, config, environment);
      return new McpSource(name, target, accessTo(name, target, config.oauth, { ...environment, logger }), logger);
    });
}

/** Of the sources to which each owner signs in. */
export const connectorsOf = (sources: readonly ToolSource[]): Connector[] =>
  sources.flatMap((source) => (source instanceof McpSource && source.access.owners?.signIns) || []);
