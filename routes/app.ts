import type { IncomingMessage } from 'node:http';
import Fastify, { type FastifyInstance, type RouteOptions } from 'fastify';
import type { z } from 'zod';
import { parseQuery, parseRequest } from '../src/protocol/problems.ts';
import { Refusal } from '../src/protocol/refusal.ts';
import { noteConnection } from '../src/support/event-loop.ts';
import { newId } from '../src/support/ids.ts';
import { quote } from '../src/support/text.ts';
import { accountRoutes } from './account.ts';
import { adminRoutes } from './admin/index.ts';
import { identifyCallers } from './auth.ts';
import { MAX_BODY_BYTES, readBodiesAsJson } from './body.ts';
import { callbackRoutes } from './callbacks.ts';
import { chatRoutes } from './chat.ts';
import { connectionRoutes } from './connections.ts';
import type { RouteContext } from './context.ts';
import { conversationRoutes } from './conversations.ts';
import { errorHandler } from './errors.ts';
import { fileRoutes } from './files.ts';
import { closePipelinedReplies, countReplies, dropStalledCallers } from './memory.ts';
import { Mount } from './mount.ts';
import { operationRoutes } from './operations.ts';
import { guardOrigins } from './origins.ts';
import { pageRoutes } from './page.ts';
import { agUiRoutes } from './protocols/ag-ui/routes.ts';
import { aiSdkRoutes } from './protocols/ai-sdk/routes.ts';
import { openAiRoutes } from './protocols/openai/routes.ts';
import { responseRoutes } from './protocols/responses/routes.ts';
import { runRoutes } from './runs.ts';

/** The HTTP server, not yet listening; the way into it from another's; and its routes, once it is ready. */
export function buildApp(context: RouteContext): { app: FastifyInstance; mount: Mount; routes: RouteOptions[] } {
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
  const mount = new Mount(app);
  app.server.on('connection', noteConnection);
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(({ method, url }) => {
    throw new Refusal('not_found', `There is no route ${quote(`${method} ${url.split('?')[0]}`)}.`);
  });
  app.addHook('onRequest', (request, reply, done) => {
    reply.header('x-request-id', request.id);
    done();
  });
  guardOrigins(app, context.settings);
  // After the CORS plugin, so that a preflight needs no key and a browser can read a 401.
  app.after(() => identifyCallers(app, context));
  readBodiesAsJson(app, context.core.memory);
  countReplies(app, context.core.memory);
  dropStalledCallers(app, mount, context.core.memory);
  closePipelinedReplies(app);
  useZodSchemas(app);

  const routes: RouteOptions[] = [];
  app.addHook('onRoute', (route) => void routes.push(route));
  for (const declare of [
    chatRoutes,
    runRoutes,
    callbackRoutes,
    conversationRoutes,
    fileRoutes,
    accountRoutes,
    connectionRoutes,
    adminRoutes,
    openAiRoutes,
    responseRoutes,
    aiSdkRoutes,
    agUiRoutes,
  ])
    declare(app, context);
  operationRoutes(app, context, routes);
  pageRoutes(app, context);
  return { app, mount, routes };
}

/** Bodies and queries are parsed by their routes' schemas. The other schemas only describe. */
function useZodSchemas(app: FastifyInstance): void {
  app.setValidatorCompiler<z.ZodType>(({ schema, httpPart }) => {
    const parse = httpPart === 'body' ? parseRequest : httpPart === 'querystring' ? parseQuery : undefined;
    return (input) => {
      try {
        return parse ? { value: parse(schema, input ?? {}) } : true;
      } catch (error) {
        return { error: error as Error };
      }
    };
  });
  app.setSerializerCompiler(() => (data) => JSON.stringify(data));
}

function requestIdOf({ headers }: IncomingMessage): string {
  const given = headers['x-request-id'];
  return typeof given === 'string' && /^[\w.:=+/-]{1,128}$/.test(given) ? given : newId();
}
