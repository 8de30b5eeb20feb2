import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { streamModeSchema } from '../src/protocol/chat-request.ts';
import { parseRequest } from '../src/protocol/problems.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import { parseEventId } from '../src/runs/event-id.ts';
import { type ById, header, type RouteContext } from './context.ts';
import { deliver } from './deliver.ts';

const eventsQuery = z.object({ stream_mode: streamModeSchema.optional() });

export function runRoutes(app: FastifyInstance, context: RouteContext): void {
  const { engine, settings } = context;

  app.get<ById>('/runs/:id', ({ caller, params }) => engine.runs.read(caller, params.id));

  app.get<ById>('/runs/:id/events', { exposeHeadRoute: false }, async (request, reply) => {
    const { id } = request.params;
    const { stream_mode: mode = settings.streamMode } = parseRequest(eventsQuery, request.query);
    const lastEventId = header(request, 'Last-Event-ID');
    const last = lastEventId ? parseEventId(lastEventId) : undefined;
    if (last && last.runId !== id) throw new Refusal('invalid_request', 'Last-Event-ID belongs to another run.');
    const reader = await engine.runs.follow(request.caller, id, { mode, after: last?.position });
    if (!reader.isUpToDate) return deliver(context, reply, reader, {});
    // Nothing else stops an EventSource from reconnecting.
    reader.close();
    return reply.code(204).send();
  });

  app.post<ById>('/runs/:id/cancel', async ({ caller, params }) => {
    await engine.runs.cancel(caller, params.id);
    return { run_id: params.id };
  });
}
