import type { Logger } from 'pino';
import { createProviders } from '../providers/index.ts';
import type { Metrics } from '../routes/context.ts';
import { type Core, startCore } from '../src/core.ts';
import type { ModelCatalog } from '../src/model/catalog.ts';
import type { Provider } from '../src/model/provider.ts';
import { Roles } from '../src/policy/roles.ts';
import { openStore } from '../src/store/store.ts';
import { clock } from '../src/support/clock.ts';
import { finishesWithin, MAX_TIMER_MS } from '../src/support/timers.ts';
import { connectorsOf } from '../tools/mcp/index.ts';
import { type Network, openNetwork } from './network.ts';
import { redactorFor, warningsAboutSecrets } from './secrets.ts';
import { agentsOf, createRegistry, hasAuth, modelsOf, type Setup } from './setup.ts';
import { startTelemetry } from './telemetry/index.ts';
import { Log } from './telemetry/logger.ts';
import { warnOfTypos } from './typos.ts';
import { receiverOf } from './webhooks/send.ts';

const MODEL_LIST_WAIT_MS = 2000;

export interface Runtime {
  core: Core;
  logger: Logger;
  metrics: Metrics;
  network: Network;

  hasAuthenticate: boolean;
  /** Whether callers must say who they are, in any way. */
  hasAuth: boolean;
  close(): Promise<void>;
}

/** What `testEngine` does differently. */
interface Substitutes {
  /** In place of the providers that the setup names. */
  standIns?: Provider[];
  /** Whether the process stays, to take over runs, until the node is closed. */
  holdsProcess?: boolean;
}

/** Wires providers, tools and the store into a running node. */
export async function startRuntime(
  setup: Setup,
  { standIns, holdsProcess = true }: Substitutes = {},
): Promise<Runtime> {
  const { env, settings, config } = setup;
  const redact = redactorFor(setup);
  const log = new Log(settings.LOG_LEVEL, redact);
  const { logger } = log;
  const warn = (message: string, err?: unknown) => logger.warn({ err }, message);
  for (const warning of warningsAboutSecrets(setup)) warn(warning);
  const opened: { close(): Promise<void> }[] = [log];
  const keep = <Part extends (typeof opened)[number]>(part: Part) => {
    opened.unshift(part);
    return part;
  };
  const close = async () => {
    for (const part of opened.splice(0))
      await part.close().catch((error) => logger.warn({ err: error }, 'closing failed'));
  };
  try {
    if (holdsProcess) keep(holdProcess());
    const network = keep(openNetwork(env, warn));
    const { providers, addresses } = createProviders(env, config.providers, network.modelDispatcher, warn);
    const tools = keep(createRegistry(setup, logger, network));
    const models = modelsOf(standIns ?? providers, setup);
    const { observers, metrics, webhookMeter } = keep(
      await startTelemetry(env, { log, models, tools, addresses, proxyFor: network.proxyFor }),
    );
    await Promise.all([tools.start(), discoverModels(models)]);
    warnOfTypos(config, tools, warn);
    const core = await startCore({
      models,
      tools,
      connectors: connectorsOf(tools.sources),
      hooks: config.hooks,
      redact,
      logger,
      limits: {
        providerRetries: settings.PROVIDER_RETRIES,
        stallTimeoutMs: settings.STALL_TIMEOUT_MS,
        maxAnswerChars: settings.MAX_ANSWER_CHARS,
        maxParallelTools: settings.MAX_PARALLEL_TOOLS,
        maxFileBytes: settings.MAX_FILE_BYTES,
        waitTimeoutMs: settings.WAIT_TIMEOUT_MS,
        runTimeoutMs: settings.RUN_TIMEOUT_MS,
      },
      agents: agentsOf(setup),
      roles: new Roles(config.roles, settings.JWT_ROLES_CLAIM),
      store: keep(
        await openStore(settings.DATABASE_URL, settings.LEASE_MS, { waitMs: settings.DATABASE_WAIT_MS, logger }),
      ),
      quotas: {
        runsPerMinute: settings.RATE_LIMIT_PER_MINUTE,
        concurrentRuns: settings.MAX_RUNS_PER_OWNER,
        tokensPerDay: settings.DAILY_TOKENS_PER_OWNER,
      },
      retention: { runs: settings.RUN_RETENTION_MS, conversations: settings.CONVERSATION_RETENTION_MS },
      webhooks: {
        receivers: config.webhooks.map((webhook) => receiverOf(webhook, network.dispatcher)),
        meter: webhookMeter,
      },
      observers,
      node: {
        leaseMs: settings.LEASE_MS,
        maxRuns: settings.MAX_RUNS_PER_NODE,
        maxBytes: settings.MAX_BYTES_PER_NODE,
        graceMs: settings.SHUTDOWN_GRACE_MS,
      },
    });
    const hasAuthenticate = config.authenticate !== undefined;
    return { core: keep(core), logger, metrics, network, hasAuthenticate, hasAuth: hasAuth(setup), close };
  } catch (error) {
    await close();
    throw error;
  }
}

function holdProcess() {
  const timer = clock.every(MAX_TIMER_MS, () => {});
  return { close: async () => clock.cancel(timer) };
}

/** The start waits for the lists, and only briefly, if the default model has to come from one. */
async function discoverModels(models: ModelCatalog): Promise<void> {
  const discovered = models.discover();
  if (!models.defaultModel) await finishesWithin(discovered, MODEL_LIST_WAIT_MS);
}
