import type { FastifyRequest } from 'fastify';
import { z } from 'zod';
import { checkDelivery, deliverySchema } from '../src/protocol/chat-request.ts';
import { fileFormSchema } from '../src/protocol/files.ts';
import { runQuery, runsQuery } from '../src/protocol/queries.ts';
import { parseEventId } from '../src/protocol/stream.ts';
import { type App, header, type RouteContext } from './context.ts';
import { deliver, waitForEnding } from './deliver.ts';
import { byId, DELIVERS_RUN, events, idempotencyKeyHeader, lastEventIdHeader, noContent, SCHEMAS } from './schemas.ts';
import { sendJson } from './send-json.ts';

const tags = ['Runs'];

const eventsQuery = z.object({
  stream_mode: deliverySchema.shape.stream_mode,
  wait: z.stringbool().optional().describe('Stays open through pauses.'),
  files: fileFormSchema,
  token: z.string().optional().describe("The run's read token, in place of `Authorization`."),
});

export function runRoutes(app: App, context: RouteContext): void {
  const { runs, pauses, accounts } = context.core;
  const { streamMode } = context.settings;

  app.route({
    method: 'GET',
    url: '/runs',
    schema: {
      operationId: 'listRuns',
      tags,
      summary: 'List runs, newest first, without their text',
      querystring: runsQuery,
      response: { 200: SCHEMAS.RunList },
    },
    handler: async ({ caller, query }, reply) => sendJson(reply, context.core, await runs.list(caller, query)),
  });

  app.route({
    method: 'GET',
    url: '/runs/:id',
    schema: {
      operationId: 'getRun',
      tags,
      summary: 'Read a run',
      params: byId,
      querystring: runQuery,
      response: { 200: SCHEMAS.Run },
    },
    handler: async ({ caller, params, query }, reply) =>
      sendJson(reply, context.core, await runs.read(caller, params.id), query.files),
  });

  app.route({
    method: 'DELETE',
    url: '/runs/:id',
    schema: {
      operationId: 'deleteRun',
      tags,
      summary: 'Cancel and delete a run',
      params: byId,
      response: { 204: noContent('Deleted.') },
    },
    handler: async ({ caller, params }, reply) => {
      await runs.delete(caller, params.id);
      return reply.code(204).send();
    },
  });

  app.route({
    method: 'PUT',
    url: '/runs/:id/feedback',
    schema: {
      operationId: 'setFeedback',
      tags,
      summary: 'Rate a run of yours',
      params: byId,
      body: SCHEMAS.Feedback,
      response: { 200: SCHEMAS.Feedback },
    },
    handler: async ({ caller, params, body }) => {
      await runs.setFeedback(caller, params.id, body);
      return body;
    },
  });

  app.route({
    method: 'DELETE',
    url: '/runs/:id/feedback',
    schema: {
      operationId: 'deleteFeedback',
      tags,
      summary: 'Take back your rating of a run',
      params: byId,
      response: { 204: noContent('Deleted.') },
    },
    handler: async ({ caller, params }, reply) => {
      await runs.setFeedback(caller, params.id);
      return reply.code(204).send();
    },
  });

  app.route({
    method: 'GET',
    url: '/runs/:id/events',
    exposeHeadRoute: false,
    config: { access: 'token' },
    schema: {
      operationId: 'followRun',
      tags,
      summary: 'Follow a run, from its start or from an event',
      params: byId,
      querystring: eventsQuery,
      headers: lastEventIdHeader,
      response: { 200: events(SCHEMAS.RunEvent), 204: noContent('There is nothing after that event.') },
    },
    handler: async (request, reply) => {
      const { caller, params, query } = request;
      const options = {
        mode: query.stream_mode ?? streamMode,
        wait: query.wait,
        after: positionIn(request, params.id),
      };
      const reader = await runs.follow(caller, params.id, options);
      if (!reader.isUpToDate) return deliver(context, reply, reader, { files: query.files });
      // Nothing else stops an EventSource from reconnecting.
      reader.close();
      return reply.code(204).send();
    },
  });

  app.route({
    method: 'POST',
    url: '/runs/:id/token',
    schema: {
      operationId: 'createReadToken',
      tags,
      summary: 'Get a short-lived token that reads this run, for EventSource',
      params: byId,
      response: { 200: SCHEMAS.ReadToken },
    },
    handler: ({ caller, params }) => accounts.issueReadToken(caller, params.id),
  });

  app.route({
    method: 'POST',
    url: '/runs/:id/cancel',
    schema: {
      operationId: 'cancelRun',
      tags,
      summary: 'Stop a run',
      params: byId,
      response: { 200: SCHEMAS.CancelledRun },
    },
    handler: async ({ caller, params: { id } }) => ({ run_id: id, status: await runs.cancel(caller, id) }),
  });

  app.route({
    method: 'POST',
    url: '/runs/:id/resume',
    schema: {
      operationId: 'resumeRun',
      tags,
      summary: 'Answer what a run waits for, or take its next step',
      params: byId,
      body: SCHEMAS.ResumeRequest,
      ...DELIVERS_RUN,
    },
    handler: async (request, reply) => {
      const { caller, params, body } = request;
      checkDelivery(body);
      const idempotencyKey = header(request, 'Idempotency-Key');
      const options = { mode: body.stream_mode ?? streamMode, after: positionIn(request, params.id) };
      // Replies and keyed requests are safe to repeat. A bare one would take another step.
      const onlyReconnects = options.after !== undefined && !body.answers?.length && !idempotencyKey;
      const reader = onlyReconnects
        ? await runs.follow(caller, params.id, options)
        : await pauses.resume(caller, params.id, body, { ...options, idempotencyKey });
      return deliver(context, reply, reader, body);
    },
  });

  app.route({
    method: 'POST',
    url: '/runs/:id/undo',
    schema: {
      operationId: 'undoIteration',
      tags,
      summary: "Take back a paused run's last iteration",
      params: byId,
      headers: idempotencyKeyHeader,
      response: { 200: SCHEMAS.UndoResult },
    },
    handler: async (request, reply) => {
      const idempotencyKey = header(request, 'Idempotency-Key');
      const { reader, effects } = await pauses.undo(request.caller, request.params.id, { idempotencyKey });
      const { data } = await waitForEnding(reply, reader);
      return sendJson(reply, context.core, { ...data, steps: reader.steps(), effects: effects() });
    },
  });
}

function positionIn(request: FastifyRequest, runId: string): number | undefined {
  const id = header(request, 'Last-Event-ID');
  return id === undefined ? undefined : parseEventId(id, runId).position;
}
