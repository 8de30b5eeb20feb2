import type { App, RouteContext } from '../../context.ts';
import { foreignRefusals } from '../../errors.ts';
import { events, SCHEMAS } from '../../schemas.ts';
import { startOrContinue } from '../continuation.ts';
import { tags } from '../fields.ts';
import { streamRun } from '../stream.ts';
import { AgUiEvents, runErrorOf } from './events.ts';
import { requestOf, runInputSchema } from './request.ts';

export function agUiRoutes(app: App, context: RouteContext): void {
  app.route({
    method: 'POST',
    url: '/ag-ui',
    ...foreignRefusals(context, SCHEMAS.AgUiError, runErrorOf),
    schema: {
      operationId: 'runAgUiAgent',
      tags,
      summary: 'Start or continue a run, for an AG-UI client',
      body: runInputSchema,
      response: { 200: events(SCHEMAS.ProtocolObject) },
    },
    handler: async ({ caller, body }, reply) => {
      const asked = requestOf(body);
      const reading = await startOrContinue(context.core, caller, asked);
      // The protocol has no way back into a stream, and its client stops a run by hanging up.
      streamRun(context, reply, reading, new AgUiEvents(reading.reader, body), asked.request.on_disconnect ?? 'cancel');
    },
  });
}
