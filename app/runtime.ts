import { type Logger, pino } from 'pino';
import { createProviders } from '../providers/index.ts';
import type { Metrics } from '../routes/operations.ts';
import { Roles } from '../src/access/roles.ts';
import { Agents } from '../src/agents/agents.ts';
import { type Engine, startEngine } from '../src/engine.ts';
import { ModelCatalog } from '../src/model/catalog.ts';
import type { Provider } from '../src/model/provider.ts';
import { openStore } from '../src/store/store.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import type { CheckedConfig } from './config.ts';
import { redactorFor } from './secrets.ts';
import type { Env, Settings } from './settings.ts';
import { startTelemetry } from './telemetry/index.ts';
import { createRegistry } from './tools.ts';

/** Everything that the operator has said. */
export interface Setup {
  env: Env;
  settings: Settings;
  config: CheckedConfig;
  /** Where the config's relative paths start. */
  baseDir: string;
}

export interface Runtime {
  engine: Engine;
  logger: Logger;
  metrics: Metrics;
  close(): Promise<void>;
}

/** Wires providers, tools and the store into an engine. */
export async function startRuntime(setup: Setup): Promise<Runtime> {
  const { env, settings, config } = setup;
  const redact = redactorFor(setup);
  const logger = pino({ level: settings.LOG_LEVEL, hooks: { streamWrite: redact } });
  const opened: { close(): Promise<void> }[] = [];
  const keep = <Part extends (typeof opened)[number]>(part: Part) => {
    opened.unshift(part);
    return part;
  };
  const close = async () => {
    for (const part of opened.splice(0))
      await part.close().catch((error) => logger.warn({ err: error }, 'closing failed'));
  };
  try {
    const { providers } = keep(createProviders(env, config.providers));
    const tools = keep(createRegistry(setup, logger));
    const models = catalogOf(providers, setup);
    const { observers, metrics } = keep(await startTelemetry(env, { logger, models, tools }));
    await tools.start();
    const engine = await startEngine({
      services: {
        models,
        tools,
        hooks: config.hooks,
        redact,
        logger,
        limits: {
          providerRetries: settings.PROVIDER_RETRIES,
          stallTimeoutMs: settings.STALL_TIMEOUT_MS,
          maxParallelTools: settings.MAX_PARALLEL_TOOLS,
          waitTimeoutMs: settings.WAIT_TIMEOUT_MS,
          runTimeoutMs: settings.RUN_TIMEOUT_MS,
          tokensPerDay: settings.DAILY_TOKENS_PER_OWNER,
        },
      },
      agents: agentsOf(setup),
      roles: new Roles(config.roles),
      store: keep(await openStore(settings.DATABASE_URL, settings.LEASE_MS)),
      quotas: {
        runsPerMinute: settings.RATE_LIMIT_PER_MINUTE,
        concurrentRuns: settings.MAX_RUNS_PER_OWNER,
        tokensPerDay: settings.DAILY_TOKENS_PER_OWNER,
      },
      retention: { runs: settings.RUN_RETENTION_MS, conversations: settings.CONVERSATION_RETENTION_MS },
      observers,
      node: { leaseMs: settings.LEASE_MS, maxRuns: settings.MAX_RUNS_PER_NODE, graceMs: settings.SHUTDOWN_GRACE_MS },
    });
    return { engine: keep(engine), logger, metrics, close };
  } catch (error) {
    await close();
    throw error;
  }
}

export function agentsOf({ settings, config }: Setup): Agents {
  if (settings.AGENTS_ONLY && Object.keys(config.agents).length === 0)
    throw new ConfigError('AGENTS_ONLY: the config has no agents.');
  return new Agents(config.agents, settings.AGENTS_ONLY);
}

export function catalogOf(providers: Provider[], { settings, config }: Setup): ModelCatalog {
  const defaultModel = settings.DEFAULT_MODEL;
  const provider = providers.find(({ name }) => defaultModel?.startsWith(`${name}/`)) ?? providers[0];
  const model = defaultModel ?? (provider?.models[0] && `${provider.name}/${provider.models[0]}`);
  try {
    // The demo must not answer for a model whose key is missing.
    return new ModelCatalog(
      providers,
      { provider: provider?.name === 'demo' ? undefined : provider, model },
      config.models,
    );
  } catch (error) {
    throw new ConfigError(`DEFAULT_MODEL: ${messageOf(error)} Is that provider's key set?`);
  }
}
