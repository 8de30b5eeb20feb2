import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';
import type { FastifyReply } from 'fastify';
import type { RunEvent, Step, StepDelta } from '../src/protocol/events.ts';
import type { Reader } from '../src/runs/reader.ts';
import { streamedText } from '../src/runs/steps.ts';
import { atEndOfTurn } from '../src/support/turn.ts';
import { isLarge, jsonPieces } from './json-pieces.ts';

const MAX_WRITE_CHARS = 65_536;

/** Frames as one string, or piece by piece where they are large. */
export type Frames = string | Iterable<string>;

export function frame(data: unknown, head = ''): Frames {
  return isLarge(data) ? largeFrame(data, head) : `${head}data: ${JSON.stringify(data)}\n\n`;
}

function* largeFrame(data: unknown, head: string): Iterable<string> {
  yield `${head}data: `;
  yield* jsonPieces(data);
  yield '\n\n';
}

function encodeEvent({ id, event, data }: RunEvent): Frames {
  const head = id ? `id: ${id}\nevent: ${event}\n` : `event: ${event}\n`;
  // A step's size is plain to see, which spares most events the walk that finds out.
  if (event !== 'process_step' || !isSmall(data.step)) return frame(data, head);
  if (!('delta' in data.step)) return `${head}data: ${JSON.stringify(data)}\n\n`;
  // The token path: only the delta itself needs escaping.
  const { id: stepId, index, type, delta } = data.step;
  return `${head}data: {"step":{"id":"${stepId}","index":${index},"type":"${type}","delta":${JSON.stringify(delta)}}}\n\n`;
}

function isSmall(step: Step | StepDelta): boolean {
  return ('delta' in step ? step.delta : streamedText(step)).length < MAX_WRITE_CHARS && !('images' in step);
}

export interface StreamOptions {
  heartbeatMs: number;
  /** How another protocol spells an event. */
  encode?: (event: RunEvent) => Frames;
}

/** The one place that writes SSE. It takes from the reader only as fast as the socket drains. */
export class EventStream {
  private readonly response: ServerResponse;
  private readonly reader: Reader;
  private readonly encode: (event: RunEvent) => Frames;
  /** The rest of a large frame. */
  private pieces: Iterator<string> | undefined;
  private blocked = false;
  private headersAreOut = false;

  constructor(reply: FastifyReply, reader: Reader, { heartbeatMs, encode = encodeEvent }: StreamOptions) {
    this.response = reply.raw;
    this.reader = reader;
    this.encode = encode;
    reply.headers({
      'content-type': 'text/event-stream; charset=utf-8',
      'cache-control': 'no-cache, no-transform',
      'x-accel-buffering': 'no',
    });
    reply.hijack();
    if (this.response.destroyed) {
      reader.close();
      return;
    }
    // A hijacked reply sends none of the headers that hooks have set, CORS among them.
    this.response.writeHead(200, reply.getHeaders() as OutgoingHttpHeaders);
    // In this same turn, but after the request to the model has left.
    atEndOfTurn(this.sendHeaders);
    const heartbeat = setInterval(this.beat, heartbeatMs);
    const { openStreams } = reply.server.metrics;
    openStreams.inc();
    this.response.on('close', () => {
      openStreams.dec();
      clearInterval(heartbeat);
      reader.close();
    });
    reader.onReadable(this.pump);
    this.pump();
  }

  private readonly sendHeaders = (): void => {
    if (!this.headersAreOut && !this.response.writableEnded) this.response.flushHeaders();
    this.headersAreOut = true;
  };

  private readonly pump = (): void => {
    while (!this.blocked && !this.response.writableEnded) {
      const text = this.take();
      if (this.reader.finished && !this.pieces) this.response.end(text);
      else if (text) this.write(text);
      if (text.length < MAX_WRITE_CHARS) return;
    }
  };

  private take(): string {
    let text = '';
    while (text.length < MAX_WRITE_CHARS) {
      if (this.pieces) {
        const piece = this.pieces.next();
        if (piece.done) this.pieces = undefined;
        else text += piece.value;
        continue;
      }
      const event = this.reader.next();
      if (!event) break;
      const frames = this.encode(event);
      if (typeof frames === 'string') text += frames;
      else this.pieces = frames[Symbol.iterator]();
    }
    return text;
  }

  private write(text: string): void {
    this.sendHeaders();
    // Node sends a chunk as four pieces, a tick later. Framed here, it is one write of one string.
    const socket = this.response.chunkedEncoding ? this.response.socket : null;
    const hasRoom = socket
      ? socket.write(`${Buffer.byteLength(text).toString(16)}\r\n${text}\r\n`)
      : this.response.write(text);
    if (hasRoom) return;
    this.blocked = true;
    (socket ?? this.response).once('drain', () => {
      this.blocked = false;
      this.pump();
    });
  }

  // Only a blocked stream can be in the middle of a frame.
  private readonly beat = (): void => {
    if (!this.blocked && !this.response.writableEnded) this.write(': heartbeat\n\n');
  };
}
