import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { noRoom } from '../src/protocol/refusal.ts';
import { clock } from '../src/support/clock.ts';
import { type Hold, type Memory, weightOf } from '../src/support/memory.ts';
import type { Mount } from './mount.ts';

/** A smaller reply fits the socket's buffer, and is gone at once. */
const LARGE_REPLY_BYTES = 65_536;

const STALL_CHECK_MS = 15_000;

/** A part of the node's memory that is given back when the response is over, and cannot grow after that. */
export function holdUntilClosed({ raw: response }: FastifyReply, memory: Memory): Hold {
  const hold = memory.hold();
  if (response.closed || response.destroyed) hold.close();
  else response.on('close', () => hold.close());
  return hold;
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

/** A caller that has stopped reading keeps its run in memory. When memory is short, it is cut off, and can reconnect. */
export function dropStalledCallers(app: FastifyInstance, mount: Mount, memory: Memory): void {
  const own = new Set<Socket>();
  /** How much each socket had been given at the last look, if it was blocked then. */
  const before = new WeakMap<Socket, number | undefined>();
  app.server.on('connection', (socket: Socket) => {
    own.add(socket);
    socket.once('close', () => own.delete(socket));
  });
  const timer = clock.every(STALL_CHECK_MS, () => {
    for (const socket of [...own, ...mount.sockets]) {
      const blockedAt = socket.writableNeedDrain ? socket.bytesWritten : undefined;
      if (blockedAt !== undefined && blockedAt === before.get(socket) && memory.isShort) socket.destroy();
      before.set(socket, blockedAt);
    }
  });
  timer.unref();
  app.addHook('onClose', async () => clock.cancel(timer));
}

/** Node never closes a response that still waits behind another when their connection ends, so it would keep all it holds. */
export function closePipelinedReplies({ server }: FastifyInstance): void {
  const waitingOn = new WeakMap<Socket, Set<ServerResponse>>();
  server.on('request', ({ socket }, response) => {
    if (response.socket) return;
    const waiting = waitingOn.get(socket) ?? new Set();
    if (!waitingOn.has(socket))
      socket.once('close', () => {
        for (const each of waiting) each.destroy().emit('close');
      });
    waitingOn.set(socket, waiting.add(response));
    for (const event of ['socket', 'close']) response.once(event, () => waiting.delete(response));
  });
}
