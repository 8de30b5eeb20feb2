import { lookup } from 'node:dns';
import { isIP, type LookupFunction } from 'node:net';
import { Agent, buildConnector } from 'undici';
import type { AddressRule } from './address-rule.ts';

const refusal = (hostname: string) => new Error(`${hostname} is not a public address, so it may not be fetched.`);

/**
 * Connects only where the rule allows. The addresses that are judged are the ones handed to the socket,
 * so a name cannot resolve one way for the check and another for the connection.
 * It uses no proxy, because a proxy would resolve names out of the rule's sight.
 */
export function guardedAgent(allows: AddressRule): Agent {
  const guardedLookup: LookupFunction = (hostname, options, done) =>
    lookup(hostname, { ...options, all: true }, (error, found) => {
      if (error) return done(error, []);
      const allowed = found.filter(({ address }) => allows(hostname, address));
      const [first] = allowed;
      if (!first) return done(refusal(hostname), []);
      return options.all ? done(null, allowed) : done(null, first.address, first.family);
    });
  const connect = buildConnector({ lookup: guardedLookup });

  return new Agent({
    connect(target, done) {
      // Node looks nothing up for a literal address.
      const { hostname } = target;
      if (isIP(hostname) && !allows(hostname, hostname)) done(refusal(hostname), null);
      else connect(target, done);
    },
  });
}
