import { buildApp } from '../routes/app.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { type Config, checkConfig } from './config.ts';
import { type Runtime, type Setup, startRuntime } from './runtime.ts';
import { type Env, readSettings } from './settings.ts';

/** The fields of the config file, and the settings. */
export interface Options extends Config {
  /** The settings, by the names of their variables. The default is `process.env`. */
  env?: Env;
}

export interface Server {
  /** Starts listening, on `HOST` and `PORT` unless told otherwise. Returns the server's address. */
  listen(address?: { host?: string; port?: number }): Promise<string>;
  /** Stops serving. Unfinished runs go on at the next start. */
  close(): Promise<void>;
}

export async function createServer(options: Options = {}): Promise<Server> {
  const setup = setupOf(options);
  return serverFor(await startRuntime(setup), setup);
}

export function setupOf({ env = process.env, ...config }: Options): Setup {
  return { env, settings: readSettings(env), config: checkConfig(config, 'options'), baseDir: process.cwd() };
}

export function serverFor(runtime: Runtime, { settings }: Setup): Server {
  const app = buildApp({
    engine: runtime.engine,
    logger: runtime.logger,
    settings: {
      corsOrigins: settings.CORS_ORIGINS,
      heartbeatMs: settings.HEARTBEAT_MS,
      streamMode: settings.STREAM_MODE,
    },
  });
  return {
    async listen({ host = settings.HOST, port = settings.PORT } = {}) {
      try {
        return await app.listen({ host, port, backlog: 4096 });
      } catch (error) {
        throw new ConfigError(`HOST and PORT: cannot listen on ${host}:${port}: ${messageOf(error)}`, { cause: error });
      }
    },
    async close() {
      await runtime.close();
      await app.close();
    },
  };
}
