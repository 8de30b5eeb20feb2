import type { Dispatcher } from 'undici';
import type { ModelOutcome, ModelRequest, ModelSink, Provider } from '../src/model/provider.ts';
import type { JsonObject } from '../src/support/json.ts';
import { anthropicDialect } from './anthropic/request.ts';
import { chatDialect } from './chat/request.ts';
import type { Api, Dialect } from './dialect.ts';
import type { Endpoint } from './endpoints.ts';
import { isAboutFormat, isAboutStaleReasoning, toProviderError } from './failures.ts';
import { Exchange } from './http/exchange.ts';
import { loadSdk } from './http/sdk.ts';
import { responsesDialect } from './responses/request.ts';
import { withSchemaInstruction } from './schema/response-format.ts';
import { asObject } from './shared/loose-json.ts';

const DIALECTS: Record<Api, Dialect> = { chat: chatDialect, responses: responsesDialect, anthropic: anthropicDialect };

export function createRemoteProvider(endpoint: Endpoint, dispatcher: Dispatcher): Provider {
  const dialect = DIALECTS[endpoint.api];
  const sdk = loadSdk(endpoint);
  // A failure to load is reported by the calls that await it.
  sdk.catch(() => {});
  /** The model that refused each schema, so that the rest of its run does not send every request twice. */
  const refusedBy = new WeakMap<JsonObject, string>();

  /** Returns once the provider has accepted the request, so that its body is not held while the answer streams. */
  async function send(
    request: ModelRequest,
    sink: ModelSink,
    signal: AbortSignal,
    format?: JsonObject,
  ): Promise<Exchange> {
    const post = await sdk;
    signal.throwIfAborted();
    const { body, reader } = dialect.prepare(withSchemaInstruction(request), endpoint.quirks, sink, format);
    const exchange = new Exchange(dispatcher, reader, sink, signal);
    await post(dialect.path, body, exchange);
    return exchange;
  }

  /** A format that the API refuses gives way to the instruction alone. */
  async function open(request: ModelRequest, sink: ModelSink, signal: AbortSignal): Promise<Exchange> {
    const { responseSchema: schema, model } = request;
    const format = schema && refusedBy.get(schema) !== model && dialect.formatFor(request, endpoint.quirks);
    if (!format) return send(request, sink, signal);
    try {
      return await send(request, sink, signal, format);
    } catch (error) {
      if (!isAboutFormat(error)) throw error;
    }
    refusedBy.set(schema, model);
    return send(request, sink, signal);
  }

  async function answer(request: ModelRequest, sink: ModelSink, signal: AbortSignal): Promise<ModelOutcome> {
    const { messages } = request;
    const lastFreshStart = messages.findLastIndex((one) => one.role === 'assistant' && asObject(one.state).freshStart);
    try {
      return (await open(withoutStateBefore(lastFreshStart, request), sink, signal)).outcome;
    } catch (error) {
      const hasState = messages.some((one) => one.role === 'assistant' && one.state !== undefined);
      if (!hasState || !isAboutStaleReasoning(error)) throw error;
    }
    const exchange = await open(withoutStateBefore(messages.length, request), sink, signal);
    return exchange.outcome.then(markFreshStart);
  }

  function fail(error: unknown): never {
    throw toProviderError(error, endpoint);
  }

  return {
    name: endpoint.name,
    models: endpoint.models,
    maxTools: endpoint.api === 'chat' ? endpoint.quirks.maxTools : undefined,
    contextWindow: (model) => endpoint.quirks.contextWindows?.find(([models]) => models.test(model))?.[1],
    call: (request, sink, signal) => answer(request, sink, signal).catch(fail),
  };
}

/** The mark keeps refused reasoning out of later requests, each of which would otherwise be sent twice. */
function markFreshStart({ finish, state }: ModelOutcome): ModelOutcome {
  return { finish, state: { ...asObject(state), freshStart: true } };
}

function withoutStateBefore(position: number, request: ModelRequest): ModelRequest {
  if (position <= 0) return request;
  const messages = request.messages.map((message, index) =>
    index < position && message.role === 'assistant' ? { ...message, state: undefined } : message,
  );
  return { ...request, messages };
}
