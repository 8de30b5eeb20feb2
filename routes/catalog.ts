import type { FastifyInstance } from 'fastify';
import type { RouteContext } from './context.ts';

export function catalogRoutes(app: FastifyInstance, { engine: { menu } }: RouteContext): void {
  for (const kind of ['tools', 'models', 'agents'] as const) {
    app.get(`/${kind}`, async ({ caller }) => ({ data: menu[kind](caller), next_cursor: null }));
  }
}
