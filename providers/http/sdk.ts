import { type Api, ReportedFailure } from '../dialect.ts';
import type { Exchange, RequestBody } from './exchange.ts';

/** Resolves when the provider has accepted the request. The answer goes to the exchange. */
export type Post = (path: string, routed: Routed) => Promise<void>;

/**
 * The SDKs hand a request's `fetchOptions` to `fetch`, which is how one client serves many exchanges.
 * The body goes that way too: given pieces, they would copy them through a web stream, and lose their length.
 */
interface Routed extends RequestBody {
  exchange: Exchange;
  /** The key and the operator's headers. */
  ownHeaders: Record<string, string>;
}

interface Client {
  post(path: string, options: { fetchOptions: object }): { asResponse(): Promise<Response> };
  buildRequest(options: { path: string; fetchOptions?: object }): Promise<{ req: object; url: string }>;
}

interface Sdk {
  client: Client;
  APIError: abstract new (...args: never[]) => { status?: number; headers?: Headers; error: unknown };
}

const ONE_DAY_MS = 24 * 60 * 60 * 1000;

/** The SDKs also add headers from variables, such as `OPENAI_CUSTOM_HEADERS`, whatever the address. Those stay here. */
const PASSED_HEADERS = /^(accept|user-agent|anthropic-version|x-stainless-.*)$/;

export async function loadSdk(api: Api, url: URL): Promise<Post> {
  const { client, APIError } = await (api === 'anthropic' ? loadAnthropic(url) : loadOpenAi(url));
  buildOncePerPath(client);
  return async (path, routed) => {
    try {
      await client.post(path, { fetchOptions: routed }).asResponse();
    } catch (error) {
      if (error instanceof APIError && error.status) {
        throw new ReportedFailure(error.error, error.status, error.headers);
      }
      // The SDKs reword a failed `fetch`, and the exchange has the real cause.
      throw routed.exchange.failure ?? error;
    }
  };
}

/** Requests differ only in what is routed, and making the address and the headers is most of the SDK's work. */
function buildOncePerPath(client: Client): void {
  const build = client.buildRequest.bind(client);
  const built = new Map<string, Awaited<ReturnType<typeof build>>>();
  client.buildRequest = async ({ fetchOptions, ...options }) => {
    const request = built.get(options.path) ?? (await build(options));
    built.set(options.path, request);
    return { ...request, req: { ...request.req, ...fetchOptions } };
  };
}

/** Whatever is not given here, the SDKs take from `process.env` or from files in the home directory. */
function clientOptions(url: URL) {
  // Every request to one address has the same headers.
  const targets = new Map<unknown, { url: URL; passed: Record<string, string> }>();
  return {
    baseURL: url.origin + url.pathname.replace(/\/+$/, ''),
    defaultQuery: Object.fromEntries(url.searchParams),
    apiKey: 'unused',
    maxRetries: 0,
    timeout: ONE_DAY_MS,
    logLevel: 'off' as const,
    fetch: (address: unknown, init?: RequestInit) => {
      const routed = init as RequestInit & Routed;
      const target = targets.get(address) ?? { url: new URL(String(address)), passed: passedOf(routed.headers) };
      targets.set(address, target);
      return routed.exchange.send(target.url, { ...target.passed, ...routed.ownHeaders }, routed);
    },
  };
}

const passedOf = (headers: unknown) => ({
  ...Object.fromEntries([...(headers as Headers)].filter(([name]) => PASSED_HEADERS.test(name))),
  'content-type': 'application/json',
});

async function loadOpenAi(url: URL): Promise<Sdk> {
  const { OpenAI, APIError } = await import('openai');
  const client = new OpenAI({ ...clientOptions(url), adminAPIKey: null, organization: null, project: null });
  return { client, APIError };
}

async function loadAnthropic(url: URL): Promise<Sdk> {
  const { Anthropic, APIError } = await import('@anthropic-ai/sdk');
  const options = clientOptions(url);
  // This dialect's path starts with /v1, which people also put in the address.
  const client = new Anthropic({ ...options, baseURL: options.baseURL.replace(/\/v1$/, '') });
  return { client, APIError };
}
