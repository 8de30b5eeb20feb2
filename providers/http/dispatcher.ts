import { Agent, type Dispatcher, EnvHttpProxyAgent } from 'undici';
import { ConfigError } from '../../src/support/errors.ts';
import { type Env, variable } from '../settings.ts';

const OPTIONS = {
  // A model may think in silence for minutes. The loop's stall timer decides when that is too long.
  headersTimeout: 0,
  bodyTimeout: 0,
  // Long enough for a socket to outlast the tools that run between two model calls.
  keepAliveTimeout: 30_000,
};

/** The pool of sockets that all providers share. */
export function createDispatcher(env: Env): Dispatcher {
  const httpProxy = readProxy(env, 'http_proxy');
  const httpsProxy = readProxy(env, 'https_proxy');
  if (!httpProxy && !httpsProxy) return new Agent(OPTIONS);
  // Empty strings, because for `undefined` undici would look in `process.env`.
  const noProxy = variable(env, 'no_proxy') ?? variable(env, 'NO_PROXY') ?? '';
  return new EnvHttpProxyAgent({ ...OPTIONS, httpProxy, httpsProxy, noProxy });
}

function readProxy(env: Env, lowercase: string): string {
  const name = variable(env, lowercase) ? lowercase : lowercase.toUpperCase();
  const value = variable(env, name);
  if (!value) return '';
  const address = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(address) && /^(https?|socks5?):/i.test(address)) return address;
  throw new ConfigError(`${name}: must be the address of a proxy, such as http://proxy.example:3128`);
}
