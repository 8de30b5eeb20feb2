import { isIP } from 'node:net';
import { domainToASCII } from 'node:url';
import ipaddr from 'ipaddr.js';
import { ConfigError } from '../../../src/support/errors.ts';
import { matcher, quote } from '../../../src/support/text.ts';

type Address = ipaddr.IPv4 | ipaddr.IPv6;
type Range = [Address, number];

export interface AddressRule {
  /** Whether this name may be fetched whatever it stands for. */
  allowsName(hostname: string): boolean;
  allowsAddress(address: string): boolean;
}

const GLOBAL_IPV6 = ipaddr.parseCIDR('2000::/3');
/** Azure's host agent: a public number that leads to the machine's own host. */
const AZURE_HOST = ipaddr.parseCIDR('168.63.129.16/32');

/** IPv6 ranges that lead to an IPv4 address, and the byte at which it starts: mapped, NAT64 and 6to4. */
const IPV4_CARRIERS: [Range, number][] = [
  [ipaddr.parseCIDR('::ffff:0:0/96'), 12],
  [ipaddr.parseCIDR('64:ff9b::/96'), 12],
  [ipaddr.parseCIDR('2002::/16'), 2],
];

/** Public addresses, and what the operator allows: host names, `*.domain`, addresses and CIDR ranges. */
export function addressRule(allowed: string[], setting = 'WEB_FETCH_ALLOW'): AddressRule {
  const ranges = allowed.map(parseRange).filter((range) => range !== undefined);
  const hosts = allowed.filter((entry) => !parseRange(entry)).map((entry) => parseHost(entry, setting));
  return {
    allowsName: (hostname) => hosts.some((matches) => matches(withoutRootDot(hostname))),
    allowsAddress(text) {
      // Node prints `::a.b.c.d`, which ipaddr.js would mistake for the mapped form.
      if (!isIP(text) || /^::\d+\./.test(text)) return false;
      const address = ipaddr.parse(text);
      const target = destinationOf(address);
      return isPublic(target) || ranges.some((range) => within(address, range) || within(target, range));
    },
  };
}

const within = (address: Address, range: Range) => address.kind() === range[0].kind() && address.match(range);

const withoutRootDot = (hostname: string) => hostname.replace(/\.$/, '');

function destinationOf(address: Address): Address {
  const start = IPV4_CARRIERS.find(([range]) => within(address, range))?.[1];
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}

function isPublic(address: Address): boolean {
  if (address.range() !== 'unicast') return false;
  return address.kind() === 'ipv4' ? !within(address, AZURE_HOST) : within(address, GLOBAL_IPV6);
}

function parseRange(entry: string): Range | undefined {
  const version = isIP(entry.split('/')[0] ?? '');
  const cidr = entry.includes('/') ? entry : `${entry}/${version === 4 ? 32 : 128}`;
  return version && ipaddr.isValidCIDR(cidr) ? ipaddr.parseCIDR(cidr) : undefined;
}

function parseHost(entry: string, setting: string): (hostname: string) => boolean {
  const [, wildcard = '', written = ''] = /^(\*\.)?([\p{L}\p{M}\p{N}_.-]+)$/u.exec(entry) ?? [];
  const name = withoutRootDot(domainToASCII(written));
  if (name && !isIP(name)) return matcher(wildcard + name);
  throw new ConfigError(
    `${setting}: ${quote(entry)} is not a host or a range, such as wiki.internal, *.corp.example or 10.1.0.0/16`,
  );
}
