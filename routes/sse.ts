import { type OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import { hasFiles } from '../src/files/outgoing.ts';
import type { ReadEvent, Reader } from '../src/live/reader.ts';
import type { Step, StepDelta } from '../src/protocol/events.ts';
import type { FileForm } from '../src/protocol/files.ts';
import { streamedText } from '../src/protocol/stream.ts';
import type { Files } from '../src/service/files.ts';
import { clock } from '../src/support/clock.ts';
import { afterIo } from '../src/support/event-loop.ts';
import type { RouteContext } from './context.ts';
import { isLarge, jsonPieces, stringPieces } from './json-pieces.ts';
import { streamedJson } from './send-json.ts';

const MAX_WRITE_CHARS = 65_536;

/** Frames as one string, or piece by piece where they are large. */
export type Frames = string | Iterable<string>;

/** How a protocol spells an event. A frame that has files in it comes as they are read. */
type Encode = (event: ReadEvent) => Frames | AsyncIterable<string>;

export function frame(data: unknown, head = ''): Frames {
  return isLarge(data) ? largeFrame(data, head) : `${head}data: ${JSON.stringify(data)}\n\n`;
}

export const joinFrames = (frames: Frames[]): Frames =>
  frames.every((each) => typeof each === 'string') ? frames.join('') : chain(frames);

function* chain(frames: Frames[]): Iterable<string> {
  for (const each of frames) yield* typeof each === 'string' ? [each] : each;
}

function* largeFrame(data: unknown, head: string): Iterable<string> {
  yield `${head}data: `;
  yield* jsonPieces(data);
  yield '\n\n';
}

function* frameOfOpenStep(step: Step | StepDelta, pieces: Iterable<string>, head: string): Iterable<string> {
  const field = step.type === 'tool_call' ? 'arguments' : 'content';
  yield `${head}data: {"step":${JSON.stringify({ ...step, [field]: undefined }).slice(0, -1)},"${field}":`;
  yield* stringPieces(pieces);
  yield '}}\n\n';
}

/** Spells events as this server's own API has them. */
export const eventEncoder =
  (files: Files, form?: FileForm): Encode =>
  (event) => {
    const mayHaveFiles = event.event !== 'process_step' || 'images' in event.data.step;
    return mayHaveFiles && hasFiles(event.data) ? frameWithFiles(event, files, form) : encodeEvent(event);
  };

async function* frameWithFiles(event: ReadEvent, files: Files, form?: FileForm): AsyncIterable<string> {
  const { value, fillings } = await files.withSlots(event.data, form);
  yield `${headOf(event)}data: `;
  yield* streamedJson(value, fillings);
  yield '\n\n';
}

const headOf = ({ id, event }: ReadEvent) => (id ? `id: ${id}\nevent: ${event}\n` : `event: ${event}\n`);

function encodeEvent(whole: ReadEvent): Frames {
  const { event, data, pieces } = whole;
  const head = headOf(whole);
  // A step's size is plain to see, which spares most events the walk that finds out.
  if (event !== 'process_step' || !isSmall(data.step)) return frame(data, head);
  if (pieces) return frameOfOpenStep(data.step, pieces, head);
  if (!('delta' in data.step)) return `${head}data: ${JSON.stringify(data)}\n\n`;
  // The token path: only the delta itself needs escaping.
  const { id: stepId, index, type, delta } = data.step;
  return `${head}data: {"step":{"id":"${stepId}","index":${index},"type":"${type}","delta":${JSON.stringify(delta)}}}\n\n`;
}

function isSmall(step: Step | StepDelta): boolean {
  return ('delta' in step ? step.delta : streamedText(step)).length < MAX_WRITE_CHARS && !('images' in step);
}

/** The one place that writes SSE. It takes from the reader only as fast as the socket drains. */
export class EventStream {
  readonly #response: ServerResponse;
  readonly #reader: Reader;
  readonly #encode: Encode;
  /** The rest of a large frame. */
  #pieces: Iterator<string> | undefined;
  #filePieces: AsyncIterator<string> | undefined;
  #blocked = false;
  #headersAreOut = false;

  /** `opening` is sent without waiting for the run's first event. */
  constructor(
    reply: FastifyReply,
    reader: Reader,
    { settings, metrics }: RouteContext,
    encode: Encode,
    opening?: Frames,
  ) {
    this.#response = reply.raw;
    this.#reader = reader;
    this.#encode = encode;
    if (opening) this.#pieces = chain([opening])[Symbol.iterator]();
    reply.headers({
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    reply.hijack();
    if (this.#response.destroyed) {
      reader.close();
      return;
    }
    // A hijacked reply sends none of the headers that hooks have set, CORS among them.
    this.#response.writeHead(200, reply.getHeaders() as OutgoingHttpHeaders);
    // Without delay, but after the request to the model has left.
    afterIo(this.#sendHeaders);
    const heartbeat = clock.every(settings.heartbeatMs, this.#beat);
    const { openStreams } = metrics;
    openStreams.inc();
    this.#response.on('close', () => {
      openStreams.dec();
      clock.cancel(heartbeat);
      reader.close();
    });
    reader.onReadable(this.#pump);
    this.#pump();
  }

  readonly #sendHeaders = (): void => {
    if (!this.#headersAreOut && !this.#response.writableEnded) this.#response.flushHeaders();
    this.#headersAreOut = true;
  };

  readonly #pump = (): void => {
    while (!this.#blocked && !this.#response.writableEnded) {
      if (this.#filePieces) return void this.#sendFilePiece(this.#filePieces);
      const text = this.#take();
      if (this.#reader.finished && !this.#pieces && !this.#filePieces) this.#response.end(text);
      else if (text) this.#write(text);
      if (text.length < MAX_WRITE_CHARS && !this.#filePieces) return;
    }
  };

  async #sendFilePiece(pieces: AsyncIterator<string>): Promise<void> {
    this.#blocked = true;
    // A frame cannot be taken back, so the client is made to reconnect.
    const piece = await pieces.next().catch(() => void this.#response.destroy());
    if (!piece || this.#response.destroyed) return;
    this.#blocked = false;
    if (piece.done) this.#filePieces = undefined;
    else if (piece.value) this.#write(piece.value);
    this.#pump();
  }

  #take(): string {
    let text = '';
    while (text.length < MAX_WRITE_CHARS && !this.#filePieces) {
      if (this.#pieces) {
        const piece = this.#pieces.next();
        if (piece.done) this.#pieces = undefined;
        else text += piece.value;
        continue;
      }
      const event = this.#reader.next();
      if (!event) break;
      const frames = this.#encode(event);
      if (typeof frames === 'string') text += frames;
      else if (Symbol.asyncIterator in frames) this.#filePieces = frames[Symbol.asyncIterator]();
      else this.#pieces = frames[Symbol.iterator]();
    }
    return text;
  }

  #write(text: string): void {
    this.#sendHeaders();
    // Node sends a chunk as four pieces, a tick later. Framed here, it is one write of one string.
    // A host's middleware that has replaced `write` must see it all, though.
    const isPlain = this.#response.chunkedEncoding && this.#response.write === ServerResponse.prototype.write;
    const socket = isPlain ? this.#response.socket : null;
    const hasRoom = socket
      ? socket.write(`${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`)
      : this.#response.write(text);
    if (hasRoom) return;
    this.#blocked = true;
    (socket ?? this.#response).once('drain', () => {
      this.#blocked = false;
      this.#pump();
    });
  }

  // Only a blocked stream can be in the middle of a frame.
  readonly #beat = (): void => {
    if (!this.#blocked && !this.#response.writableEnded) this.#write(': heartbeat\n\n');
  };
}
