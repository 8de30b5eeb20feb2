import type { LookupAddress, LookupOptions } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, type LookupFunction } from 'node:net';
import { Agent, buildConnector, type Dispatcher } from 'undici';
import { switchSetting, textSetting } from '../../../src/support/env.ts';
import { hostOf } from '../../../src/support/urls.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { type AddressRule, addressRule } from './address-rule.ts';

const refusal = (hostname: string) => new Error(`${hostname} is not a public address, so it may not be fetched.`);

/**
 * Connects only to public and allowed addresses. Those that are judged are the ones handed to the socket, or to the
 * proxy, so a name cannot resolve one way for the check and another for the connection.
 * With `WEB_FETCH_TRUST_PROXY` the proxy is given names, and must itself keep them from leading inside.
 */
export function guardedAgent({ env, network }: ToolEnvironment, alsoAllowed: string[] = []): Dispatcher {
  const rule = addressRule([...alsoAllowed, ...(textSetting(env, 'WEB_FETCH_ALLOW')?.match(/[^,\s]+/g) ?? [])]);
  const trustsProxy = switchSetting(env, 'WEB_FETCH_TRUST_PROXY') ?? false;
  return directAgent(rule).compose((direct) => (request, handler) => {
    const url = new URL(String(request.origin));
    const tunnel = network.tunnelFor(url);
    if (!tunnel) return direct(request, handler);
    const headers = { ...(request.headers as Record<string, string>), host: url.host };
    hostForProxy(hostOf(url), rule, trustsProxy)
      .then((host) => tunnel.dispatch({ ...request, origin: originAt(host, url), headers }, handler))
      .catch((error) => handler.onResponseError?.(NOT_STARTED, error))
      // This waits for the response to end.
      .finally(() => tunnel.close());
    return true;
  });
}

/** undici itself passes no controller for a request that never had a socket. */
const NOT_STARTED = null as unknown as Dispatcher.DispatchController;

const originAt = (host: string, { protocol, port }: URL) =>
  new URL(`${protocol}//${isIP(host) === 6 ? `[${host}]` : host}:${port}`).origin;

function directAgent(rule: AddressRule): Agent {
  const guardedLookup: LookupFunction = (hostname, options, done) =>
    allowedAddresses(hostname, rule, options).then(
      (all) => (options.all ? done(null, all) : done(null, all[0].address, all[0].family)),
      (error) => done(error, []),
    );
  const connect = buildConnector({ lookup: guardedLookup });

  return new Agent({
    connect(target, done) {
      // Node looks nothing up for a literal address.
      const { hostname } = target;
      if (isIP(hostname) && !rule.allowsAddress(hostname)) done(refusal(hostname), null);
      else connect(target, done);
    },
  });
}

async function hostForProxy(hostname: string, rule: AddressRule, trustsProxy: boolean): Promise<string> {
  if (rule.allowsName(hostname)) return hostname;
  try {
    const allowed = await allowedAddresses(hostname, rule);
    // Whether the proxy has IPv6 cannot be known from here.
    return trustsProxy ? hostname : (allowed.find(({ family }) => family === 4) ?? allowed[0]).address;
  } catch (error) {
    const { syscall, code } = error as NodeJS.ErrnoException;
    if (syscall !== 'getaddrinfo') throw error;
    if (trustsProxy) return hostname;
    throw new Error(
      `${hostname} has no address here (${code}). If only the proxy can look names up, the server needs WEB_FETCH_ALLOW or WEB_FETCH_TRUST_PROXY.`,
    );
  }
}

async function allowedAddresses(
  hostname: string,
  rule: AddressRule,
  options?: LookupOptions,
): Promise<[LookupAddress, ...LookupAddress[]]> {
  const found = await lookup(hostname, { ...options, all: true });
  const [first, ...others] = rule.allowsName(hostname) ? found : found.filter((one) => rule.allowsAddress(one.address));
  if (!first) throw refusal(hostname);
  return [first, ...others];
}
