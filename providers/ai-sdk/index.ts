import type { ModelOutcome, ModelRequest, ModelSink, Provider } from '../../src/model/provider.ts';
import { untilAborted } from '../../src/support/timers.ts';
import { ignoreFor } from '../dialect.ts';
import { toolsInPrompt } from '../prompt-tools/index.ts';
import type { AiSdkConfig } from '../settings.ts';
import { withFilesInMemory } from '../shared/attachments.ts';
import { asObject, asText } from '../shared/loose-json.ts';
import { requestIdIn } from '../shared/request-id.ts';
import { explain } from './errors.ts';
import { type LanguageModel, modelFrom, traitsOf } from './model.ts';
import { PartReader } from './reader.ts';
import { prepare } from './request.ts';

/** The models that an AI SDK package makes, as a provider. */
export function aiSdkProvider(name: string, { aiSdk, models = [] }: AiSdkConfig): Provider {
  return {
    name,
    models,
    cachesToolChoice: (model) => model.includes('claude'),
    async call(request, sink, signal) {
      signal.throwIfAborted();
      const hangUp = new AbortController();
      try {
        const model = await untilAborted(modelFrom(aiSdk, request.model, `providers.${name}.aiSdk`), signal);
        const ask = losesCalls(model, request) ? askInWords : askModel;
        const whole = await untilAborted(withFilesInMemory(request), signal);
        return await untilAborted(ask(model, whole, sink, AbortSignal.any([signal, hangUp.signal])), signal);
      } catch (error) {
        hangUp.abort();
        signal.throwIfAborted();
        const id = requestIdIn(asObject(error).responseHeaders);
        if (id) sink.requestId(id);
        throw explain(error, name, request.model);
      }
    },
  };
}

/** Converse takes past calls only beside tools that may be called. Otherwise its package deletes them and their results. */
function losesCalls(model: LanguageModel, { tools, toolChoice, messages }: ModelRequest): boolean {
  const mayCall = tools.length > 0 && toolChoice !== 'none';
  return traitsOf(model).isConverse && !mayCall && messages.some(({ role }) => role === 'tool');
}

const askInWords: typeof askModel = (model, asked, outer, signal) => {
  const { request, sink, finish } = toolsInPrompt(asked, outer);
  return askModel(model, request, sink, signal).then(finish);
};

/** The signal is checked after each wait, because a package may be slow to heed it. */
async function askModel(
  model: LanguageModel,
  request: ModelRequest,
  sink: ModelSink,
  signal: AbortSignal,
): Promise<ModelOutcome> {
  const traits = traitsOf(model);
  const urls = (await model.supportedUrls) ?? {};
  signal.throwIfAborted();
  const { options, ...prepared } = prepare(request, traits, urls, ignoreFor(sink));
  const { stream, response } = await model.doStream({ ...options, abortSignal: signal });
  const reader = new PartReader(sink, traits, prepared);
  let id = requestIdIn(response?.headers);
  if (id && !signal.aborted) sink.requestId(id);

  for await (const value of stream) {
    signal.throwIfAborted();
    const part = asObject(value);
    // Gemini has no header for it.
    if (!id && part.type === 'response-metadata') {
      id = asText(part.id);
      if (id) sink.requestId(id);
    }
    reader.read(part);
  }
  signal.throwIfAborted();
  return reader.finish();
}
