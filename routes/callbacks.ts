import { z } from 'zod';
import { withNullAsText } from '../src/protocol/callbacks.ts';
import { valueAt } from '../src/support/json.ts';
import type { App, RouteContext } from './context.ts';
import { SCHEMAS } from './schemas.ts';

export function callbackRoutes(app: App, { core: { callbacks } }: RouteContext): void {
  app.route({
    method: 'POST',
    url: '/callbacks',
    config: { access: 'public', checksOwnToken: true },
    schema: {
      operationId: 'sendCallback',
      tags: ['Runs'],
      summary: 'Give a deferred call its result',
      querystring: z.object({ token: z.string().describe("The tool's `context.callbackToken`.") }),
      body: SCHEMAS.Callback,
      response: { 200: SCHEMAS.CallbackReceipt },
    },
    // Before the body is read, so that a stranger can take up no memory.
    onRequest: async ({ query }) => void callbacks.addressOf(valueAt(query, ['token'])),
    preValidation: async (request) => {
      request.body = withNullAsText(request.body);
    },
    handler: ({ query, body }) => callbacks.answer(query.token, body),
  });
}
