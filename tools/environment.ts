import type { Logger } from 'pino';
import type { Dispatcher } from 'undici';
import type { Env } from '../src/support/env.ts';

/** What a kind of tool is given to set itself up. */
export interface ToolEnvironment {
  env: Env;
  /** The config file's folder. Relative paths start from it. */
  baseDir: string;
  logger: Logger;
  network: ToolNetwork;
}

export interface ToolNetwork {
  /** Sockets that all share, through the proxy where the variables say so. */
  dispatcher: Dispatcher;
  /**
   * Where this address must go through a proxy: a dispatcher for it alone, which the caller closes.
   * It expects that host's certificate, whatever origin it is sent to.
   */
  tunnelFor(url: URL): Dispatcher | undefined;
}
