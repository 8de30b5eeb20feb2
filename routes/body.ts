import type { Readable } from 'node:stream';
import { errorCodes, type FastifyInstance, type FastifyReply, type FastifyRequest } from 'fastify';
import { noRoom, Refusal, requestTooLarge } from '../src/protocol/refusal.ts';
import { decodeText } from '../src/support/decode.ts';
import { messageOf } from '../src/support/errors.ts';
import { nextTurn } from '../src/support/event-loop.ts';
import { MAX_JSON_DEPTH, measureJson } from '../src/support/json.ts';
import { type Hold, MEGABYTE, type Memory, weightOf } from '../src/support/memory.ts';
import { Semaphore } from '../src/support/semaphore.ts';
import { holdUntilClosed } from './memory.ts';
import { payloadOf } from './mount.ts';

export const MAX_BODY_BYTES = 20 * MEGABYTE;
const MAX_VALUES = 250_000;
/** A body this small costs less than its connection, and may be the answer that lets a run end. */
const ALWAYS_READ_BYTES = 4096;

/** Reads every body as JSON, whatever it is labelled: `curl -d` calls it a form. */
export function readBodiesAsJson(app: FastifyInstance, memory: Memory): void {
  const replies = new WeakMap<FastifyRequest, FastifyReply>();
  const largeBodies = new Semaphore(1);
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('application/json', async (request: FastifyRequest) => {
    if (Number(request.headers['content-length']) > MAX_BODY_BYTES) throw new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE();
    // The request keeps its body for as long as its reply streams.
    const hold = holdUntilClosed(replies.get(request) as FastifyReply, memory);
    const bytes = await readBody(payloadOf(request.raw, 'json'), hold, memory);
    if (bytes.length <= MEGABYTE) return keep(parseText(decodeText(bytes)), hold, memory);
    // Until it has been weighed, a body takes up to four times the bytes that are counted for it.
    const { granted, release } = largeBodies.acquire();
    try {
      await granted;
      return keep(await parseInTurns(bytes), hold, memory);
    } finally {
      release();
    }
  });
  app.addHook('onRequest', (request, reply, done) => {
    if (!request.routeOptions.config.streamsBody) request.raw.headers['content-type'] = 'application/json';
    replies.set(request, reply);
    done();
  });
}

/**
 * Counts bytes as they come, so that a length which is only announced takes room from nobody.
 * A body that finds no room is still read to its end: a client that is cut off while it sends never sees the refusal.
 */
function readBody(payload: Readable, hold: Hold, memory: Memory): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    let chunks: Buffer[] | undefined = [];
    let bytes = 0;
    payload.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) reject(new errorCodes.FST_ERR_CTP_BODY_TOO_LARGE());
      if (chunks && (bytes > Math.min(MAX_BODY_BYTES, memory.maxInput) || !tryResize(hold, bytes, memory))) {
        chunks = undefined;
        hold.resize(0);
      }
      chunks?.push(chunk);
    });
    payload.on('end', () => {
      if (chunks) resolve(Buffer.concat(chunks.splice(0)));
      else reject(bytes > memory.maxInput ? requestTooLarge(memory.maxInput) : noRoom());
    });
    payload.on('error', (error) =>
      reject(new Refusal('invalid_request', `The body was cut off: ${messageOf(error)}.`)),
    );
    payload.resume();
  });
}

function tryResize(hold: Hold, bytes: number, memory: Memory): boolean {
  hold.resize(0);
  const fits = bytes <= ALWAYS_READ_BYTES || memory.hasRoomFor(bytes);
  if (fits) hold.resize(bytes);
  return fits;
}

/** Counts the parsed body in place of its bytes, or refuses it. */
function keep(body: unknown, hold: Hold, memory: Memory): unknown {
  // Escapes make the JSON, which is written again for the store and the model, larger than what it stands for.
  const bytes = Math.max(weightOf(body), hold.bytes);
  if (bytes > memory.maxInput) throw requestTooLarge(memory.maxInput);
  if (!tryResize(hold, bytes, memory)) throw noRoom();
  return body;
}

/** Each pass over a large body takes some milliseconds, so streams go on between two. */
async function parseInTurns(bytes: Buffer): Promise<unknown> {
  await nextTurn();
  const text = decodeText(bytes);
  await nextTurn();
  const body = parseText(text);
  await nextTurn();
  return body;
}

function parseText(text: string | undefined): unknown {
  if (text === undefined)
    throw new Refusal('invalid_json', 'The body is not UTF-8 text. Send JSON as UTF-8, uncompressed.');
  if (!/\S/.test(text)) return undefined;
  const { depth, values } = measureJson(text);
  if (values > MAX_VALUES) throw new Refusal('invalid_request', `The body has more than ${MAX_VALUES} values.`);
  if (depth > MAX_JSON_DEPTH)
    throw new Refusal('invalid_request', `The body nests deeper than ${MAX_JSON_DEPTH} levels.`);
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Refusal('invalid_json', `The body is not valid JSON: ${messageOf(error)}.`);
  }
}
