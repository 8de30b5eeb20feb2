import type { IncomingMessage, ServerResponse } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import type { RouteOptions } from 'fastify';
import { buildApp } from '../routes/app.ts';
import { isLoopback } from '../routes/auth.ts';
import type { Mount } from '../routes/mount.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { engineFor } from './engine/index.ts';
import type { Engine } from './engine/types.ts';

import { type Runtime, startRuntime } from './runtime.ts';
import { hasAuth, type Options, type Setup, setupOf } from './setup.ts';

export interface Server {
  /** The same node, for the program's own calls. */
  engine: Engine;
  /** A request listener, for a server of your own. With `next`, as in Express, what is no route of ours is passed on. */
  handler: (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;
  /** Starts listening, on `HOST` and `PORT` unless told otherwise. Returns the server's address. */
  listen(address?: { host?: string; port?: number }): Promise<string>;
  /** Refuses new runs, gives the others `SHUTDOWN_GRACE_MS`, and leaves what is unfinished to another node or the next start. */
  close(): Promise<void>;
}

/**
 * What the Fastify plugin needs of a server, and its users do not.
 * @internal
 */
export const mounts = new WeakMap<Server, { mount: Mount; routes: RouteOptions[] }>();

export async function createServer(options: Options = {}): Promise<Server> {
  const setup = setupOf(options);
  return serverFor(await startRuntime(setup), setup);
}

/** @internal Its types would bring our additions to Fastify's into a user's program. */
export async function serverFor(runtime: Runtime, setup: Setup): Promise<Server> {
  const { settings, config } = setup;
  const { app, mount, routes } = buildApp({
    core: runtime.core,
    logger: runtime.logger,
    dispatcher: runtime.network.dispatcher,
    metrics: runtime.metrics,
    settings: {
      auth: settings.auth,
      authenticate: config.authenticate,
      allowUnauthenticated: settings.ALLOW_UNAUTHENTICATED,
      chatPage: settings.CHAT_PAGE,
      corsOrigins: settings.CORS_ORIGINS,
      heartbeatMs: settings.HEARTBEAT_MS,
      streamMode: settings.STREAM_MODE,
    },
  });
  await app.ready();

  let closed: Promise<void> | undefined;
  const close = () => {
    // Readers have been let go, and get a moment to write their last bytes.
    closed ??= mount.leave(runtime.close().then(() => setImmediate())).then(() => app.close());
    return closed;
  };
  const server: Server = {
    engine: engineFor({ ...runtime, close }),
    handler: (request, response, next) => (next && !mount.serves(request) ? next() : mount.serve(request, response)),
    async listen({ host = settings.HOST, port = settings.PORT } = {}) {
      if (!hasAuth(setup) && !settings.ALLOW_UNAUTHENTICATED && !isLoopback(host)) {
        throw new ConfigError(
          `HOST: with no auth set up, anyone who can reach ${host} could use your models and tools. Set API_KEYS, a JWT setting or authenticate, or else ALLOW_UNAUTHENTICATED=true.`,
        );
      }
      try {
        return await app.listen({ host, port, backlog: 4096 });
      } catch (error) {
        throw new ConfigError(`HOST and PORT: cannot listen on ${host}:${port}: ${messageOf(error)}`, { cause: error });
      }
    },
    close,
  };
  mounts.set(server, { mount, routes });
  return server;
}
