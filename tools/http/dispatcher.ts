import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { ConfigError } from '../../src/support/errors.ts';
import type { ToolEnvironment } from '../environment.ts';

type Env = ToolEnvironment['env'];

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
  const httpProxy = proxyIn(env, 'http_proxy');
  const httpsProxy = proxyIn(env, 'https_proxy');
  if (!httpProxy && !httpsProxy) return new Agent(OPTIONS);
  // Empty strings, because for `undefined` undici would look in `process.env`.
  return new EnvHttpProxyAgent({ ...OPTIONS, httpProxy, httpsProxy, noProxy: env.no_proxy || env.NO_PROXY || '' });
}

function proxyIn(env: Env, lowercase: string): string {
  const name = env[lowercase] ? lowercase : lowercase.toUpperCase();
  const value = env[name]?.trim();
  if (!value) return '';
  const address = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(address) && /^(https?|socks5?):/i.test(address)) return address;
  throw new ConfigError(`${name}: must be the address of a proxy, such as http://proxy.example:3128`);
}
