import { type Env, textSetting } from './env.ts';
import { ConfigError } from './errors.ts';
import { parseExemption } from './no-proxy.ts';
import { quote } from './text.ts';
import { hostOf, portOf } from './urls.ts';

/** The address of the proxy that a request must go through. `undefined` where it goes directly. */
export type ProxyRule = (url: URL) => string | undefined;

/** `undefined` where no proxy is set. Throws a `ConfigError` for a wrong address. */
export function readProxyRule(env: Env, warn: (message: string) => void): ProxyRule | undefined {
  const forHttp = readAddress(env, 'http_proxy');
  const forHttps = readAddress(env, 'https_proxy') ?? forHttp;
  if (!forHttps) {
    if (env.all_proxy || env.ALL_PROXY) warn('ALL_PROXY is ignored. To use that proxy, set HTTP_PROXY.');
    return undefined;
  }
  const name = spellingOf(env, 'no_proxy');
  const exemptions = (textSetting(env, name)?.match(/[^,;\s"']+/g) ?? []).flatMap((entry) => {
    const exemption = parseExemption(entry);
    // Other programs read this variable too, so an entry that is meant for one of them does not stop the start.
    if (!exemption) warn(`${name}: ${quote(entry)} is ignored. It is no host, domain, address or range.`);
    return exemption ?? [];
  });
  return (url) => {
    if (exemptions.some((exempts) => exempts(hostOf(url), portOf(url)))) return undefined;
    return url.protocol === 'https:' ? forHttps : forHttp;
  };
}

/** The lowercase form wins. */
const spellingOf = (env: Env, lowercase: string) => (textSetting(env, lowercase) ? lowercase : lowercase.toUpperCase());

function readAddress(env: Env, lowercase: string): string | undefined {
  const name = spellingOf(env, lowercase);
  const value = textSetting(env, name);
  if (!value) return undefined;
  const address = (value.includes('://') ? value : `http://${value}`)
    // Names always go to a SOCKS proxy unresolved, which is what curl's `socks5h` asks for.
    .replace(/^socks5h/i, 'socks5')
    // As for curl, a % that starts no escape stands for itself.
    .replace(/%(?![\da-f]{2})/gi, '%25');
  if (/:\/\/.*[/?#].*@/.test(address) || !isDecodable(address))
    throw new ConfigError(
      `${name}: a %, /, ? or # in the user name or password must be written as %25, %2F, %3F or %23`,
    );
  if (URL.canParse(address) && /^(https?|socks5?):/i.test(address)) return address;
  throw new ConfigError(`${name}: must be the address of a proxy, such as http://proxy.example:3128`);
}

function isDecodable(text: string): boolean {
  try {
    decodeURIComponent(text);
    return true;
  } catch {
    return false;
  }
}
