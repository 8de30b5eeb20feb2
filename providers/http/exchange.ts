import type { IncomingHttpHeaders } from 'node:http';
import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { type ModelOutcome, type ModelSink, ProviderError } from '../../src/model/provider.ts';
import { clock, type Timer } from '../../src/support/clock.ts';
import { connectionFault } from '../../src/support/connection-faults.ts';
import { type Fillings, fillSlotsInBytes } from '../../src/support/slots.ts';
import { type AnswerReader, endedEarly } from '../dialect.ts';
import { requestIdIn } from '../shared/request-id.ts';
import { AnswerStream } from './answer-stream.ts';
import { PlainBody } from './plain-body.ts';

/** How long a response may stay open and silent once its answer is whole. */
const LINGER_MS = 3000;

/** A plain buffer is sent sooner than a list, and up to this size it costs little to keep. */
const SMALL_BODY_BYTES = 1024;

/** It has no body, so nobody can use it up. */
const ACCEPTED = new Response(null);

export interface RequestBody {
  /** Sending empties it. */
  pieces: Buffer[];
  files: Fillings | undefined;
}

type Controller = Dispatcher.DispatchController;

/**
 * One HTTP request and its streamed answer. To the SDK it is a `fetch` whose successful response has no body:
 * the bytes go from undici's callbacks straight to the reader.
 */
export class Exchange implements Dispatcher.DispatchHandler {
  readonly outcome: Promise<ModelOutcome>;
  failure: unknown;
  readonly #dispatcher: Dispatcher;
  readonly #reader: AnswerReader;
  readonly #stream: AnswerStream;
  readonly #sink: ModelSink;
  readonly #signal: AbortSignal;
  readonly #onAbort = () => this.#fail(this.#signal.reason);
  #pendingOutcome: Settlers<ModelOutcome> | undefined;
  #pendingResponse: Settlers<Response> | undefined;
  #controller: Controller | undefined;
  #plainBody: PlainBody | undefined;
  #lingerTimer: Timer | undefined;

  constructor(dispatcher: Dispatcher, reader: AnswerReader, sink: ModelSink, signal: AbortSignal) {
    this.#dispatcher = dispatcher;
    this.#reader = reader;
    this.#stream = new AnswerStream(reader, signal);
    this.#sink = sink;
    this.#signal = signal;
    this.outcome = new Promise((resolve, reject) => {
      this.#pendingOutcome = { resolve, reject };
    });
    // It can fail before the SDK has returned and anyone awaits it.
    this.outcome.catch(() => {});
  }

  send(url: URL, headers: Record<string, string>, body: RequestBody): Promise<Response> {
    if (this.#signal.aborted) {
      this.#onAbort();
      return Promise.reject(this.failure);
    }
    this.#signal.addEventListener('abort', this.#onAbort);
    const response = new Promise<Response>((resolve, reject) => {
      this.#pendingResponse = { resolve, reject };
    });
    const { length, pieces } = toSend(body);
    headers['content-length'] = String(length);
    const path = url.pathname + url.search;
    // undici takes any iterable as a body, though its types don't say so.
    this.#dispatcher.dispatch({ origin: url.origin, path, method: 'POST', headers, body: pieces as Readable }, this);
    return response;
  }

