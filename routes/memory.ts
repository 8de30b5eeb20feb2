import type { FastifyInstance, FastifyReply } from 'fastify';
import { noRoom } from '../src/protocol/refusal.ts';
import { type Hold, type Memory, weightOf } from '../src/support/memory.ts';

/** A smaller reply fits the socket's buffer, and is gone at once. */
const LARGE_REPLY_BYTES = 65_536;

/** A part of the node's memory that is given back when the response is over, and cannot grow after that. */
export function holdUntilClosed({ raw: response }: FastifyReply, memory: Memory): Hold {
  const hold = memory.hold();
  response.once('close', () => hold.resize(0));
  return {
    get bytes() {
      return hold.bytes;
    },
    resize: (bytes) => hold.resize(response.closed || response.destroyed ? 0 : bytes),
  };
}

/** A large reply stays in memory until its caller has read it. Only a read can be refused so late: it has changed nothing. */
export function holdReply(reply: FastifyReply, memory: Memory, bytes: number): void {
  if (bytes < LARGE_REPLY_BYTES) return;
  // The reply of a large run may be more than could ever be let in, and must still be possible.
  if (reply.request.method === 'GET' && !memory.hasRoomFor(Math.min(bytes, memory.maxInput))) throw noRoom();
  holdUntilClosed(reply, memory).resize(bytes);
}

export function countReplies(app: FastifyInstance, memory: Memory): void {
  app.addHook('onSend', (_, reply, payload, done) => {
    if (typeof payload === 'string' && payload.length >= LARGE_REPLY_BYTES) holdReply(reply, memory, weightOf(payload));
    done();
  });
}
