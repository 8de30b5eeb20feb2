import type { JsonObject } from '../../src/support/json.ts';
import { ReportedFailure } from '../dialect.ts';
import type { Endpoint } from '../endpoints.ts';
import type { Exchange } from './exchange.ts';

/** Resolves when the provider has accepted the request. The answer goes to the exchange. */
export type Post = (path: string, body: JsonObject, exchange: Exchange) => Promise<void>;

/** The SDKs hand a request's `fetchOptions` to `fetch`, which is how one client serves many exchanges. */
interface Routed {
  exchange: Exchange;
}

interface Sdk {
  client: {
    post(path: string, options: { body: JsonObject; fetchOptions: object }): { asResponse(): Promise<Response> };
  };
  APIError: abstract new (...args: never[]) => { status?: number; headers?: Headers; error: unknown };
}

const ONE_DAY_MS = 24 * 60 * 60 * 1000;

export async function loadSdk(endpoint: Endpoint): Promise<Post> {
  const { client, APIError } = await (endpoint.api === 'anthropic' ? loadAnthropic(endpoint) : loadOpenAi(endpoint));
  useOwnHeaders(client, endpoint);
  return async (path, body, exchange) => {
    try {
      await client.post(path, { body, fetchOptions: { exchange } satisfies Routed }).asResponse();
    } catch (error) {
      if (error instanceof APIError && error.status) {
        throw new ReportedFailure(error.error, error.status, error.headers);
      }
      // The SDKs reword a failed `fetch`, and the exchange has the real cause.
      throw exchange.failure ?? error;
    }
  };
}

/** Whatever is not given here, the SDKs take from `process.env` or from files in the home directory. */
function clientOptions({ url, apiKey }: Endpoint) {
  return {
    baseURL: url.origin + url.pathname.replace(/\/+$/, ''),
    defaultQuery: Object.fromEntries(url.searchParams),
    apiKey: apiKey ?? 'unused',
    maxRetries: 0,
    timeout: ONE_DAY_MS,
    logLevel: 'off' as const,
    fetch: (address: unknown, init?: RequestInit) => {
      const { exchange, headers, body } = init as RequestInit & Routed;
      return exchange.send(new URL(String(address)), Object.fromEntries(headers as Headers), String(body));
    },
  };
}

/**
 * The SDKs' constructors mix `OPENAI_CUSTOM_HEADERS` and `ANTHROPIC_CUSTOM_HEADERS` into their default headers,
 * whatever the address, and have no switch for it. So the defaults are replaced afterwards.
 */
function useOwnHeaders(client: object, { apiKey, headers }: Endpoint): void {
  const options: JsonObject = Reflect.get(client, '_options');
  options.defaultHeaders = { ...(apiKey ? {} : { Authorization: null }), ...headers };
}

async function loadOpenAi(endpoint: Endpoint): Promise<Sdk> {
  const { OpenAI, APIError } = await import('openai');
  const client = new OpenAI({ ...clientOptions(endpoint), adminAPIKey: null, organization: null, project: null });
  return { client, APIError };
}

async function loadAnthropic(endpoint: Endpoint): Promise<Sdk> {
  const { Anthropic, APIError } = await import('@anthropic-ai/sdk');
  const options = clientOptions(endpoint);
  // This dialect's path starts with /v1, which people also put in the address.
  const client = new Anthropic({ ...options, baseURL: options.baseURL.replace(/\/v1$/, '') });
  return { client, APIError };
}
