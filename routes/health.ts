import type { FastifyInstance } from 'fastify';
import type { RouteContext } from './context.ts';

const PUBLIC = { config: { access: 'public' } } as const;

export function healthRoutes(app: FastifyInstance, { engine }: RouteContext): void {
  app.get('/health', PUBLIC, async () => ({ status: 'ok' }));

  app.get('/ready', PUBLIC, async () => {
    engine.checkReady();
    return { status: 'ok' };
  });
}
