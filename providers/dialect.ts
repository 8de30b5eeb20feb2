import { type ModelOutcome, type ModelRequest, type ModelSink, ProviderError } from '../src/model/provider.ts';
import type { JsonObject } from '../src/support/json.ts';
import type { Quirks } from './quirks.ts';

export const APIS = ['chat', 'responses', 'anthropic'] as const;
export type Api = (typeof APIS)[number];

/** One wire format. It knows nothing of addresses, keys or sockets. */
export interface Dialect {
  /** Below the base URL. */
  path: string;
  /** The API's own way to ask for the request's `responseSchema`, where it has one that is safe to use. */
  formatFor(request: ModelRequest, quirks: Quirks): JsonObject | undefined;
  prepare(
    request: ModelRequest,
    quirks: Quirks,
    sink: ModelSink,
    format?: JsonObject,
  ): { body: JsonObject; reader: AnswerReader };
}

/** Turns the events of one answer into calls on the sink. */
export interface AnswerReader {
  /** `complete`: the answer is whole, though its usage may follow. `ended`: nothing follows. */
  readonly progress: 'streaming' | 'complete' | 'ended';
  /** Throws a `ReportedFailure` if the event is an error. `data` is its JSON, in which long integers are still exact. */
  read(event: Readonly<JsonObject>, data: string): void;
  /** Takes an event unparsed, if it is of a kind that the reader can tell at a glance. */
  skim?(data: string): boolean;
  /** Takes the `[DONE]` line, in the dialect where it has a meaning. */
  readDone?(): void;
  /** Called once, after the last event of a whole answer. */
  finish(): ModelOutcome & { state?: JsonObject };
}

/** What the provider said went wrong, in an HTTP error or inside a stream, before it is classified. */
export class ReportedFailure extends Error {
  readonly body: unknown;
  readonly status: number | undefined;
  readonly headers: Headers | undefined;

  constructor(body: unknown, status?: number, headers?: Headers) {
    super('The provider reported a failure');
    this.body = body;
    this.status = status;
    this.headers = headers;
  }
}

export const endedEarly = (): ProviderError =>
  new ProviderError('provider_unavailable', 'ended its stream before the answer was complete. Try again later.');

/** Tells the caller that a setting was not honoured, and why. */
export type Ignore = ModelSink['settingIgnored'];

export const ignoreFor = (sink: ModelSink): Ignore => sink.settingIgnored.bind(sink);
