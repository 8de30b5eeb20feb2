import { Readable } from 'node:stream';
import type { FastifyReply } from 'fastify';
import type { Core } from '../src/core.ts';
import { hasFiles } from '../src/files/outgoing.ts';
import type { FileForm } from '../src/protocol/files.ts';
import { nextTurn } from '../src/support/event-loop.ts';
import { weightOf } from '../src/support/memory.ts';
import { type Fillings, fillSlots } from '../src/support/slots.ts';
import { isLarge, jsonPieces } from './json-pieces.ts';
import { holdReply } from './memory.ts';

const WRITE_CHARS = 65_536;

type Slotted = { value: object; fillings: Fillings };

/** Sends a value that may hold messages or steps. Files and long text go out piece by piece, as the socket drains. */
export async function sendJson(
  reply: FastifyReply,
  { files, memory }: Core,
  value: object,
  form?: FileForm,
): Promise<FastifyReply> {
  if (!hasFiles(value) && !isLarge(value)) return reply.send(value);
  holdReply(reply, memory, weightOf(value));
  return stream(reply, await files.withSlots(value, form));
}

/** The same for a value that has its slots already. */
export function sendSlotted(reply: FastifyReply, { memory }: Core, slotted: Slotted): FastifyReply {
  holdReply(reply, memory, weightOf(slotted.value));
  return stream(reply, slotted);
}

function stream(reply: FastifyReply, { value, fillings }: Slotted): FastifyReply {
  const pieces = streamedJson(value, fillings);
  return reply.type('application/json; charset=utf-8').send(Readable.from(pieces, { objectMode: false }));
}

/** A slot is short, so no piece of the JSON ends inside one. */
export async function* streamedJson(value: unknown, fillings: Fillings): AsyncIterable<string> {
  let text = '';
  for (const piece of jsonPieces(value)) {
    text += piece;
    if (text.length < WRITE_CHARS) continue;
    yield* fillSlots(text, fillings).pieces;
    text = '';
    // A socket on loopback is never full.
    await nextTurn();
  }
  yield* fillSlots(text, fillings).pieces;
}
