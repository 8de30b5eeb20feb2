import { noQuery } from '../src/protocol/admin.ts';
import { ownUsageQuery } from '../src/protocol/usage.ts';
import type { App, RouteContext } from './context.ts';
import { noContent, SCHEMAS } from './schemas.ts';
import { EXPORTED, sendExport } from './send-export.ts';

const tags = ['Account'];

/** What a caller may use, has used, and owns. */
export function accountRoutes(app: App, context: RouteContext): void {
  const { accounts, catalog, owners } = context.core;
  const lists = [
    ['tools', 'listTools', SCHEMAS.ToolList],
    ['models', 'listModels', SCHEMAS.ModelList],
    ['agents', 'listAgents', SCHEMAS.AgentList],
  ] as const;
  for (const [kind, operationId, list] of lists) {
    app.route({
      method: 'GET',
      url: `/${kind}`,
      schema: { operationId, tags, summary: `List the ${kind} that you may use`, response: { 200: list } },
      handler: async ({ caller }) => ({ data: await catalog[kind](caller), next_cursor: null }),
    });
  }

  app.route({
    method: 'GET',
    url: '/me',
    schema: { operationId: 'getMe', tags, summary: 'Find out who you are', response: { 200: SCHEMAS.Me } },
    handler: async ({ caller }) => accounts.me(caller),
  });

  app.route({
    method: 'GET',
    url: '/usage',
    schema: {
      operationId: 'getUsage',
      tags,
      summary: "Read today's usage and your limits, or your usage in a period",
      querystring: ownUsageQuery,
      response: { 200: SCHEMAS.UsageReport },
    },
    handler: ({ caller, query }) => accounts.usage(caller, query),
  });

  app.route({
    method: 'GET',
    url: '/owner/export',
    schema: {
      operationId: 'exportOwner',
      tags,
      summary: 'Export all that you have',
      querystring: noQuery,
      response: { 200: EXPORTED },
    },
    handler: async ({ caller }, reply) => sendExport(context, reply, caller.owner, owners.exportOwn(caller)),
  });

  app.route({
    method: 'DELETE',
    url: '/owner',
    schema: {
      operationId: 'deleteOwner',
      tags,
      summary: 'Delete all your runs, conversations, files and sign-ins',
      response: { 204: noContent('Deleted.') },
    },
    handler: async ({ caller }, reply) => {
      await owners.deleteOwn(caller);
      return reply.code(204).send();
    },
  });
}
