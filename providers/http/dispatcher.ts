import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { Env } from '../../src/support/env.ts';
import { readProxySettings } from '../../src/support/proxy.ts';

const OPTIONS = {
  // A model may think in silence for minutes. The loop's stall timer decides when that is too long.
  headersTimeout: 0,
  bodyTimeout: 0,
  // Long enough for a socket to outlast the tools that run between two model calls.
  keepAliveTimeout: 30_000,
};

/** The pool of sockets that all providers share. */
export function createDispatcher(env: Env): Dispatcher {
  const proxy = readProxySettings(env);
  return proxy ? new EnvHttpProxyAgent({ ...OPTIONS, ...proxy }) : new Agent(OPTIONS);
}
