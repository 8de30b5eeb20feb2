import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Logger } from 'pino';
import type { Observer } from '../../src/hooks/hooks.ts';
import { requestFault } from '../../src/support/connection-faults.ts';
import type { ProxyRule } from '../../src/support/proxy.ts';
import { finishesWithin } from '../../src/support/timers.ts';
import { RunIds, spanObserver } from './spans.ts';
import type { TraceSettings } from './trace-settings.ts';

/** A collector that is down must not hold up a deploy. */
const FLUSH_MS = 3000;

export interface Tracing {
  observer: Observer;
  close(): Promise<void>;
}

export interface TracingDependencies {
  logger: Logger;
  /** The providers' addresses, by their names. */
  addresses: ReadonlyMap<string, URL>;
  proxyFor: ProxyRule;
}

/** The provider is not registered globally, so a program that embeds the server keeps its own. */
export async function startTracing(settings: TraceSettings, dependencies: TracingDependencies): Promise<Tracing> {
  const { url, protocol, serviceName } = settings;
  const { logger, addresses } = dependencies;
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  const agent = await agentFor(settings, dependencies);
  const exporter = new OTLPTraceExporter({ url, httpAgentOptions: agent && (() => agent) });
  const ids = new RunIds();
  const provider = new BasicTracerProvider({
    idGenerator: ids,
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'stepstream' }))
      .merge(detectResources({ detectors: [envDetector] }))
      .merge(serviceName ? resourceFromAttributes({ 'service.name': serviceName }) : null),
    spanProcessors: [new BatchSpanProcessor(loggingFailures(exporter, logger))],
  });
  return {
    observer: spanObserver(provider.getTracer('stepstream'), ids, addresses),
    async close() {
      if (!(await finishesWithin(provider.shutdown(), FLUSH_MS)))
        logger.warn('the last spans were not exported in time');
    },
  };
}

/** `undefined` where spans go directly. */
async function agentFor(settings: TraceSettings, { proxyFor, logger }: TracingDependencies) {
  const proxy = proxyFor(new URL(settings.url));
  if (!proxy) return undefined;
  if (/^http/i.test(proxy)) return (await import('./collector-tunnel.ts')).collectorTunnel(proxy, settings);
  logger.warn('spans cannot go through a SOCKS proxy, and are sent directly');
  return undefined;
}

/** The SDK drops a failed batch in silence. */
function loggingFailures(exporter: SpanExporter, logger: Logger): SpanExporter {
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error)
          logger.warn({ spans: spans.length, cause: requestFault(result.error) }, 'spans were not exported');
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
