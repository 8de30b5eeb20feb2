import { checkDelivery } from '../src/protocol/chat-request.ts';
import { parseEventId } from '../src/protocol/stream.ts';
import { type App, header, type RouteContext } from './context.ts';
import { deliver } from './deliver.ts';
import { DELIVERS_RUN, SCHEMAS } from './schemas.ts';

export function chatRoutes(app: App, context: RouteContext): void {
  const { runs } = context.core;

  app.route({
    method: 'POST',
    url: '/chat',
    schema: {
      operationId: 'chat',
      tags: ['Runs'],
      summary: 'Start a run',
      body: SCHEMAS.ChatRequest,
      ...DELIVERS_RUN,
    },
    handler: async (request, reply) => {
      const { caller, body } = request;
      checkDelivery(body);
      const lastEventId = header(request, 'Last-Event-ID');
      const last = lastEventId ? parseEventId(lastEventId) : undefined;
      const idempotencyKey = header(request, 'Idempotency-Key');
      const mode = body.stream_mode ?? context.settings.streamMode;
      const reader = last
        ? await runs.follow(caller, last.runId, { mode, after: last.position })
        : await runs.followStarted(caller, await runs.start(caller, body, { idempotencyKey }), { mode });
      return deliver(context, reply, reader, {
        stream: body.stream,
        on_disconnect: body.on_disconnect,
        background: body.background,
      });
    },
  });
}
