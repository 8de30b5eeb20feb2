import { type Logger, pino } from 'pino';
import { createProviders } from '../providers/index.ts';
import type { Metrics } from '../routes/context.ts';
import { type Core, startCore } from '../src/core.ts';
import type { ModelCatalog } from '../src/model/catalog.ts';
import { Roles } from '../src/policy/roles.ts';
import { openStore } from '../src/store/store.ts';
import { type Redact, redactor } from '../src/support/redact.ts';
import { sleep } from '../src/support/timers.ts';
import { agentsOf, createRegistry, modelsOf, type Setup } from './setup.ts';
import { startTelemetry } from './telemetry/index.ts';

/** A shorter value is too likely to be an ordinary word as well. */
const MIN_SECRET_CHARS = 12;

const MODEL_LIST_WAIT_MS = 2000;

export interface Runtime {
  core: Core;
  logger: Logger;
  metrics: Metrics;
  close(): Promise<void>;
}

/** Wires providers, tools and the store into a running node. */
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
    const { providers } = keep(createProviders(env, config.providers, (message, err) => logger.warn({ err }, message)));
    const tools = keep(createRegistry(setup, logger));
    const models = modelsOf(providers, setup);
    const { observers, metrics } = keep(await startTelemetry(env, { logger, models, tools }));
    await Promise.all([tools.start(), discoverModels(models)]);
    const core = await startCore({
      models,
      tools,
      hooks: config.hooks,
      redact,
      logger,
      limits: {
        providerRetries: settings.PROVIDER_RETRIES,
        stallTimeoutMs: settings.STALL_TIMEOUT_MS,
        maxAnswerChars: settings.MAX_ANSWER_CHARS,
        maxParallelTools: settings.MAX_PARALLEL_TOOLS,
        waitTimeoutMs: settings.WAIT_TIMEOUT_MS,
        runTimeoutMs: settings.RUN_TIMEOUT_MS,
      },
      agents: agentsOf(setup),
      roles: new Roles(config.roles, settings.JWT_ROLES_CLAIM),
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
    return { core: keep(core), logger, metrics, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** The start waits for the lists, and only briefly, if the default model has to come from one. */
async function discoverModels(models: ModelCatalog): Promise<void> {
  const discovered = models.discover();
  if (!models.defaultModel) await Promise.race([discovered, sleep(MODEL_LIST_WAIT_MS, { ref: false })]);
}

/** Blanks out every secret that the operator has given us, should a tool or a library repeat one. */
function redactorFor({ env, settings, config }: Setup): Redact {
  const known = [
    ...Object.entries(env).flatMap(([name, value]) =>
      /_(API_KEY|SECRET|TOKEN|TOKEN_BEDROCK|PASSWORD)$/.test(name) ? value?.trim() : [],
    ),
    ...Object.values(config.providers).map((entry) => ('apiKey' in entry ? entry.apiKey : undefined)),
    ...settings.API_KEYS.map(({ key }) => key),
    URL.parse(settings.DATABASE_URL)?.password,
  ];
  const secrets = known.filter(
    (value): value is string => typeof value === 'string' && value.length >= MIN_SECRET_CHARS,
  );
  return redactor(secrets, '[secret]');
}
