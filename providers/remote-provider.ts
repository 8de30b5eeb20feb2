import type { Dispatcher } from 'undici';
import { mergeOptions } from '../src/model/options.ts';
import type { ModelOutcome, ModelRequest, ModelSink, Provider } from '../src/model/provider.ts';
import { untilAborted } from '../src/support/timers.ts';
import { anthropicDialect } from './anthropic/request.ts';
import { chatDialect } from './chat/request.ts';
import { type Credentials, credentialsFor } from './credentials.ts';
import { type Api, type Dialect, ignoreFor } from './dialect.ts';
import { ModelList } from './discovery/model-list.ts';
import type { Endpoint } from './endpoints.ts';
import { type Culprit, toProviderError } from './failures.ts';
import { BodyEncoder } from './http/body-encoder.ts';
import { Exchange } from './http/exchange.ts';
import { loadSdk, type Post } from './http/sdk.ts';
import { toolsInPrompt } from './prompt-tools/index.ts';
import type { Quirks } from './quirks.ts';
import type { Concession } from './refusals/concession.ts';
import { concessionFor, knownConcessions, WITHOUT_STATE, withoutStateBefore } from './refusals/index.ts';
import { ConcessionMemory } from './refusals/memory.ts';
import { responsesDialect } from './responses/request.ts';
import { asObject } from './shared/loose-json.ts';
import { withoutSampling } from './shared/sampling.ts';

const DIALECTS: Record<Api, Dialect> = { chat: chatDialect, responses: responsesDialect, anthropic: anthropicDialect };

/** One call, through however many requests it takes to find one that the provider accepts. */
interface Call {
  signal: AbortSignal;
  quirks: Quirks;
  credentials: Credentials;
  /** What it does without so far. */
  made: Concession[];
}

/** A provider at an address, in one of the three dialects. */
export class RemoteProvider implements Provider {
  readonly name: string;
  readonly maxTools: number | undefined;
  readonly #endpoint: Endpoint;
  readonly #dispatcher: Dispatcher;
  readonly #list: ModelList;
  readonly #memory = new ConcessionMemory();
  readonly #sdks = new Map<Api, Promise<Post>>();

  constructor(endpoint: Endpoint, dispatcher: Dispatcher, warn: (message: string) => void) {
    this.name = endpoint.name;
    this.maxTools = endpoint.api === 'chat' ? endpoint.quirks.maxTools : undefined;
    this.#endpoint = endpoint;
    this.#dispatcher = dispatcher;
    this.#list = new ModelList(endpoint, dispatcher, warn);
    // Loaded now, so that the first request does not wait. A failure is reported by the calls that await it.
    this.#sdkFor(endpoint.api).catch(() => {});
  }

  get models(): string[] {
    return this.#list.names;
  }

  contextWindow(model: string): number | undefined {
    const { contextWindows } = this.#endpoint.quirks;
    return this.#list.find(model)?.contextWindow ?? contextWindows?.find(([models]) => models.test(model))?.[1];
  }

  cachesToolChoice(model: string): boolean {
    return this.#isClaude(model) && (this.#apiFor({ model }) === 'anthropic' || this.#endpoint.quirks.routes === true);
  }

  discover(): Promise<void> {
    return this.#list.refresh();
  }

