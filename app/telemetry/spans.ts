import { createHash } from 'node:crypto';
import {
  type Attributes,
  type Context,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  type Tracer,
  trace,
} from '@opentelemetry/api';
import { type IdGenerator, RandomIdGenerator } from '@opentelemetry/sdk-trace-base';
import type { Observer } from '../../src/hooks/hooks.ts';
import type { Usage } from '../../src/protocol/events.ts';
import { clock } from '../../src/support/clock.ts';
import { hostOf, portOf } from '../../src/support/urls.ts';
import type { RunInfo } from '../../src/tools/tool.ts';

/** The vendors for which the conventions have another name than ours. */
const WELL_KNOWN_PROVIDERS = new Map([
  ['azure', 'azure.ai.openai'],
  ['bedrock', 'aws.bedrock'],
  ['gemini', 'gcp.gemini'],
  ['mistral', 'mistral_ai'],
  ['vertex', 'gcp.vertex_ai'],
  ['xai', 'x_ai'],
]);

const digestOf = (runId: string) => createHash('sha256').update(runId).digest('hex');

const spanIdIn = (digest: string) => digest.slice(32, 48);

/** Derives the ids of a run's own span from the run's id, so that every node arrives at the same ones. */
export class RunIds implements IdGenerator {
  readonly #random = new RandomIdGenerator();
  #digest: string | undefined;

  generateTraceId(): string {
    return this.#digest?.slice(0, 32) ?? this.#random.generateTraceId();
  }

  generateSpanId(): string {
    return this.#digest ? spanIdIn(this.#digest) : this.#random.generateSpanId();
  }

  fixedFor(runId: string, start: () => Span): Span {
    this.#digest = digestOf(runId);
    try {
      return start();
    } finally {
      this.#digest = undefined;
    }
  }
}

/** Spans in the GenAI conventions. Each is made once its work is over, so nothing is held for a run. */
export function spanObserver(tracer: Tracer, ids: RunIds, addresses: ReadonlyMap<string, URL>): Observer {
  /** Made anew for each child, to pass on its ids and its sampling decision. Only the last one is ended, and so sent. */
  const runSpan = (run: RunInfo): Span => {
    const [name, context] = [run.agent ? `invoke_agent ${run.agent}` : 'invoke_agent', contextOf(run)];
    return ids.fixedFor(run.runId, () => tracer.startSpan(name, { startTime: run.createdAt }, context));
  };
  /** A child run is in its root's trace, under its parent's span. */
  const contextOf = ({ parentRunId, rootRunId, ...run }: RunInfo) => {
    if (!parentRunId || !rootRunId) return parentIn(run.traceparent);
    const root = runSpan({ ...run, runId: rootRunId }).spanContext();
    return trace.setSpanContext(ROOT_CONTEXT, { ...root, spanId: spanIdIn(digestOf(parentRunId)) });
  };
  const childSpan = (run: RunInfo & { durationMs: number }, name: string, kind: SpanKind) =>
    tracer.startSpan(
      name,
      { kind, startTime: clock.now() - run.durationMs },
      trace.setSpan(ROOT_CONTEXT, runSpan(run)),
    );

  return {
    onModelCall(call) {
      const model = modelAttributes(call.model);
      end(childSpan(call, `chat ${model['gen_ai.request.model']}`, SpanKind.CLIENT), call, call.error, {
        'gen_ai.operation.name': 'chat',
        ...model,
        ...serverAttributes(addresses.get(providerOf(call.model))),
        'gen_ai.request.stream': true,
        'gen_ai.response.finish_reasons': call.error ? ['error'] : call.finish && [call.finish],
        ...usageAttributes(call.usage),
        'gen_ai.response.time_to_first_chunk': call.firstTokenMs && call.firstTokenMs / 1000,
        'stepstream.provider_request.id': call.providerRequestId,
      });
    },
    onToolCall(call) {
      // A name that is no tool's is only something that the model wrote.
      const name = call.code === 'unknown_tool' ? 'unknown' : call.name;
      end(childSpan(call, `execute_tool ${name}`, SpanKind.INTERNAL), call, call.code, {
        'gen_ai.operation.name': 'execute_tool',
        'gen_ai.tool.name': name,
        'gen_ai.tool.call.id': call.id,
      });
    },
    onRunEnd(run) {
      end(runSpan(run), run, run.errorCode, {
        'gen_ai.operation.name': 'invoke_agent',
        ...modelAttributes(run.model),
        ...usageAttributes(run.usage),
        'gen_ai.response.finish_reasons': run.stopReason && [run.stopReason],
        'stepstream.request.id': run.requestId,
        'user.id': run.owner,
      });
    },
  };
}

function end(span: Span, run: RunInfo, errorCode: string | undefined, attributes: Attributes): void {
  span.setAttributes({
    ...attributes,
    'stepstream.run.id': run.runId,
    'gen_ai.agent.name': run.agent,
    'gen_ai.conversation.id': run.conversationId,
  });
  if (errorCode) span.setAttribute('error.type', errorCode).setStatus({ code: SpanStatusCode.ERROR });
  span.end(clock.now());
}

function parentIn(traceparent = ''): Context {
  const [, traceId, spanId, flags] =
    /^(?!ff)[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/.exec(traceparent) ?? [];
  if (!traceId || !spanId || !flags) return ROOT_CONTEXT;
  return trace.setSpanContext(ROOT_CONTEXT, {
    traceId,
    spanId,
    traceFlags: Number.parseInt(flags, 16),
    isRemote: true,
  });
}

const providerOf = (id: string) => id.slice(0, id.indexOf('/'));

function modelAttributes(id: string) {
  const provider = providerOf(id);
  return {
    'gen_ai.provider.name': WELL_KNOWN_PROVIDERS.get(provider) ?? provider,
    'gen_ai.request.model': id.slice(provider.length + 1),
  };
}

function serverAttributes(url: URL | undefined): Attributes {
  return url ? { 'server.address': hostOf(url), 'server.port': portOf(url) } : {};
}

function usageAttributes(usage: Usage): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage.prompt_tokens,
    'gen_ai.usage.output_tokens': usage.completion_tokens,
    'gen_ai.usage.cache_read.input_tokens': usage.cached_tokens,
    'gen_ai.usage.reasoning.output_tokens': usage.reasoning_tokens,
  };
}
