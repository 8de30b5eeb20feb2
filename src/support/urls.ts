import { unescape as percentDecoded } from 'node:querystring';

export const isWebUrl = (url: URL | null): boolean => url?.protocol === 'http:' || url?.protocol === 'https:';

/** Without the brackets of an IPv6 address. */
export const hostOf = ({ hostname }: URL): string => hostname.replace(/^\[|\]$/g, '');

export const portOf = ({ port, protocol }: URL): number => Number(port) || (protocol === 'https:' ? 443 : 80);

/** The header for an address's user name and password, which undici would drop in silence. */
export function basicAuth({ username, password }: URL): Record<string, string> {
  if (!username && !password) return {};
  return { authorization: `Basic ${Buffer.from(percentDecoded(`${username}:${password}`)).toString('base64')}` };
}
