import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import type { Env } from '../../src/support/env.ts';
import { readProxySettings } from '../../src/support/proxy.ts';

// A tool's own `timeoutMs` decides when an answer is too slow.
const OPTIONS = { headersTimeout: 0, bodyTimeout: 0 };

const pools = new WeakMap<Env, Dispatcher>();

/** The sockets that one server's tools share. Idle ones close by themselves, and keep no process alive. */
export function dispatcherFor(env: Env): Dispatcher {
  const pool = pools.get(env) ?? createPool(env);
  pools.set(env, pool);
  return pool;
}

function createPool(env: Env): Dispatcher {
  const proxy = readProxySettings(env);
  return proxy ? new EnvHttpProxyAgent({ ...OPTIONS, ...proxy }) : new Agent(OPTIONS);
}
