import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { FINISH_SIGN_IN, pageSaying, sendPage } from './connection-page.ts';
import type { App, RouteContext } from './context.ts';
import { errorHandler } from './errors.ts';
import { file, noContent, SCHEMAS } from './schemas.ts';

const byName = z.object({ name: z.string() });

/** Owners' sign-ins to MCP servers. */
export function connectionRoutes(app: App, context: RouteContext): void {
  const { connections } = context.core;
  const tags = ['Connections'];

  app.route({
    method: 'GET',
    url: '/connections',
    schema: {
      operationId: 'listConnections',
      tags,
      summary: 'List the MCP servers that you can sign in to',
      response: { 200: SCHEMAS.ConnectionList },
    },
    handler: async ({ caller }) => ({ data: await connections.list(caller), next_cursor: null }),
  });

  app.route({
    method: 'POST',
    url: '/connections/:name',
    schema: {
      operationId: 'beginSignIn',
      tags,
      summary: 'Get the address at which you sign in',
      params: byName,
      response: { 200: SCHEMAS.SignIn },
    },
    handler: ({ caller, params }) => connections.begin(caller, params.name),
  });

  app.route({
    method: 'POST',
    url: '/oauth/callback',
    schema: {
      operationId: 'finishSignIn',
      tags,
      summary: 'Finish a sign-in that you began',
      body: SCHEMAS.FinishSignIn,
      response: { 200: SCHEMAS.Connection },
    },
    handler: ({ caller, body }) => connections.finish(caller, body.url),
  });

  app.route({
    method: 'DELETE',
    url: '/connections/:name',
    schema: {
      operationId: 'deleteConnection',
      tags,
      summary: 'Sign out, and have your tokens deleted',
      params: byName,
      response: { 204: noContent('Signed out.') },
    },
    handler: async ({ caller, params }, reply) => {
      await connections.disconnect(caller, params.name);
      return reply.code(204).send();
    },
  });

  browserRoutes(app, context);
}

/** What a browser and an authorisation server visit, with no key. */
function browserRoutes(app: App, context: RouteContext): void {
  const { connections } = context.core;
  const tags = ['Sign-in pages'];
  const config = { access: 'public', refusalType: 'text/html' } as const;
  const refuseWithPage = errorHandler(context, ({ message }, reply: FastifyReply) =>
    sendPage(reply, pageSaying(message)),
  );

  app.route({
    method: 'GET',
    url: '/oauth/start',
    config,
    errorHandler: refuseWithPage,
    schema: {
      operationId: 'openSignInLink',
      tags,
      summary: "Follow a paused run's `url`",
      querystring: z.object({ link: z.string('is missing').regex(/^[\w-]{1,64}$/, 'is incomplete or altered') }),
      response: { 302: noContent('On to the authorisation server.') },
    },
    handler: async ({ query }, reply) => {
      const { url } = await connections.beginAtLink(query.link);
      return reply.header('cache-control', 'no-store').redirect(url);
    },
  });

  app.route({
    method: 'GET',
    url: '/oauth/callback',
    config: { ...config, welcomesCaller: true },
    errorHandler: refuseWithPage,
    // A mere look at the address must not use it up.
    exposeHeadRoute: false,
    schema: {
      operationId: 'getSignInCallback',
      tags,
      summary:
        'Come back from the authorisation server. With credentials this finishes the sign-in; without, the page does.',
      response: { 200: file('text/html') },
    },
    handler: async ({ caller, url }, reply) => {
      if (!caller) return sendPage(reply, FINISH_SIGN_IN);
      const { name } = await connections.finish(caller, url);
      return sendPage(reply, pageSaying(`You are signed in to ${name}. You can close this page.`));
    },
  });

  app.route({
    method: 'GET',
    url: '/oauth/client.json',
    config: { access: 'public' },
    schema: {
      operationId: 'getClientMetadata',
      tags,
      summary: "Read this server's OAuth client metadata document",
      response: { 200: file('application/json') },
    },
    handler: async () => connections.clientMetadata(),
  });
}
