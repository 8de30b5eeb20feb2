import type { FastifyContextConfig, FastifyReply, FastifyRequest } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { StoreError } from '../src/store/database.ts';
import { CommitInDoubt } from '../src/store/transactions.ts';
import { messageOf } from '../src/support/errors.ts';
import { isObject } from '../src/support/json.ts';
import { MEGABYTE } from '../src/support/memory.ts';
import { MAX_BODY_BYTES } from './body.ts';
import type { RouteContext } from './context.ts';

type BodyOf = (refusal: Refusal, reply: FastifyReply) => unknown;

export function errorHandler({ logger, metrics }: RouteContext, bodyOf: BodyOf = ownBodyOf) {
  return (error: unknown, request: FastifyRequest, reply: FastifyReply): void => {
    const refusal = refusalOf(error);
    const { status, code, details } = refusal;
    metrics.refusals.inc({ code });
    if (status >= 500 && !(error instanceof Refusal))
      logger.error({ err: error, request_id: request.id }, 'request failed');
    if (status === 429 || status === 503) reply.header('retry-after', details.retry_after ?? 1);
    // The run may be going, and OpenAI's SDKs would start a second one by themselves.
    if (status === 503 && details.run_id)
      reply.headers({ 'x-run-id': String(details.run_id), 'x-should-retry': 'false' });
    if (status === 401) reply.header('www-authenticate', 'Bearer');
    reply.code(status).send(bodyOf(refusal, reply));
  };
}

/** The options of a route that spells its refusals as another protocol does. */
export function foreignRefusals(
  context: RouteContext,
  refusalType: FastifyContextConfig['refusalType'],
  bodyOf: BodyOf,
) {
  return { errorHandler: errorHandler(context, bodyOf), config: { refusalType } };
}

function ownBodyOf({ code, message, details }: Refusal): object {
  return { error: { code, message, details, ...(code === 'conversation_busy' && details) } };
}

/** What a caller is told of an error that the services throw on purpose. */
export function knownRefusal(error: unknown): Refusal | undefined {
  if (error instanceof Refusal) return error;
  if (error instanceof CommitInDoubt) return new Refusal('outcome_unknown', error.message, { run_id: error.runId });
  return error instanceof StoreError ? new Refusal('store_unavailable', `${error.message} Try again.`) : undefined;
}

export const refusalOf = (error: unknown): Refusal => knownRefusal(error) ?? refusalOfFault(error);

function refusalOfFault(error: unknown): Refusal {
  const status = isObject(error) ? Number(error.statusCode) : 500;
  if (status === 413) return new Refusal('body_too_large', `The body is larger than ${MAX_BODY_BYTES / MEGABYTE} MB.`);
  if (status < 500) return new Refusal('invalid_request', messageOf(error));
  return new Refusal('internal', "The server hit a fault of its own. The operator's log has the details.");
}