  onRequestStart(controller: Controller): void {
    this.#controller = controller;
    if (!this.#pendingOutcome) this.#hangUp();
  }

  onResponseStart(controller: Controller, status: number, headers: IncomingHttpHeaders): void {
    if (status < 200) return;
    // They are views of the socket's whole first read, which would stay for as long as the answer streams.
    controller.rawHeaders = null;
    const requestId = requestIdIn(headers);
    if (requestId) this.#sink.requestId(requestId);
    const isEventStream = status < 300 && headers['content-type']?.includes('text/event-stream');
    if (!isEventStream) this.#plainBody = new PlainBody(status, headers);
    if (status < 300) this.#respond(ACCEPTED);
    else this.#linger();
  }

  onResponseData(_: Controller, bytes: Buffer): void {
    if (!this.#pendingOutcome) return;
    this.#plainBody?.push(bytes);
    if (this.#plainBody?.isHttpError) {
      if (this.#plainBody.isFull) this.#leave();
      return;
    }
    try {
      const eventsBefore = this.#stream.eventCount;
      this.#stream.push(bytes);
      if (this.#reader.progress === 'ended') this.#conclude();
      else if (this.#reader.progress === 'streaming' || this.#stream.eventCount === eventsBefore) return;
      this.#linger();
    } catch (error) {
      this.#fail(error);
    }
  }

  onResponseEnd(): void {
    this.#controller = undefined;
    clock.cancel(this.#lingerTimer);
    this.#conclude();
  }

  onResponseError(_: Controller, error: Error & { code?: string }): void {
    const wasConnected = this.#controller !== undefined;
    this.#controller = undefined;
    clock.cancel(this.#lingerTimer);
    if (this.#plainBody?.isHttpError || this.#reader.progress !== 'streaming') {
      this.#conclude();
      return;
    }
    // Only the code: the message may hold an internal address, and callers see this.
    const cause = connectionFault(error) ?? error.code ?? error.name;
    const message = wasConnected
      ? `closed the connection before the answer was complete (${cause}). Try again later.`
      : `could not be reached (${cause}). Check that it is running, its base URL, and any proxy variables.`;
    this.#fail(new ProviderError('provider_unavailable', message));
  }

  /** Settles with what has arrived. */
  #conclude(): void {
    if (!this.#pendingOutcome) return;
    try {
      if (this.#plainBody?.isHttpError) {
        this.#respond(this.#plainBody.toErrorResponse());
        this.#settle();
        return;
      }
      if (this.#reader.progress !== 'ended') this.#stream.end();
      if (this.#reader.progress === 'streaming') throw this.#whyIncomplete();
      const outcome = this.#reader.finish();
      this.#settle()?.resolve(outcome);
    } catch (error) {
      this.#fail(error);
    }
  }

  #fail(error: unknown): void {
    this.failure ??= error;
    this.#pendingResponse?.reject(error);
    this.#pendingResponse = undefined;
    this.#settle()?.reject(error);
    this.#hangUp();
  }

  #whyIncomplete(): Error {
    if (this.#plainBody && this.#stream.eventCount === 0) return this.#plainBody.toFailure();
    return endedEarly();
  }

  #respond(response: Response): void {
    this.#pendingResponse?.resolve(response);
    this.#pendingResponse = undefined;
  }

  #settle(): Settlers<ModelOutcome> | undefined {
    const settlers = this.#pendingOutcome;
    this.#pendingOutcome = undefined;
    this.#signal.removeEventListener('abort', this.#onAbort);
    return settlers;
  }

  /** Hanging up at once would cost the socket, which is reused only if its response ends properly. */
  #linger(): void {
    clock.cancel(this.#lingerTimer);
    this.#lingerTimer = clock.after(LINGER_MS, () => this.#leave()).unref();
  }

  #leave(): void {
    this.#conclude();
    this.#hangUp();
  }

  #hangUp(): void {
    clock.cancel(this.#lingerTimer);
    this.#controller?.abort(new Error('The answer is no longer needed'));
  }
}

function toSend({ pieces, files }: RequestBody): { length: number; pieces: unknown } {
  if (files) return fillSlotsInBytes(pieces, files);
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  return { length, pieces: pieces.length === 1 && length <= SMALL_BODY_BYTES ? pieces[0] : emptying(pieces) };
}

/** undici keeps a request until its response ends, so each piece is let go of as it is sent. */
function* emptying(pieces: Buffer[]): Iterable<Buffer> {
  for (let piece = pieces.shift(); piece; piece = pieces.shift()) yield piece;
}

interface Settlers<T> {
  resolve(value: T): void;
  reject(reason: unknown): void;
}
