import type { App, RouteContext } from '../../context.ts';
import { noteDelivery } from '../../deliver.ts';
import { foreignRefusals } from '../../errors.ts';
import { events, SCHEMAS } from '../../schemas.ts';
import { tags } from '../fields.ts';
import { inClientsWords } from '../front-end.ts';
import { streamRun } from '../stream.ts';
import { AgUiEvents, runErrorOf } from './events.ts';
import { rejoin } from './rejoin.ts';
import { requestOf, runInputSchema, translate } from './request.ts';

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
      const translation = translate(body);
      await inClientsWords(translation, async () => {
        const asked = requestOf(body, translation);
        const rejoining = await rejoin(context.core, caller, body);
        const reading = rejoining?.reading ?? (await context.core.legs.take(caller, asked));
        noteDelivery(context, reply, reading.reader);
        // Its client stops a run by hanging up.
        const { on_disconnect = 'cancel' } = asked.request;
        streamRun(context, reply, reading, new AgUiEvents(reading.reader, body, rejoining?.from), on_disconnect);
      });
    },
  });
}
