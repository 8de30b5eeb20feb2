import type { FastifyReply } from 'fastify';
import type { Reader } from '../src/live/reader.ts';
import type { Delivery } from '../src/protocol/chat-request.ts';
import type { Ending, RunError } from '../src/protocol/events.ts';
import type { FileForm } from '../src/protocol/files.ts';
import type { RouteContext } from './context.ts';
import { sendJson } from './send-json.ts';
import { EventStream, eventEncoder } from './sse.ts';

export const STATUS_OF_FAILURE: Record<RunError['code'], number> = {
  max_iterations: 422,
  invalid_output: 422,
  too_large: 422,
  timeout: 504,
  forbidden: 403,
  context_overflow: 400,
  provider_rejected: 400,
  rate_limited: 429,
  // The key and the quota are the server's, so neither is the caller's 401 or 402.
  provider_auth: 502,
  provider_quota: 502,
  provider_unavailable: 502,
  store_unavailable: 503,
  internal: 500,
};

/** Sends a run to the caller: as a stream, as one body when it has ended, or as no more than its id. */
export async function deliver(
  context: RouteContext,
  reply: FastifyReply,
  reader: Reader,
  delivery: Delivery & { files?: FileForm },
): Promise<unknown> {
  reply.header('x-run-id', reader.runId);
  if (delivery.background) return reply.code(202).send(reader.leave());
  if (delivery.on_disconnect === 'cancel') cancelOnDisconnect(context, reply, reader);
  if (delivery.stream !== false)
    return void new EventStream(reply, reader, context, eventEncoder(context.core.files, delivery.files));

  const { event, data } = await waitForEnding(reply, reader);
  const steps = reader.steps();
  if (event === 'done') return sendJson(reply, context.core, { ...data, steps });
  if (data.retryable) reply.header('retry-after', data.retry_after ?? 1);
  const error = { code: data.code, message: data.content, details: { retryable: data.retryable } };
  return sendJson(reply.code(STATUS_OF_FAILURE[data.code]), context.core, { error, ...data, steps });
}

export async function waitForEnding(reply: FastifyReply, reader: Reader): Promise<Ending> {
  onDisconnect(reply, () => reader.close());
  const ending = await reader.ending();
  if (ending) return ending;
  throw reader.whyNoEnding;
}

export function cancelOnDisconnect(context: RouteContext, reply: FastifyReply, reader: Reader): void {
  onDisconnect(reply, () => {
    if (reader.awaitsEnding) cancelUnseen(context, reply, reader.runId);
  });
}

/** Cancels a run whose answer nobody would get, without waiting for its end. */
export function cancelUnseen({ core, logger }: RouteContext, { request }: FastifyReply, id: string): void {
  core.runs.cancel(request.caller, id).catch((error) => logger.warn({ err: error, run_id: id }, 'cancel failed'));
}

/** For a client that comes back by the name of its chat, and cannot say how much it has. */
export function noteDelivery({ core, logger }: RouteContext, reply: FastifyReply, reader: Reader): void {
  const id = reader.runId;
  const { caller } = reply.request;
  reply.raw.on('finish', () => {
    if (reader.awaitsEnding) return;
    core.runs.delivered(caller, id).catch((error) => logger.warn({ err: error, run_id: id }, 'delivery not noted'));
  });
}

/** Watches the response: the request's own `close` fires as soon as its body has been read. */
export function onDisconnect({ raw: response }: FastifyReply, listener: () => void): void {
  if (response.destroyed) listener();
  else response.on('close', () => response.writableEnded || listener());
}
