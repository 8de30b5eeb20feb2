import { unmarkIntegers } from '../../src/support/exact-json.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type Api, ReportedFailure } from '../dialect.ts';
import type { Exchange } from './exchange.ts';

/** Resolves when the provider has accepted the request. The answer goes to the exchange. */
export type Post = (path: string, body: JsonObject, routed: Routed) => Promise<void>;

/** The SDKs hand a request's `fetchOptions` to `fetch`, which is how one client serves many exchanges. */
interface Routed {
  exchange: Exchange;
  /** The key and the operator's headers. */
  ownHeaders: Record<string, string>;
}

interface Sdk {
  client: {
    post(path: string, options: { body: JsonObject; fetchOptions: object }): { asResponse(): Promise<Response> };
  };
  APIError: abstract new (...args: never[]) => { status?: number; headers?: Headers; error: unknown };
}

const ONE_DAY_MS = 24 * 60 * 60 * 1000;

/** The SDKs also add headers from variables, such as `OPENAI_CUSTOM_HEADERS`, whatever the address. Those stay here. */
const PASSED_HEADERS = /^(accept|content-type|user-agent|anthropic-version|x-stainless-.*)$/;

export async function loadSdk(api: Api, url: URL): Promise<Post> {
  const { client, APIError } = await (api === 'anthropic' ? loadAnthropic(url) : loadOpenAi(url));
  return async (path, body, routed) => {
    try {
      await client.post(path, { body, fetchOptions: routed }).asResponse();
    } catch (error) {
      if (error instanceof APIError && error.status) {
        throw new ReportedFailure(error.error, error.status, error.headers);
      }
      // The SDKs reword a failed `fetch`, and the exchange has the real cause.
      throw routed.exchange.failure ?? error;
    }
  };
}

/** Whatever is not given here, the SDKs take from `process.env` or from files in the home directory. */
function clientOptions(url: URL) {
  return {
    baseURL: url.origin + url.pathname.replace(/\/+$/, ''),
    defaultQuery: Object.fromEntries(url.searchParams),
    apiKey: 'unused',
    maxRetries: 0,
    timeout: ONE_DAY_MS,
    logLevel: 'off' as const,
    fetch: (address: unknown, init?: RequestInit) => {
      const { exchange, ownHeaders, headers, body } = init as RequestInit & Routed;
      const passed = [...(headers as Headers)].filter(([name]) => PASSED_HEADERS.test(name));
      return exchange.send(
        new URL(String(address)),
        Object.assign(Object.fromEntries(passed), ownHeaders),
        unmarkIntegers(String(body)),
      );
    },
  };
}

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
