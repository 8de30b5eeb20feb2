import type { FastifyInstance } from 'fastify';
import type { Counter, Gauge, Registry } from 'prom-client';
import type { RouteContext } from './context.ts';

/** The metrics that the routes keep, and the registry of them all. */
export interface Metrics {
  openStreams: Gauge;
  activeRuns: Gauge;
  refusals: Counter<'code'>;
  registry: Registry;
}

declare module 'fastify' {
  interface FastifyInstance {
    metrics: Metrics;
  }
}

const PUBLIC = { config: { access: 'public' } } as const;

/** Built when first asked for, so that start-up does not pay for it. */
const reference = () => import('./openapi/index.ts');

export function operationRoutes(app: FastifyInstance, { engine, metrics }: RouteContext): void {
  app.decorate('metrics', metrics);

  app.get('/metrics', { config: { access: 'operator' } }, async (_, reply) => {
    metrics.activeRuns.set(engine.activeRuns());
    return reply.type(metrics.registry.contentType).send(await metrics.registry.metrics());
  });

  app.get('/openapi.json', PUBLIC, async (_, reply) => reply.type('application/json').send((await reference()).json));

  app.get('/docs', PUBLIC, async ({ url }, reply) => {
    // The page's links are relative, to work under a path prefix, and a trailing slash would move them.
    if (/^[^?]*\/(\?|$)/.test(url)) return reply.redirect('../docs');
    const { page, PAGE_HEADERS } = await reference();
    return reply.headers(PAGE_HEADERS).send(page);
  });
}
