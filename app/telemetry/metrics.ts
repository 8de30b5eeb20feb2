import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Metrics } from '../../routes/context.ts';
import type { WebhookMeter } from '../../src/core.ts';
import type { Observer } from '../../src/hooks/hooks.ts';
import type { ModelCatalog } from '../../src/model/catalog.ts';
import { clock } from '../../src/support/clock.ts';
import { isAgentToolName } from '../../src/tools/agent-tools.ts';
import type { ToolRegistry } from '../../src/tools/registry.ts';
import { SEARCH_TOOLS } from '../../src/tools/search/search-tools.ts';

import type { Log } from './logger.ts';

const BUCKETS = [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];
const MAX_NAMES = 200;
const MAX_NAME_CHARS = 128;

/** This node's Prometheus metrics: the loop feeds the observer, and the routes do the rest. */
export function createMetrics(
  models: ModelCatalog,
  tools: ToolRegistry,
  log: Log,
): { metrics: Metrics; observer: Observer; webhookMeter: WebhookMeter } {
  // Not the global registry, which two servers in one process would share.
  const registry = new Registry();
  const named = (name: string, help: string) => ({ name: `stepstream_${name}`, help, registers: [registry] });
  const gauge = (name: string, help: string) => new Gauge(named(name, help));
  const counter = <Label extends string>(name: string, help: string, ...labelNames: Label[]) =>
    new Counter({ ...named(name, help), labelNames });
  const histogram = <Label extends string>(name: string, help: string, ...labelNames: Label[]) =>
    new Histogram({ ...named(name, help), labelNames, buckets: BUCKETS });

  const runs = counter('runs_total', 'Runs that have ended.', 'status');
  const runFailures = counter('run_failures_total', 'Runs that have failed.', 'code');
  const runTime = histogram('run_duration_seconds', 'From the request to the end of its run, pauses included.');
  const firstToken = histogram('first_token_seconds', 'From a model call to its first token.', 'model');
  const modelTime = histogram('model_call_duration_seconds', 'Model calls, each retry by itself.', 'model');
  const modelFailures = counter('model_call_failures_total', 'Model calls that failed.', 'model', 'code');
  const tokens = counter('tokens_total', 'Tokens used. Cached ones are also among the prompt ones.', 'model', 'type');
  const toolTime = histogram('tool_duration_seconds', 'Tool calls.', 'tool');
  const toolFailures = counter('tool_failures_total', 'Tool calls that did not succeed.', 'tool', 'code');
  const refusals = counter('http_refusals_total', 'Requests that were turned down.', 'code');
  const delivered = counter('webhooks_delivered_total', 'Webhooks that a receiver has taken.', 'receiver');
  const webhookFailures = counter('webhook_failures_total', 'Attempts at a webhook that failed.', 'receiver', 'code');
  const givenUp = counter('webhooks_given_up_total', 'Webhooks that will not be tried again.', 'receiver');
  const openStreams = gauge('open_streams', 'Event streams that are open.');
  const activeRuns = gauge('active_runs', 'Runs that this node is driving.');
  const heldBytes = gauge('held_bytes', 'Memory that this node holds for requests, runs and readers.');
  const maxBytes = gauge('max_bytes', 'The limit on that memory.');
  new Counter({
    ...named('log_lines_dropped_total', 'Lines of the log that could not be written.'),
    collect() {
      this.reset();
      this.inc(log.droppedLines);
    },
  });
  measureProcess(registry);

  const modelLabel = new BoundedLabel(models.list());
  const toolLabel = new BoundedLabel(Object.values(SEARCH_TOOLS));
  return {
    observer: {
      onModelCall({ model: name, usage, durationMs, firstTokenMs, error }) {
        const model = modelLabel.of(name, firstTokenMs !== undefined);
        modelTime.observe({ model }, durationMs / 1000);
        if (firstTokenMs !== undefined) firstToken.observe({ model }, firstTokenMs / 1000);
        if (error) modelFailures.inc({ model, code: error });
        tokens.inc({ model, type: 'prompt' }, usage.prompt_tokens);
        tokens.inc({ model, type: 'completion' }, usage.completion_tokens);
        if (usage.cached_tokens) tokens.inc({ model, type: 'cached' }, usage.cached_tokens);
        if (usage.cache_write_tokens) tokens.inc({ model, type: 'cache_write' }, usage.cache_write_tokens);
      },
      onToolCall({ name, code, durationMs }) {
        const tool = toolLabel.of(
          name,
          tools.get(name) !== undefined || (isAgentToolName(name) && (!code || code === 'failed')),
        );
        toolTime.observe({ tool }, durationMs / 1000);
        if (code) toolFailures.inc({ tool, code });
      },
      onRunEnd({ status, errorCode, createdAt }) {
        runs.inc({ status });
        runTime.observe(Math.max(0, clock.now() - createdAt) / 1000);
        if (errorCode) runFailures.inc({ code: errorCode });
      },
    },
    webhookMeter: {
      delivered: (receiver) => delivered.inc({ receiver }),
      failed: (receiver, code) => webhookFailures.inc({ receiver, code }),
      givenUp: (receiver) => givenUp.inc({ receiver }),
    },
    metrics: { openStreams, activeRuns, heldBytes, maxBytes, refusals, registry },
  };
}

/** Read only when scraped. The client's default metrics would keep a timer and a GC observer running all the time. */
function measureProcess(registry: Registry): void {
  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'User and system CPU time.',
    registers: [registry],
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  new Gauge({
    name: 'process_resident_memory_bytes',
    help: 'Resident memory.',
    registers: [registry],
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
}

/** The values of a label whose names come from callers or models. Each costs memory for good, so they are capped. */
class BoundedLabel {
  readonly #names: Set<string>;
  #room = MAX_NAMES;

  /** The names that the operator has listed take none of the room. */
  constructor(listed: string[] = []) {
    this.#names = new Set(listed);
  }

  /** A new name is let in only if it `isReal`, so that made-up ones cannot crowd out the rest. */
  of(name: string, isReal: boolean): string {
    if (this.#names.has(name)) return name;
    if (!isReal || this.#room === 0 || name.length > MAX_NAME_CHARS) return 'other';
    this.#room--;
    this.#names.add(name);
    return name;
  }
}
