import type { FastifyInstance } from 'fastify';
import { chatRequestSchema } from '../src/protocol/chat-request.ts';
import { parseRequest } from '../src/protocol/problems.ts';
import { parseEventId } from '../src/runs/event-id.ts';
import { header, type RouteContext } from './context.ts';
import { deliver } from './deliver.ts';

export function chatRoutes(app: FastifyInstance, context: RouteContext): void {
  const { engine, settings } = context;

  app.post('/chat', async (request, reply) => {
    const body = parseRequest(chatRequestSchema, request.body ?? {});
    const { stream, stream_mode: mode = settings.streamMode, on_disconnect } = body;
    const lastEventId = header(request, 'Last-Event-ID');
    const last = lastEventId ? parseEventId(lastEventId) : undefined;
    const reader = last
      ? await engine.runs.follow(request.caller, last.runId, { mode, after: last.position })
      : await engine.runs.start(request.caller, body, { mode, idempotencyKey: header(request, 'Idempotency-Key') });
    return deliver(context, reply, reader, { stream, on_disconnect });
  });
}
