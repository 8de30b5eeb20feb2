import { z } from 'zod';
import { type ProviderConfig, providerConfigSchema } from '../providers/index.ts';
import { describeIssues, explainIssue } from '../src/protocol/problems.ts';
import { ConfigError } from '../src/support/errors.ts';
import type { ToolPolicy } from '../src/tools/tool.ts';
import { policySchema } from '../tools/config.ts';
import { type ToolDefinition, toolDefinitionSchema } from '../tools/function-tool.ts';
import { type McpServerConfig, mcpServersSchema } from '../tools/mcp/index.ts';

/** What the config file exports. */
export interface Config {
  providers?: Record<string, ProviderConfig>;
  tools?: (ToolDefinition | ToolDefinition<unknown>)[];
  mcpServers?: Record<string, McpServerConfig>;
  toolPolicy?: Record<string, ToolPolicy>;
}

/** Returns its argument. It exists to give an editor the types. */
export function defineConfig(config: Config): Config {
  return config;
}

const configSchema = z.strictObject({
  providers: z.record(z.string(), providerConfigSchema).default({}),
  tools: z.array(toolDefinitionSchema).default([]),
  mcpServers: mcpServersSchema.default({}),
  toolPolicy: z.record(z.string(), policySchema).default({}),
});

export type CheckedConfig = z.output<typeof configSchema>;

/** `source` is what to call the config in an error. */
export function checkConfig(config: unknown, source: string): CheckedConfig {
  const result = configSchema.safeParse(config, { error: explainIssue });
  if (result.success) return result.data;
  throw new ConfigError(
    describeIssues(result.error.issues)
      .map((problem) => `${source}: ${problem}`)
      .join('\n'),
  );
}
