import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Reading } from '../../../src/service/leg-reading.ts';
import type { App, RouteContext } from '../../context.ts';
import { cancelOnDisconnect, cancelUnseen, waitForEnding } from '../../deliver.ts';
import { byId, eventsOrJson, idempotencyKeyHeader, SCHEMAS } from '../../schemas.ts';
import { sendJson } from '../../send-json.ts';
import { EventStream } from '../../sse.ts';
import { tags } from '../fields.ts';
import { failureOfEnding, isAnswer, openAiRefusals, replyWithFailure } from '../openai/errors.ts';
import { endingBeforeOutput } from '../openai/late-status.ts';
import { nameIgnoredSettings } from '../openai/settings.ts';
import { takeOnce } from '../retries.ts';
import { isCodex } from './codex.ts';
import { compactedResponseOf } from './compaction.ts';
import { ResponseEvents } from './events.ts';
import { compactRequestSchema, requestOf, responseRequestSchema } from './request.ts';
import { type Echo, FIELD_NAMES, openedResponse, responseOf } from './response.ts';
import { followResponse, responseSoFar } from './stored.ts';

const readQuery = z.object({
  stream: z.stringbool().optional().describe('Sends its events, from the start or from `starting_after`.'),
  starting_after: z.coerce.number().int().min(-1).optional().describe('The last `sequence_number` that you have.'),
});

export function responseRoutes(app: App, context: RouteContext): void {
  const { core } = context;
  const options = openAiRefusals(context, () => FIELD_NAMES);
  const eventsOrResponse = { 200: eventsOrJson(SCHEMAS.OpenResponseEvent, SCHEMAS.OpenResponse) };

  async function sendStored(reply: FastifyReply, id: string) {
    const { reading, echo, ending } = await responseSoFar(core, reply.request.caller, id);
    return sendJson(reply.header('x-run-id', reading.reader.runId), core, responseOf(reading, echo, ending));
  }

  app.route({
    method: 'POST',
    url: '/v1/responses',
    ...options,
    schema: {
      operationId: 'createResponse',
      tags,
      summary: 'Run a model or an agent, in Open Responses',
      headers: idempotencyKeyHeader,
      body: responseRequestSchema,
      response: eventsOrResponse,
    },
    handler: async (request, reply) => {
      const { body } = request;
      const { asked, echo } = await requestOf(context, reply, body);
      const reading = await takeOnce(context, reply, asked);
      reply.header('x-run-id', reading.reader.runId);
      return (body.background ? leaveRunning : attend)(context, reply, reading, echo, body.stream);
    },
  });

  app.route({
    method: 'POST',
    url: '/v1/responses/compact',
    ...options,
    schema: {
      operationId: 'compactResponse',
      tags,
      summary: 'Summarise a history, in Open Responses',
      body: compactRequestSchema,
      response: { 200: SCHEMAS.CompactedResponse },
    },
    handler: async ({ caller, body }, reply) => {
      const { asked } = await requestOf(context, reply, { ...body, store: false });
      const reading = await core.legs.take(caller, { ...asked, startsAnew: true, onlyCompacts: true });
      const { reader } = reading;
      cancelOnDisconnect(context, reply.header('x-run-id', reader.runId), reader);
      const ending = await waitForEnding(reply, reader);
      if (!isAnswer(ending, reading)) return replyWithFailure(reply, failureOfEnding(ending, reading, FIELD_NAMES));
      return sendJson(reply, core, await compactedResponseOf(core, caller, reader.runId));
    },
  });

  app.route({
    method: 'GET',
    url: '/v1/responses/:id',
    ...options,
    schema: {
      operationId: 'getResponse',
      tags,
      summary: 'Read a response, or follow it',
      params: byId,
      querystring: readQuery,
      response: eventsOrResponse,
    },
    handler: async ({ caller, params, query }, reply) => {
      if (!query.stream) return sendStored(reply, params.id);
      const { reading, echo } = await followResponse(core, caller, params.id);
      const after = query.starting_after;
      const events = new ResponseEvents(reading, echo, { after, isUnknown: after === undefined });
      stream(context, reply.header('x-run-id', reading.reader.runId), reading, events);
    },
  });

  app.route({
    method: 'POST',
    url: '/v1/responses/:id/cancel',
    ...options,
    schema: {
      operationId: 'cancelResponse',
      tags,
      summary: 'Cancel a response that is in progress',
      params: byId,
      response: { 200: SCHEMAS.OpenResponse },
    },
    handler: async ({ caller, params }, reply) => {
      const { name, ending } = await responseSoFar(core, caller, params.id);
      // The run of a response that has ended may be at work on the next one.
      if (!ending) await core.runs.cancel(caller, name.runId);
      return sendStored(reply, params.id);
    },
  });

  app.route({
    method: 'DELETE',
    url: '/v1/responses/:id',
    ...options,
    schema: {
      operationId: 'deleteResponse',
      tags,
      summary: 'Delete a response, with the others of its tool loop',
      params: byId,
      response: { 200: SCHEMAS.DeletedResponse },
    },
    handler: async ({ caller, params: { id } }) => {
      await core.runs.delete(caller, (await responseSoFar(core, caller, id)).name.runId);
      return { id, object: 'response', deleted: true };
    },
  });
}

/** A background response depends on no connection. */
function leaveRunning(context: RouteContext, reply: FastifyReply, reading: Reading, echo: Echo, streams = false) {
  if (streams) return stream(context, reply, reading, new ResponseEvents(reading, echo, {}));
  reading.reader.close();
  return sendJson(reply, context.core, openedResponse(reading, echo));
}

/** Any other is cancelled once its client can no longer be given the answer. */
async function attend(context: RouteContext, reply: FastifyReply, reading: Reading, echo: Echo, streams = false) {
  const { reader } = reading;
  cancelOnDisconnect(context, reply, reader);
  const onWithdrawn = () => cancelUnseen(context, reply, reader.runId);
  const events = streams && new ResponseEvents(reading, echo, {}, { isCodex: isCodex(reply.request), onWithdrawn });
  const ending = await (events
    ? endingBeforeOutput(context, reply, reading, events.sends)
    : waitForEnding(reply, reader));
  nameIgnoredSettings(reply, reading, FIELD_NAMES);
  if (ending && !isAnswer(ending, reading))
    return replyWithFailure(reply, failureOfEnding(ending, reading, FIELD_NAMES));
  return events
    ? stream(context, reply, reading, events)
    : sendJson(reply, context.core, responseOf(reading, echo, ending));
}

function stream(context: RouteContext, reply: FastifyReply, { reader }: Reading, events: ResponseEvents): void {
  new EventStream(reply, reader, context, events.encode, events.flush());
}
