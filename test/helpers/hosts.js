import { once } from 'node:events';
import { createServer as createHttpServer } from 'node:http';
import compress from '@fastify/compress';
import cookie from '@fastify/cookie';
import fastifyCors from '@fastify/cors';
import helmet from '@fastify/helmet';
import multipart from '@fastify/multipart';
import swagger from '@fastify/swagger';
import compression from 'compression';
import cors from 'cors';
import express5 from 'express';
import express4 from 'express-4';
import Fastify from 'fastify';
import rawBody from 'fastify-raw-body';
import { jsonSchemaTransform, serializerCompiler, validatorCompiler } from 'fastify-type-provider-zod';
import { onTestFinished } from 'vitest';
import stepstream from '../../app/fastify.ts';
import { createServer } from '../../app/index.ts';
import { BASE_ENV } from './world.js';

// Programs that have Stepstream mounted under /ai. Each has a sign-in of its own, which makes `request.user` of a cookie.

const userOf = ({ headers }) => /\buser=(\w+)/.exec(headers.cookie)?.[1];

export const optionsFor = ({ providers }, { env, ...config } = {}) => ({
  env: { ...BASE_ENV, LOG_LEVEL: 'silent', DATABASE_URL: 'sqlite::memory:', ...env },
  providers,
  authenticate: ({ user }) => user && { owner: user },
  ...config,
});

async function fastifyHost(options, corsOptions = { origin: false }) {
  const app = Fastify().setValidatorCompiler(validatorCompiler).setSerializerCompiler(serializerCompiler);
  onTestFinished(() => app.close());
  await app.register(fastifyCors, corsOptions);
  await app.register(helmet);
  await app.register(cookie);
  await app.register(compress, { threshold: 0 });
  await app.register(multipart, { attachFieldsToBody: true });
  await app.register(rawBody);
  await app.register(swagger, { openapi: {}, transform: jsonSchemaTransform });
  app.decorateRequest('user').decorateRequest('caller', 'of the host');
  app.addHook('preHandler', async (request) => {
    await new Promise(setImmediate);
    request.user = request.cookies.user;
  });
  app.setErrorHandler((error, _, reply) => reply.code(418).send(`Host: ${error.message}`));
  app.setNotFoundHandler((_, reply) => reply.code(404).send('Not in the host'));
  app.register(stepstream, { prefix: '/ai', ...options });
  app.post('/echo', async ({ body, caller }) => ({ body, caller }));
  return { app, origin: await app.listen({ host: '127.0.0.1', port: 0 }), close: () => app.close() };
}

async function listening(listener, server) {
  const http = createHttpServer({ keepAliveTimeout: 600_000 }, listener).listen(0, '127.0.0.1');
  await once(http, 'listening');
  const close = () => Promise.all([new Promise((resolve) => http.close(resolve)), server.close()]);
  onTestFinished(() => {
    http.closeAllConnections();
    return close();
  });
  return { origin: `http://127.0.0.1:${http.address().port}`, close };
}

const expressHost =
  (express) =>
  async (options, corsOptions = { origin: false }) => {
    const server = await createServer(options);
    const app = express()
      .use(cors(corsOptions), compression({ threshold: 0 }))
      .use(express.json(), express.urlencoded({ extended: false }), express.text(), express.raw())
      .use((request, _, next) => {
        request.user = userOf(request);
        next();
      })
      .use('/ai', server.handler)
      .use((_, response) => response.status(404).send('Not in the host'));
    return listening(app, server);
  };

async function nodeHost(options) {
  const server = await createServer(options);
  return listening((request, response) => {
    Object.assign(request, { user: userOf(request), originalUrl: request.url, url: request.url.slice('/ai'.length) });
    server.handler(request, response, () => response.writeHead(404).end('Not in the host'));
  }, server);
}

export const HOSTS = {
  Fastify: fastifyHost,
  'Express 4': expressHost(express4),
  'Express 5': expressHost(express5),
  Node: nodeHost,
};
