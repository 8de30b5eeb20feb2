import type { Readable } from 'node:stream';
import type { FastifyInstance, FastifyRequest, HTTPMethods, RegisterOptions, RouteOptions } from 'fastify';
import type { AuthenticateOption } from '../routes/authenticate.ts';
import { dropBrokenType } from '../routes/upload.ts';
import { ConfigError } from '../src/support/errors.ts';

import { createServer, mounts, type Server } from './server.ts';
import type { Options } from './setup.ts';

/** Those of `createServer`, or else a `server` that it has made. */
export interface PluginOptions extends Omit<Options, 'authenticate'>, AuthenticateOption<FastifyRequest> {
  server?: Server;
}

/**
 * Our routes stay on a Fastify of their own, so that the host's plugins and ours never meet. The host gets a bare route
 * for each, which runs its hooks, its sign-in among them, and then hands the request over.
 */
export default async function stepstream(
  host: FastifyInstance,
  { prefix, logLevel, logSerializers, server: given, ...options }: PluginOptions & RegisterOptions,
): Promise<void> {
  const [stray] = Object.keys(options);
  if (given && stray) throw new ConfigError(`options: with a server, give ${stray} to createServer.`);
  const server = given ?? (await createServer(options));
  const mounted = mounts.get(server);
  if (!mounted) throw new ConfigError('options: server must be what `await createServer()` gives.');
  // The host waits for open streams before `onClose`, and gives `preClose` less time than runs may need.
  host.addHook('preClose', async () => void server.close().catch(() => {}));
  host.addHook('onClose', () => server.close());

  const payloads = new WeakMap<FastifyRequest, Readable>();
  host.removeAllContentTypeParsers();
  host.addContentTypeParser('*', (request, payload, done) => {
    // A hook of the host's may be listening, and would let the body flow by before we have asked for it.
    payloads.set(request, payload.pause());
    done(null);
  });
  host.addHook('onRequest', async ({ raw }) => dropBrokenType(raw));

  const prefixPattern = new RegExp(`^(/+[^/?]*){${host.prefix.split('/').filter(Boolean).length}}`);
  for (const [url, methods] of pathsOf(mounted.routes)) {
    host.route({
      method: methods,
      url,
      exposeHeadRoute: false,
      // For the host's OpenAPI document. We serve our own.
      schema: { hide: true } as object,
      handler(request, reply) {
        for (const [name, value] of Object.entries(reply.hijack().getHeaders()))
          if (value !== undefined) reply.raw.setHeader(name, value);
        const path = request.url.replace(prefixPattern, '');
        mounted.mount.serve(request.raw, reply.raw, { path, request, payload: payloads.get(request) });
      },
    });
  }
}

/** The methods for each path. From its first parameter on a path is a wildcard, since a host limits parameters' length. */
function pathsOf(routes: RouteOptions[]): Map<string, HTTPMethods[]> {
  const hasCors = routes.some(({ method }) => method === 'OPTIONS');
  const paths = new Map<string, HTTPMethods[]>();
  for (const { method, url } of routes.filter(({ method }) => method !== 'OPTIONS')) {
    const path = url.replace(/[:*].*/, '*');
    paths.set(path, [...new Set([paths.get(path) ?? [], method, hasCors ? 'OPTIONS' : []].flat())]);
  }
  return paths;
}
