import type { RouteOptions } from 'fastify';
import type { App, RouteContext } from './context.ts';
import type { ApiDocument } from './openapi/document.ts';
import { file, SCHEMAS } from './schemas.ts';

const tags = ['Operations'];

/** For those who run the server, or build on it. `routes` is every route of the server, once it is ready. */
export function operationRoutes(app: App, { core, metrics }: RouteContext, routes: RouteOptions[]): void {
  // Made when first asked for, so that start-up does not pay for it.
  let document: Promise<ApiDocument> | undefined;
  let page: string | undefined;
  const describeApi = () => {
    document ??= import('./openapi/document.ts').then(({ buildDocument }) => buildDocument(routes));
    return document;
  };

  app.route({
    method: 'GET',
    url: '/health',
    config: { access: 'public' },
    schema: {
      operationId: 'getHealth',
      tags,
      summary: 'Ask whether the process serves',
      response: { 200: SCHEMAS.Health },
    },
    handler: async () => ({ status: 'ok' }),
  });

  app.route({
    method: 'GET',
    url: '/ready',
    config: { access: 'public' },
    schema: {
      operationId: 'getReadiness',
      tags,
      summary: 'Ask whether this node should be sent new work',
      response: { 200: SCHEMAS.Health },
    },
    handler: async () => {
      core.checkReady();
      return { status: 'ok' };
    },
  });

  app.route({
    method: 'GET',
    url: '/metrics',
    config: { access: 'operator' },
    schema: {
      operationId: 'getMetrics',
      tags,
      summary: "Read this node's Prometheus metrics",
      response: { 200: file('text/plain') },
    },
    handler: async (_, reply) => {
      metrics.activeRuns.set(core.activeRuns());
      metrics.heldBytes.set(core.memory.used);
      metrics.maxBytes.set(core.memory.limit);
      return reply.type(metrics.registry.contentType).send(await metrics.registry.metrics());
    },
  });

  app.route({
    method: 'GET',
    url: '/openapi.json',
    config: { access: 'public' },
    schema: {
      operationId: 'getDocument',
      tags,
      summary: 'Read the OpenAPI document',
      response: { 200: file('application/json') },
    },
    handler: describeApi,
  });

  app.route({
    method: 'GET',
    url: '/docs',
    config: { access: 'public' },
    schema: {
      operationId: 'getReference',
      tags,
      summary: 'Read the reference page',
      response: { 200: file('text/html') },
    },
    handler: async ({ url }, reply) => {
      // The page's links are relative, to work under a path prefix, and a trailing slash would move them.
      if (/^[^?]*\/(\?|$)/.test(url)) return reply.redirect('../docs');
      const { PAGE_HEADERS, renderPage } = await import('./openapi/page.ts');
      page ??= renderPage(await describeApi());
      return reply.headers(PAGE_HEADERS).send(page);
    },
  });
}
