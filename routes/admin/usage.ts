import { overviewQuery, usageQuery } from '../../src/protocol/usage.ts';
import type { App, RouteContext } from '../context.ts';
import { SCHEMAS } from '../schemas.ts';
import { sendJson } from '../send-json.ts';

export function usageRoutes(app: App, { core }: RouteContext): void {
  app.route({
    method: 'GET',
    url: '/admin/usage',
    schema: {
      operationId: 'getAllUsage',
      summary: 'Add up runs, tokens and cost, by owner, agent, model, day or month',
      querystring: usageQuery,
      response: { 200: SCHEMAS.UsageList },
    },
    handler: async ({ query }, reply) => sendJson(reply, core, await core.usage.totals(query)),
  });

  app.route({
    method: 'GET',
    url: '/admin/overview',
    schema: {
      operationId: 'getOverview',
      summary: 'Read runs, failures, first-token time, tokens and cost over time',
      querystring: overviewQuery,
      response: { 200: SCHEMAS.Overview },
    },
    handler: async ({ query }, reply) => sendJson(reply, core, await core.usage.overview(query)),
  });
}
