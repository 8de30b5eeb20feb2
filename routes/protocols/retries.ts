import type { FastifyReply } from 'fastify';
import type { Reading } from '../../src/service/leg-reading.ts';
import type { ProtocolRequest } from '../../src/service/leg-request.ts';
import type { Sending } from '../../src/service/retries.ts';
import { header, type RouteContext } from '../context.ts';

/** The AI SDK has no count of its retries. LangChain retries above OpenAI's SDK, whose count therefore stays 0. */
const RETRIES_IN_SILENCE = /\b(?:ai-sdk|langchainjs)\b/;

/** Starts or continues a run for a client that may send its request again by itself. */
export function takeOnce({ core }: RouteContext, reply: FastifyReply, asked: ProtocolRequest): Promise<Reading> {
  const { request } = reply;
  const idempotencyKey = header(request, 'Idempotency-Key');
  const sending = { isRetry: isRetry(reply), outcome: outcomeOf(reply) };
  return core.retries.take(request.caller, { ...asked, idempotencyKey }, sending);
}

function isRetry({ request: { headers } }: FastifyReply): Sending['isRetry'] {
  if (Number(headers['x-stainless-retry-count']) > 0) return 'yes';
  return RETRIES_IN_SILENCE.test(headers['user-agent'] ?? '') ? 'maybe' : 'no';
}

async function outcomeOf({ raw: response }: FastifyReply): Sending['outcome'] {
  if (response.destroyed) return 'abandoned';
  await new Promise((resolve) => response.once('close', resolve));
  if (!response.headersSent) return 'abandoned';
  // No SDK retries a stream that has begun, or a 400.
  return response.statusCode <= 400 ? 'answered' : 'unanswered';
}
