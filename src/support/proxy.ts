import type { Env } from './env.ts';
import { ConfigError } from './errors.ts';

/** What is unset is an empty string, because for `undefined` undici would look in `process.env`. */
export interface ProxySettings {
  httpProxy: string;
  httpsProxy: string;
  noProxy: string;
}

/** `undefined` where no proxy is set. Throws a `ConfigError` for a wrong address. */
export function readProxySettings(env: Env): ProxySettings | undefined {
  const httpProxy = readAddress(env, 'http_proxy');
  const httpsProxy = readAddress(env, 'https_proxy');
  if (!httpProxy && !httpsProxy) return undefined;
  return { httpProxy, httpsProxy, noProxy: readVariable(env, 'no_proxy').value };
}

/** The lowercase form wins, and a blank variable counts as unset. */
function readVariable(env: Env, lowercase: string): { name: string; value: string } {
  const name = env[lowercase]?.trim() ? lowercase : lowercase.toUpperCase();
  return { name, value: env[name]?.trim() ?? '' };
}

function readAddress(env: Env, lowercase: string): string {
  const { name, value } = readVariable(env, lowercase);
  if (!value) return '';
  const address = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(address) && /^(https?|socks5?):/i.test(address)) return address;
  throw new ConfigError(`${name}: must be the address of a proxy, such as http://proxy.example:3128`);
}
