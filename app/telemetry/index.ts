import type { Metrics } from '../../routes/context.ts';
import type { WebhookMeter } from '../../src/core.ts';
import type { Observer } from '../../src/hooks/hooks.ts';
import type { ModelCatalog } from '../../src/model/catalog.ts';
import type { Env } from '../../src/support/env.ts';
import { ConfigError } from '../../src/support/errors.ts';
import { valueAt } from '../../src/support/json.ts';
import type { ToolRegistry } from '../../src/tools/registry.ts';
import type { Log } from './logger.ts';
import { createMetrics } from './metrics.ts';
import { logRunEnds } from './run-ends.ts';
import { type TraceSettings, traceSettings } from './trace-settings.ts';
import type { TracingDependencies } from './tracing.ts';

export interface Telemetry {
  observers: Observer[];
  metrics: Metrics;
  webhookMeter: WebhookMeter;
  /** Sends the spans that are still waiting. */
  close(): Promise<void>;
}

interface Observed extends Pick<TracingDependencies, 'addresses' | 'proxyFor'> {
  log: Log;
  models: ModelCatalog;
  tools: ToolRegistry;
}

/** A log line for each run that ends, the metrics, and spans if the environment asks for them. */
export async function startTelemetry(env: Env, { log, models, tools, ...others }: Observed): Promise<Telemetry> {
  const { logger } = log;
  const { metrics, observer, webhookMeter } = createMetrics(models, tools, log);
  const settings = traceSettings(env, (message) => logger.warn(message));
  const tracing = settings && (await loadTracing(settings, { logger, ...others }));
  return {
    observers: [logRunEnds(logger), observer, tracing?.observer ?? {}],
    metrics,
    webhookMeter,
    close: async () => tracing?.close(),
  };
}

/** The SDK is some 25 MB, so it is left for those who want it to install. */
async function loadTracing(settings: TraceSettings, dependencies: TracingDependencies) {
  try {
    const { startTracing } = await import('./tracing.ts');
    return await startTracing(settings, dependencies);
  } catch (error) {
    if (valueAt(error, ['code']) !== 'ERR_MODULE_NOT_FOUND') throw error;
    const exporter = `exporter-trace-otlp-${settings.protocol === 'http/json' ? 'http' : 'proto'}@0.223`;
    const packages = ['sdk-trace-base@2', 'resources@2', exporter].map((name) => `@opentelemetry/${name}`);
    throw new ConfigError(
      `The OTEL_ variables ask for traces, which need more packages. Set OTEL_TRACES_EXPORTER=none, or run:\n\n  npm install ${packages.join(' ')}`,
      { cause: error },
    );
  }
}
