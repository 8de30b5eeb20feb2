import { BlockList, isIP } from 'node:net';
import { domainToASCII } from 'node:url';

/** The host is a name or an address, without brackets. */
export type Exemption = (host: string, port: number) => boolean;

/** One entry of `NO_PROXY`. It has no standard, so this takes what curl, Go and Windows take. `undefined` for the rest. */
export function parseExemption(entry: string): Exemption | undefined {
  if (entry === '*') return () => true;
  if (entry === '<local>') return (host) => !/[.:]/.test(host);
  const written = entry.replace(/^https?:\/\/|\/$/gi, '');
  // The colons of a bare IPv6 address are not those of a port.
  const [, place = written, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(written) ?? [];
  const matches = rangeOf(place.replace(/[[\]]/g, '')) ?? domainOf(place);
  return matches && ((host, actual) => matches(host) && (!port || Number(port) === actual));
}

/** An address, `10.0.0.0/8` or `10.*`. Names are not looked up, so only a host that is an address can be in it. */
function rangeOf(text: string): ((host: string) => boolean) | undefined {
  const octets = /^(\d+(?:\.\d+){0,2})(?:\.\*)+$/.exec(text)?.[1]?.split('.');
  if (octets) return rangeOf(`${[...octets, 0, 0, 0].slice(0, 4).join('.')}/${octets.length * 8}`);
  const [, address = '', prefix] = /^([^/]+)(?:\/(\d+))?$/.exec(text) ?? [];
  const bits = isIP(address) === 4 ? 32 : 128;
  if (!isIP(address) || Number(prefix) > bits) return undefined;
  const range = new BlockList();
  range.addSubnet(address, Number(prefix ?? bits), familyOf(address));
  return (host) => isIP(host) !== 0 && range.check(host, familyOf(host));
}

const familyOf = (address: string) => (isIP(address) === 4 ? 'ipv4' : 'ipv6');

/** A name stands for itself and all that is under it, with or without a `.` or `*.` in front. */
function domainOf(text: string): ((host: string) => boolean) | undefined {
  const domain = domainToASCII(/^\*?\.?([\p{L}\p{M}\p{N}_.-]+?)\.?$/u.exec(text)?.[1] ?? '');
  if (!domain || isIP(domain)) return undefined;
  return (host) => `.${host.replace(/\.$/, '')}`.endsWith(`.${domain}`);
}
