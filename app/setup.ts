import type { Logger } from 'pino';
import { ModelCatalog } from '../src/model/catalog.ts';
import type { Provider } from '../src/model/provider.ts';
import { Agents } from '../src/policy/agents.ts';
import type { Env } from '../src/support/env.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { ToolRegistry } from '../src/tools/registry.ts';
import { builtinTools } from '../tools/builtin/index.ts';
import type { ToolNetwork } from '../tools/environment.ts';
import { functionTool } from '../tools/function-tool.ts';
import { hostedTool } from '../tools/hosted.ts';
import { httpTool } from '../tools/http/index.ts';
import { mcpSources } from '../tools/mcp/index.ts';
import { openApiSource } from '../tools/openapi/index.ts';
import { type CheckedConfig, type Config, checkConfig } from './config.ts';
import { readSettings, type Settings } from './settings.ts';

/** Everything that the operator has said. */
export interface Setup {
  env: Env;
  settings: Settings;
  config: CheckedConfig;
  /** Where the config's relative paths start. */
  baseDir: string;
}

/** The fields of the config file, and the settings. */
export interface Options extends Config {
  /** The settings, by the names of their variables. The default is `process.env`. */
  env?: Env;
}

const KEY_SETTINGS = /^(API_KEYS|JWT_(SECRET|JWKS_URL|ISSUER|AUDIENCE|AUDIENCE_CLAIM))$/;

export function setupOf({ env = process.env, ...given }: Options): Setup {
  const config = checkConfig(given, 'options');
  // A host with a sign-in of its own may well use these names for it.
  const ours = Object.entries(env).filter(([name]) => !(config.authenticate && KEY_SETTINGS.test(name)));
  return { env, settings: readSettings(Object.fromEntries(ours)), config, baseDir: process.cwd() };
}

export const hasAuth = ({ settings, config }: Setup): boolean => Boolean(settings.auth ?? config.authenticate);

export function agentsOf({ settings, config }: Setup): Agents {
  if (settings.AGENTS_ONLY && Object.keys(config.agents).length === 0)
    throw new ConfigError('AGENTS_ONLY: the config has no agents.');
  return new Agents(config.agents, settings.AGENTS_ONLY);
}

export function modelsOf(providers: Provider[], { settings, config }: Setup): ModelCatalog {
  const defaultModel = settings.DEFAULT_MODEL;
  const provider = providers.find(({ name }) => defaultModel?.startsWith(`${name}/`)) ?? providers[0];
  try {
    // The demo must not answer for a model whose key is missing.
    return new ModelCatalog(
      providers,
      { provider: provider?.name === 'demo' ? undefined : provider, model: defaultModel },
      config.models,
      config.agents,
    );
  } catch (error) {
    throw new ConfigError(`DEFAULT_MODEL: ${messageOf(error)} Is that provider's key set?`);
  }
}

/** Every tool that the settings and the config name. Sources are not yet connected. */
export function createRegistry(
  { env, settings, config, baseDir }: Setup,
  logger: Logger,
  network: ToolNetwork,
): ToolRegistry {
  const environment = { env, baseDir, logger, network };
  const tools = [
    ...builtinTools(settings.BUILTIN_TOOLS, environment),
    ...config.tools.map((definition) => ({ ...functionTool(definition, logger), isOperatorCode: true as const })),
    ...config.httpTools.map((definition) => httpTool(definition, environment)),
    ...Object.entries(config.hostedTools).map(([name, definitions]) => hostedTool(name, definitions)),
  ];
  const sources = [
    ...Object.entries(config.openapi).map(([name, api]) => openApiSource(name, api, environment)),
    ...mcpSources(config.mcpServers, environment),
  ];
  return new ToolRegistry(tools, sources, config.toolPolicy);
}
