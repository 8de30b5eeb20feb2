import { allRunsQuery } from '../../src/protocol/usage.ts';
import type { App, RouteContext } from '../context.ts';
import { SCHEMAS } from '../schemas.ts';
import { sendJson } from '../send-json.ts';

export function runListRoutes(app: App, { core }: RouteContext): void {
  app.route({
    method: 'GET',
    url: '/admin/runs',
    schema: {
      operationId: 'listAllRuns',
      summary: "List all owners' runs, newest first",
      querystring: allRunsQuery,
      response: { 200: SCHEMAS.AllRunsList },
    },
    handler: async ({ caller, query }, reply) => sendJson(reply, core, await core.runList.page(caller, query)),
  });
}
