import { unescape as percentDecoded } from 'node:querystring';
import { credentialRedactor, type Redact } from '../../src/support/redact.ts';
import { basicAuth } from '../../src/support/urls.ts';

const SECRET_NAME = /auth|key|token|secret|pass|cookie|credential|session|signature|jwt|access|^(sig|code|appid)$/i;

/** Hides the credentials in a configured URL and headers. APIs like to quote the key that they refuse. */
export function hideCredentials(url: URL, headers: Record<string, string>): Redact {
  const values = [...Object.entries(headers), ...Object.entries(basicAuth(url)), ...url.searchParams]
    .filter(([name]) => SECRET_NAME.test(name))
    .flatMap(([name, value]) => [value, ...partsOf(name, value)]);
  return credentialRedactor([...values, percentDecoded(url.password)], '[hidden]');
}

function partsOf(name: string, value: string): string[] {
  if (name === 'cookie') return value.split(';').map((pair) => pair.slice(pair.indexOf('=') + 1));
  const [, scheme = '', token = ''] = /^(\S+) +(.+)$/.exec(value) ?? [];
  if (scheme.toLowerCase() !== 'basic') return [token];
  const login = Buffer.from(token, 'base64').toString();
  // Some APIs take their key as the user name, with no password.
  return [token, login.slice(login.indexOf(':') + 1) || login.slice(0, -1)];
}
