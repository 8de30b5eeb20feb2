import type { Agent } from 'node:http';
import { type ConnectionOptions, checkServerIdentity } from 'node:tls';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { readTextFile } from '../../src/support/decode.ts';
import { hostOf } from '../../src/support/urls.ts';
import type { TraceSettings } from './trace-settings.ts';

/** The exporter sends with `node:http`, and so cannot use our dispatcher. Given an agent, it reads no certificates itself. */
export function collectorTunnel(proxy: string, { url, tlsFiles }: TraceSettings): Agent {
  const tls: ConnectionOptions = {
    ...Object.fromEntries(Object.entries(tlsFiles).map(([option, path]) => [option, path && readTextFile(path)])),
    // For a collector that has an address and no name, the agent would have the proxy's name checked.
    checkServerIdentity: (_, certificate) => checkServerIdentity(hostOf(new URL(url)), certificate),
  };
  const agent = new HttpsProxyAgent(proxy, { keepAlive: true });
  const connect = agent.connect.bind(agent);
  agent.connect = (request, options) => connect(request, Object.assign({}, options, tls));
  return agent;
}