  async call(request: ModelRequest, sink: ModelSink, signal: AbortSignal): Promise<ModelOutcome> {
    const endpoint = this.#endpoint;
    const { model, messages } = request;
    const culprit: Culprit = { name: endpoint.name, keySetting: endpoint.keySetting, secrets: [] };
    const fail = failWith(culprit);
    try {
      const credentials = await untilAborted(credentialsFor(endpoint, this.#apiFor(request)), signal);
      culprit.secrets = credentials.secrets;
      const listed = this.#list.find(model);
      const quirks = listed ? { ...endpoint.quirks, listed } : endpoint.quirks;
      const call: Call = { signal, quirks, credentials, made: [] };
      const freshStart = messages.findLastIndex((one) => one.role === 'assistant' && asObject(one.state).freshStart);
      let fitted = withoutStateBefore(freshStart, request);
      if (quirks.lacks) fitted = withoutSampling(fitted, quirks.lacks, ignoreFor(sink));
      const { outcome } = await this.#negotiate(fitted, sink, call);
      // Not awaited: a suspended function would keep the request in memory while the answer streams.
      return outcome.then(noteCallIn(this.#list, model), fail);
    } catch (error) {
      return fail(error);
    }
  }

  /** Sends the request, and again without each thing that is refused by name. Returns once one is accepted. */
  async #negotiate(request: ModelRequest, sink: ModelSink, call: Call): Promise<{ outcome: Promise<ModelOutcome> }> {
    const { model } = request;
    const expected = [...knownConcessions(request, call.quirks), ...this.#memory.recall(model)];
    let rest = request;
    const concede = (concession: Concession) => {
      call.made.push(concession);
      rest = concession.request?.(rest) ?? rest;
    };
    for (const concession of expected) if (concession.appliesTo?.(rest) ?? true) concede(concession);
    const fromMemory = call.made.length;

    for (;;) {
      const sent = await this.#send(rest, sink, call);
      if ('refused' in sent) {
        concede(sent.refused);
        continue;
      }
      // Only now is it clear that these were the cause.
      this.#memory.keep(model, call.made.slice(fromMemory));
      for (const { notice } of call.made) if (notice) sink.settingIgnored(notice.setting, notice.reason);
      return call.made.includes(WITHOUT_STATE) ? { outcome: sent.outcome.then(markFreshStart) } : sent;
    }
  }

  async #send(
    asked: ModelRequest,
    outer: ModelSink,
    { signal, quirks, credentials, made }: Call,
  ): Promise<{ outcome: Promise<ModelOutcome> } | { refused: Concession }> {
    const api = made.findLast((concession) => concession.api)?.api ?? this.#apiFor(asked);
    const fitted = api === 'chat' && this.#endpoint.hostsOnResponses ? withoutHosted(asked, outer) : asked;
    const inWords = made.some(({ toolsInWords }) => toolsInWords);
    const { request, sink, finish } = inWords ? toolsInPrompt(fitted, outer) : { request: fitted, sink: outer };
    const post = await this.#sdkFor(api);
    signal.throwIfAborted();
    const dialect = DIALECTS[api];
    const format = request.responseSchema && dialect.formatFor(request, quirks);
    const prepared = dialect.prepare(request, quirks, sink, format);
    const body = made.reduce((rest, concession) => concession.body?.(rest) ?? rest, prepared.body);
    const encoder = asked.memo?.get(BodyEncoder) ?? new BodyEncoder();
    const pieces = encoder.encode(mergeOptions(body, request.options) ?? body);
    asked.memo?.weigh(encoder.weight);
    const exchange = new Exchange(this.#dispatcher, prepared.reader, sink, signal);
    try {
      await post(dialect.path, { exchange, pieces, files: asked.files, ownHeaders: credentials.headers });
      return { outcome: finish ? exchange.outcome.then(finish) : exchange.outcome };
    } catch (error) {
      const sent = { request, api, body, hasFormat: Boolean(format), apiIsOurs: this.#endpoint.apiIsOurs };
      const refused = concessionFor(error, sent, made);
      if (refused) return { refused };
      throw error;
    }
  }

  #isClaude(model: string): boolean {
    return model.includes('claude') || this.#endpoint.quirks.onlyClaude === true;
  }

  #apiFor({ model, hostedTools }: Pick<ModelRequest, 'model' | 'hostedTools'>): Api {
    const { api, apiIsOurs, claudeUrl, hostsOnResponses } = this.#endpoint;
    if (claudeUrl && this.#isClaude(model)) return 'anthropic';
    return hostedTools?.length && hostsOnResponses && apiIsOurs ? 'responses' : api;
  }

  #sdkFor(api: Api): Promise<Post> {
    const { url, claudeUrl = url } = this.#endpoint;
    const sdk = this.#sdks.get(api) ?? loadSdk(api, api === 'anthropic' ? claudeUrl : url);
    this.#sdks.set(api, sdk);
    return sdk;
  }
}

// These two are made out here, so that they close over no request.

const noteCallIn = (list: ModelList, model: string) => (outcome: ModelOutcome) => {
  list.noteCall(model);
  return outcome;
};

const failWith =
  (culprit: Culprit) =>
  (error: unknown): never => {
    throw toProviderError(error, culprit);
  };

function withoutHosted(request: ModelRequest, sink: ModelSink): ModelRequest {
  const { hostedTools = [], tools, toolChoice } = request;
  if (hostedTools.length === 0) return request;
  sink.settingIgnored('tools', 'Hosted tools need the Responses API, so they were left out.');
  const stillHolds = tools.some(({ name }) => typeof toolChoice === 'string' || toolChoice.name === name);
  return { ...request, hostedTools: [], toolChoice: stillHolds ? toolChoice : 'auto' };
}

/** The mark keeps refused reasoning out of later requests, each of which would otherwise be sent twice. */
function markFreshStart({ finish, state }: ModelOutcome): ModelOutcome {
  return { finish, state: { ...asObject(state), freshStart: true } };
}
