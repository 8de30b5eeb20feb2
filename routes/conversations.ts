import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { pageQuery } from '../src/protocol/pages.ts';
import { parseQuery, parseRequest } from '../src/protocol/problems.ts';
import { conversationPatchSchema } from '../src/protocol/resources.ts';
import type { ById, RouteContext } from './context.ts';
import { deliver } from './deliver.ts';

const leaf = z.string().optional();
export const conversationsQuery = pageQuery(50, 200);
export const branchMessagesQuery = pageQuery(200, 1000).extend({ leaf });
export const branchRunsQuery = pageQuery(20, 100).extend({ leaf });

export function conversationRoutes(app: FastifyInstance, context: RouteContext): void {
  const { conversations } = context.engine;

  app.get('/conversations', ({ caller, query }) => conversations.list(caller, parseQuery(conversationsQuery, query)));

  app.get<ById>('/conversations/:id', ({ caller, params }) => conversations.read(caller, params.id));

  app.patch<ById>('/conversations/:id', ({ caller, params, body }) =>
    conversations.update(caller, params.id, parseRequest(conversationPatchSchema, body ?? {})),
  );

  app.delete<ById>('/conversations/:id', async ({ caller, params }, reply) => {
    await conversations.delete(caller, params.id);
    return reply.code(204).send();
  });

  app.get<ById>('/conversations/:id/messages', async ({ caller, params, query }) => {
    const page = parseQuery(branchMessagesQuery, query);
    return (await conversations.branch(caller, params.id, page.leaf)).messages(page);
  });

  app.get<ById>('/conversations/:id/runs', async ({ caller, params, query }) => {
    const page = parseQuery(branchRunsQuery, query);
    return (await conversations.branch(caller, params.id, page.leaf)).runs(page);
  });

  app.post<ById>('/conversations/:id/compact', async ({ caller, params }, reply) =>
    deliver(context, reply, await conversations.compact(caller, params.id), { stream: false }),
  );

  app.post<ById>('/conversations/:id/cancel', async ({ caller, params }) => ({
    run_ids: await conversations.cancel(caller, params.id),
  }));
}
