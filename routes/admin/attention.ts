import { approvalsQuery, webhooksQuery } from '../../src/protocol/admin.ts';
import type { App, RouteContext } from '../context.ts';
import { SCHEMAS } from '../schemas.ts';
import { sendJson } from '../send-json.ts';

/** What may need an operator. */
export function attentionRoutes(app: App, { core }: RouteContext): void {
  app.route({
    method: 'GET',
    url: '/admin/approvals',
    schema: {
      operationId: 'adminListApprovals',
      summary: "List every owner's waiting approvals, a page of runs at a time",
      querystring: approvalsQuery,
      response: { 200: SCHEMAS.ApprovalList },
    },
    handler: async ({ caller, query }, reply) => sendJson(reply, core, await core.attention.approvals(caller, query)),
  });

  app.route({
    method: 'GET',
    url: '/admin/health',
    schema: {
      operationId: 'adminGetHealth',
      summary: 'Read how this node finds the providers and tool sources',
      response: { 200: SCHEMAS.NodeHealth },
    },
    handler: async () => core.attention.health(),
  });

  app.route({
    method: 'GET',
    url: '/admin/webhooks',
    schema: {
      operationId: 'adminListWebhooks',
      summary: 'List the webhooks that are failing, or have been given up',
      querystring: webhooksQuery,
      response: { 200: SCHEMAS.FailingWebhookList },
    },
    handler: ({ query }) => core.attention.webhooks(query),
  });
}
