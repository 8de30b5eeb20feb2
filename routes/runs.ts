import type { FastifyInstance, FastifyRequest } from 'fastify';
import { z } from 'zod';
import { streamModeSchema } from '../src/protocol/chat-request.ts';
import { runStatusSchema } from '../src/protocol/events.ts';
import { pageQuery } from '../src/protocol/pages.ts';
import { parseQuery, parseRequest } from '../src/protocol/problems.ts';
import { resumeRequestSchema } from '../src/protocol/resume-request.ts';
import { parseEventId } from '../src/runs/event-id.ts';
import { type ById, header, type RouteContext } from './context.ts';
import { deliver, waitForEnding } from './deliver.ts';

export const runsQuery = pageQuery(20, 100).extend({
  status: runStatusSchema.optional(),
  conversation_id: z.string().optional(),
});
export const eventsQuery = z.object({
  stream_mode: streamModeSchema.optional(),
  wait: z.stringbool().optional(),
  token: z.string().optional(),
});

export function runRoutes(app: FastifyInstance, context: RouteContext): void {
  const { runs, pauses, accounts } = context.engine;
  const { streamMode } = context.settings;

  app.get('/runs', ({ caller, query }) => runs.list(caller, parseQuery(runsQuery, query)));

  app.get<ById>('/runs/:id', ({ caller, params }) => runs.read(caller, params.id));

  app.delete<ById>('/runs/:id', async ({ caller, params }, reply) => {
    await runs.delete(caller, params.id);
    return reply.code(204).send();
  });

  app.get<ById>('/runs/:id/events', { exposeHeadRoute: false, config: { access: 'token' } }, async (request, reply) => {
    const { stream_mode: mode = streamMode, wait } = parseQuery(eventsQuery, request.query);
    const reader = await runs.follow(request.caller, request.params.id, { mode, wait, after: positionIn(request) });
    if (!reader.isUpToDate) return deliver(context, reply, reader, {});
    // Nothing else stops an EventSource from reconnecting.
    reader.close();
    return reply.code(204).send();
  });

  app.post<ById>('/runs/:id/token', ({ caller, params }) => accounts.issueReadToken(caller, params.id));

  app.post<ById>('/runs/:id/cancel', async ({ caller, params: { id } }) => ({
    run_id: id,
    status: await runs.cancel(caller, id),
  }));

  app.post<ById>('/runs/:id/resume', async (request, reply) => {
    const { caller, params } = request;
    const body = parseRequest(resumeRequestSchema, request.body ?? {});
    const options = { mode: body.stream_mode ?? streamMode, idempotencyKey: header(request, 'Idempotency-Key') };
    const after = positionIn(request);
    // Answers and keyed requests are safe to repeat. A bare one would take another step.
    const onlyReconnects = after !== undefined && !body.answers?.length && !options.idempotencyKey;
    const reader = onlyReconnects
      ? await runs.follow(caller, params.id, { ...options, after })
      : await pauses.resume(caller, params.id, body, { ...options, after });
    return deliver(context, reply, reader, body);
  });

  app.post<ById>('/runs/:id/undo', async (request, reply) => {
    const { reader, effects } = await pauses.undo(request.caller, request.params.id, {
      idempotencyKey: header(request, 'Idempotency-Key'),
    });
    const { data } = await waitForEnding(reply, reader);
    return { ...data, steps: reader.feed.steps(), effects: effects() };
  });
}

function positionIn(request: FastifyRequest<ById>): number | undefined {
  const id = header(request, 'Last-Event-ID');
  return id === undefined ? undefined : parseEventId(id, request.params.id).position;
}
