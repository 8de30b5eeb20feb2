import { connectionLost, StepstreamError } from './errors.ts';

export interface ClientOptions {
  /** With any path prefix. The default is the page's own origin. */
  baseUrl?: string;
  /** A key or a JWT. A function is asked before every request, so it can renew a token. */
  apiKey?: string | (() => string | undefined | Promise<string | undefined>);
  headers?: Record<string, string>;
  /** `include` sends cookies to another origin. */
  credentials?: 'omit' | 'same-origin' | 'include';
  fetch?: typeof fetch;
  /** A connection that is silent for this long is taken for dead. Keep it above the server's `HEARTBEAT_MS`. */
  idleTimeoutMs?: number;
  /** How long to keep trying to reconnect. */
  giveUpAfterMs?: number;
}

export interface Call {
  method?: string;
  path: string;
  body?: unknown;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

export const idleTimeoutOf = (options: ClientOptions): number => options.idleTimeoutMs ?? 45_000;

/** Throws a `StepstreamError` unless the server took the request. */
export async function send(
  options: ClientOptions,
  { method, path, body, headers: extra, signal }: Call,
): Promise<Response> {
  const { baseUrl = '', apiKey, credentials, fetch: fetcher = fetch } = options;
  const key = typeof apiKey === 'function' ? await apiKey() : apiKey;
  const headers = new Headers(options.headers);
  for (const [name, value] of Object.entries(extra ?? {})) headers.set(name, value);
  if (key) headers.set('authorization', `Bearer ${key}`);
  const isFile = body instanceof FormData;
  if (body && !isFile) headers.set('content-type', 'application/json');
  const init = { method, headers, signal, credentials, body: isFile ? body : JSON.stringify(body) };
  const response = await fetcher(baseUrl.replace(/\/$/, '') + path, init).catch(() => Promise.reject(connectionLost()));
  if (response.ok) return response;
  // A proxy's error page is not our JSON.
  const { error }: { error?: Partial<StepstreamError> } = Object(await response.json().catch(() => null));
  throw new StepstreamError(
    error?.code ?? 'http_error',
    error?.message ?? `The server answered ${response.status}.`,
    response.status,
    error?.details,
  );
}

export async function json<Reply>(options: ClientOptions, call: Call): Promise<Reply> {
  const response = await send(options, { signal: AbortSignal.timeout(idleTimeoutOf(options)), ...call });
  return (
    response.status === 204 ? undefined : await response.json().catch(() => Promise.reject(connectionLost()))
  ) as Reply;
}

export function pathOf(segments: string[], query: object = {}): string {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null)).toString();
  return `/${segments.map(encodeURIComponent).join('/')}${search && `?${search}`}`;
}

/** The caller's own key, or a new one. `randomUUID` exists only on secure pages. */
export const withIdempotencyKey = (own?: string | null): Record<string, string> => ({
  'idempotency-key': own || crypto.getRandomValues(new Uint32Array(4)).join('-'),
});
