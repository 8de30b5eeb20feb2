import { z } from 'zod';
import { exportQuery, ownerQuery } from '../../src/protocol/export.ts';
import { Refusal } from '../../src/protocol/refusal.ts';
import type { App, RouteContext } from '../context.ts';
import { noContent } from '../schemas.ts';
import { EXPORTED, sendExport } from '../send-export.ts';

const byOwner = z.object({ owner: z.string().describe('Percent-encoded, or `-` where the query has the name.') });

export function ownerRoutes(app: App, context: RouteContext): void {
  const { owners } = context.core;

  app.route({
    method: 'GET',
    url: '/admin/owners/:owner/export',
    schema: {
      operationId: 'exportAnyOwner',
      summary: 'Export all that an owner has',
      params: byOwner,
      querystring: exportQuery,
      response: { 200: EXPORTED },
    },
    handler: async ({ caller, params, query }, reply) => {
      const owner = ownerIn(params, query);
      return sendExport(context, reply, owner, owners.export(caller, owner, query));
    },
  });

  app.route({
    method: 'DELETE',
    url: '/admin/owners/:owner',
    schema: {
      operationId: 'deleteAnyOwner',
      summary: 'Erase an owner',
      params: byOwner,
      querystring: ownerQuery,
      response: { 204: noContent('Erased, or there was nothing to erase.') },
    },
    handler: async ({ caller, params, query }, reply) => {
      await owners.delete(caller, ownerIn(params, query));
      return reply.code(204).send();
    },
  });
}

/** Clients resolve `..` in a path however it is encoded, and proxies may decode `%2F`. A query is left alone. */
function ownerIn(path: { owner: string }, query: { owner?: string }): string {
  if (path.owner === '-' ? query.owner : path.owner && !query.owner) return query.owner ?? path.owner;
  throw new Refusal('invalid_request', 'Name the owner in the path, or else write - there and add ?owner=NAME.');
}
