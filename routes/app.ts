import type { IncomingMessage } from 'node:http';
import Fastify, { type FastifyInstance } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { LOCAL_OWNER } from '../src/runs/caller.ts';
import { newId } from '../src/support/ids.ts';
import { quote } from '../src/support/text.ts';
import { MAX_BODY_BYTES, readBodiesAsJson } from './body.ts';
import { catalogRoutes } from './catalog.ts';
import { chatRoutes } from './chat.ts';
import type { RouteContext } from './context.ts';
import { conversationRoutes } from './conversations.ts';
import { errorHandler } from './errors.ts';
import { guardOrigins } from './origins.ts';
import { runRoutes } from './runs.ts';

/** The HTTP server, not yet listening. */
export function buildApp(context: RouteContext): FastifyInstance {
  const sendError = errorHandler(context.logger);
  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    genReqId: requestIdOf,
    frameworkErrors: sendError,
    forceCloseConnections: true,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 2048 },
  });
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new Refusal('not_found', `There is no route ${quote(`${method} ${url.split('?')[0]}`)}.`);
  });
  app.decorateRequest('caller');
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id);
    request.caller = {
      owner: LOCAL_OWNER,
      origin: { requestId: request.id, traceparent: /^[\da-f-]{55}$/.exec(`${request.headers.traceparent}`)?.[0] },
    };
    done();
  });
  guardOrigins(app, context.settings.corsOrigins);
  readBodiesAsJson(app);

  app.get('/health', async () => ({ status: 'ok' }));
  chatRoutes(app, context);
  runRoutes(app, context);
  conversationRoutes(app, context);
  catalogRoutes(app, context);
  return app;
}

function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=+/-]{1,128}$/.test(given) ? given : newId();
}
