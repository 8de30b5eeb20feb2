import type { IncomingMessage } from 'node:http';
import Fastify, { type FastifyInstance } from 'fastify';
import { Refusal } from '../src/protocol/refusal.ts';
import { newId } from '../src/support/ids.ts';
import { quote } from '../src/support/text.ts';
import { accountRoutes } from './account.ts';
import { identifyCallers } from './auth.ts';
import { MAX_BODY_BYTES, readBodiesAsJson } from './body.ts';
import { catalogRoutes } from './catalog.ts';
import { chatRoutes } from './chat.ts';
import type { RouteContext } from './context.ts';
import { conversationRoutes } from './conversations.ts';
import { errorHandler } from './errors.ts';
import { healthRoutes } from './health.ts';
import { operationRoutes } from './operations.ts';
import { guardOrigins } from './origins.ts';
import { pageRoutes } from './page.ts';
import { protocolRoutes } from './protocols/index.ts';
import { runRoutes } from './runs.ts';

/** The HTTP server, not yet listening. */
export function buildApp(context: RouteContext): FastifyInstance {
  const sendError = errorHandler(context);
  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    genReqId: requestIdOf,
    frameworkErrors: sendError,
    forceCloseConnections: true,
    // A body that trickles in for ever would hold its memory for ever.
    requestTimeout: 120_000,
    routerOptions: { ignoreTrailingSlash: true, maxParamLength: 2048 },
  });
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new Refusal('not_found', `There is no route ${quote(`${method} ${url.split('?')[0]}`)}.`);
  });
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id);
    done();
  });
  guardOrigins(app, context.settings.corsOrigins);
  // After the CORS plugin, so that a preflight needs no key and a browser can read a 401.
  app.after(() => identifyCallers(app, context));
  readBodiesAsJson(app);

  healthRoutes(app, context);
  operationRoutes(app, context);
  pageRoutes(app, context);
  accountRoutes(app, context);
  chatRoutes(app, context);
  runRoutes(app, context);
  conversationRoutes(app, context);
  catalogRoutes(app, context);
  protocolRoutes(app, context);
  return app;
}

function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=+/-]{1,128}$/.test(given) ? given : newId();
}
