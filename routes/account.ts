import type { FastifyInstance } from 'fastify';
import type { RouteContext } from './context.ts';

export function accountRoutes(app: FastifyInstance, { engine: { accounts } }: RouteContext): void {
  app.get('/usage', ({ caller }) => accounts.usage(caller));

  app.delete('/owner', async ({ caller }, reply) => {
    await accounts.deleteAll(caller);
    return reply.code(204).send();
  });
}
