import { z } from 'zod';
import { type ProviderConfig, providerConfigSchema } from '../providers/index.ts';
import type { Authenticate, AuthenticateOption } from '../routes/authenticate.ts';
import type { Hooks } from '../src/hooks/hooks.ts';
import { hooksSchema } from '../src/hooks/schema.ts';
import type { ModelFacts } from '../src/model/catalog.ts';
import { type AgentConfig, agentSchema } from '../src/policy/agents.ts';
import { type RoleConfig, rolesSchema } from '../src/policy/roles.ts';
import { describeIssues, explainIssue } from '../src/protocol/problems.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import type { ToolPolicy } from '../src/tools/tool.ts';
import { functionSchema, policySchema, sourceNameSchema } from '../tools/config.ts';
import { type ToolDefinition, type TypedTool, toolDefinitionSchema } from '../tools/function-tool.ts';
import { type HostedToolsConfig, hostedToolsSchema } from '../tools/hosted.ts';
import { type HttpToolDefinition, httpToolSchema } from '../tools/http/index.ts';
import { type McpServerConfig, mcpServersSchema, withPastedServers } from '../tools/mcp/index.ts';
import { type OpenApiConfig, openApiSchema } from '../tools/openapi/index.ts';
import { type WebhookConfig, webhooksSchema } from './webhooks/config.ts';

/** What the config file exports. */
export interface Config extends AuthenticateOption {
  providers?: Record<string, ProviderConfig>;
  tools?: (ToolDefinition | TypedTool)[];
  httpTools?: HttpToolDefinition[];
  openapi?: Record<string, OpenApiConfig>;
  mcpServers?: Record<string, McpServerConfig>;
  hostedTools?: HostedToolsConfig;
  toolPolicy?: Record<string, ToolPolicy>;
  /** By `provider/model`, or a pattern. */
  models?: Record<string, ModelFacts>;
  agents?: Record<string, AgentConfig>;
  roles?: Record<string, RoleConfig>;
  hooks?: Hooks;
  webhooks?: WebhookConfig[];
}

/** Returns its argument. It exists to give an editor the types. */
export function defineConfig(config: Config): Config {
  return config;
}

const rate = z.number().nonnegative();

const rates = z.strictObject({
  input: rate,
  output: rate,
  cachedInput: rate.optional(),
  cacheWrite: rate.optional(),
  longCacheWrite: rate.optional(),
});

const modelFactsSchema = z.strictObject({
  contextWindow: z.int().min(512).optional(),
  price: rates.extend({ longPrompt: rates.extend({ above: z.int().positive() }).optional() }).optional(),
  cache: z.enum(['short', 'mixed', 'long', 'off']).optional(),
  options: z.record(z.string(), z.unknown()).optional(),
});

const configSchema = z.strictObject({
  providers: z.record(z.string(), providerConfigSchema).default({}),
  tools: z.array(toolDefinitionSchema).default([]),
  httpTools: z.array(httpToolSchema).default([]),
  openapi: z.record(sourceNameSchema, openApiSchema).default({}),
  mcpServers: mcpServersSchema.default({}),
  hostedTools: hostedToolsSchema.default({}),
  toolPolicy: z.record(z.string(), policySchema).default({}),
  models: z.record(z.string(), modelFactsSchema).default({}),
  agents: z.record(z.string(), agentSchema).default({}),
  roles: rolesSchema.default({}),
  authenticate: functionSchema<Authenticate>().optional(),
  hooks: hooksSchema.default({}),
  webhooks: webhooksSchema.default([]),
});

export type CheckedConfig = z.output<typeof configSchema>;

/** `source` is what to call the config in an error. */
export function checkConfig(config: unknown, source: string): CheckedConfig {
  let respelled: unknown;
  try {
    respelled = withPastedServers(config, Object.keys(configSchema.shape));
  } catch (error) {
    throw new ConfigError(`${source}: ${messageOf(error)}`);
  }
  const result = configSchema.safeParse(respelled, { error: explainIssue });
  if (result.success) return result.data;
  throw new ConfigError(
    describeIssues(result.error.issues)
      .map((problem) => `${source}: ${problem}`)
      .join('\n'),
  );
}
