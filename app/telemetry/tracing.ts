import { defaultResource, detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor, type SpanExporter } from '@opentelemetry/sdk-trace-base';
import type { Logger } from 'pino';
import type { Observer } from '../../src/hooks/hooks.ts';
import { messageOf } from '../../src/support/errors.ts';
import { sleep } from '../../src/support/timers.ts';
import { RunIds, spanObserver } from './spans.ts';
import type { TraceSettings } from './trace-settings.ts';

/** A collector that is down must not hold up a deploy. */
const FLUSH_MS = 3000;

export interface Tracing {
  observer: Observer;
  close(): Promise<void>;
}

/** The provider is not registered globally, so a program that embeds the server keeps its own. */
export async function startTracing({ url, protocol, serviceName }: TraceSettings, logger: Logger): Promise<Tracing> {
  const { OTLPTraceExporter } = await (protocol === 'http/json'
    ? import('@opentelemetry/exporter-trace-otlp-http')
    : import('@opentelemetry/exporter-trace-otlp-proto'));
  const ids = new RunIds();
  const provider = new BasicTracerProvider({
    idGenerator: ids,
    resource: defaultResource()
      .merge(resourceFromAttributes({ 'service.name': 'stepstream' }))
      .merge(detectResources({ detectors: [envDetector] }))
      .merge(serviceName ? resourceFromAttributes({ 'service.name': serviceName }) : null),
    spanProcessors: [new BatchSpanProcessor(loggingFailures(new OTLPTraceExporter({ url }), logger))],
  });
  return {
    observer: spanObserver(provider.getTracer('stepstream'), ids),
    async close() {
      const flushed = provider.shutdown().then(() => true);
      if (!(await Promise.race([flushed, sleep(FLUSH_MS, { ref: false })])))
        logger.warn('the last spans were not exported in time');
    },
  };
}

/** The SDK drops a failed batch in silence. */
function loggingFailures(exporter: SpanExporter, logger: Logger): SpanExporter {
  return {
    export: (spans, done) =>
      exporter.export(spans, (result) => {
        if (result.error)
          logger.warn({ spans: spans.length, cause: messageOf(result.error) }, 'spans were not exported');
        done(result);
      }),
    shutdown: () => exporter.shutdown(),
  };
}
