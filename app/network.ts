import { isIP } from 'node:net';
import { Agent, Dispatcher, Pool, ProxyAgent, setGlobalDispatcher } from 'undici';
import type { Env } from '../src/support/env.ts';
import { type ProxyRule, readProxyRule } from '../src/support/proxy.ts';
import { hostOf } from '../src/support/urls.ts';
import type { ToolNetwork } from '../tools/environment.ts';

/** A tool's own `timeoutMs`, or the loop's stall timer, decides when an answer is too slow. */
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };
/** Long enough for a socket to outlast the tools that run between two model calls. */
const MODEL_KEEP_ALIVE_MS = 30_000;
/** As long as undici gives a direct connection. */
const TUNNEL_TIMEOUT_MS = 10_000;

/** The way out for all that one server fetches. */
export interface Network extends ToolNetwork {
  modelDispatcher: Dispatcher;
  proxyFor: ProxyRule;
  close(): Promise<void>;
}

export function openNetwork(env: Env, warn: (message: string) => void): Network {
  const rule = readProxyRule(env, warn);
  const open = (options: Pool.Options) => (rule ? new ProxyRouter(rule, options) : new Agent(options));
  const dispatcher = open(NO_TIMEOUTS);
  const modelDispatcher = open({ ...NO_TIMEOUTS, keepAliveTimeout: MODEL_KEEP_ALIVE_MS });
  return {
    dispatcher,
    modelDispatcher,
    proxyFor: (url) => rule?.(url),
    tunnelFor(url) {
      const proxy = rule?.(url);
      if (!proxy) return undefined;
      return tunnels(proxy, isIP(hostOf(url)) ? {} : { requestTls: { servername: url.hostname } });
    },
    close: async () => void (await Promise.all([dispatcher.destroy(), modelDispatcher.destroy()])),
  };
}

/** For the `fetch` of function tools and AI SDK packages. Only the command may do this: the process is its own. */
export function proxyGlobalFetch(env: Env): void {
  // The server warns of the same variables, once it has a log.
  const rule = readProxyRule(env, () => {});
  if (rule) setGlobalDispatcher(new ProxyRouter(rule, {}));
}

const tunnels = (uri: string, options: Omit<ProxyAgent.Options, 'uri'>) =>
  new ProxyAgent({
    ...options,
    uri,
    clientFactory: (origin, given) => new Pool(origin, { ...given, headersTimeout: TUNNEL_TIMEOUT_MS }),
  });

/** undici has one of its own, but that knows no ranges in `NO_PROXY`. */
class ProxyRouter extends Dispatcher {
  readonly #proxyFor: ProxyRule;
  readonly #options: Pool.Options;
  /** By the proxy's address. The one without goes directly. */
  readonly #agents = new Map<string | undefined, Dispatcher>();

  constructor(proxyFor: ProxyRule, options: Pool.Options) {
    super();
    this.#proxyFor = proxyFor;
    this.#options = options;
  }

  override dispatch(request: Dispatcher.DispatchOptions, handler: Dispatcher.DispatchHandler): boolean {
    const proxy = this.#proxyFor(new URL(String(request.origin)));
    const agent = this.#agents.get(proxy) ?? (proxy ? tunnels(proxy, this.#options) : new Agent(this.#options));
    this.#agents.set(proxy, agent);
    return agent.dispatch(request, handler);
  }

  override async destroy(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((agent) => agent.destroy()));
  }
}
