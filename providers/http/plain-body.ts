import type { IncomingHttpHeaders } from 'node:http';
import { ProviderError } from '../../src/model/provider.ts';
import { tryParseJson } from '../../src/support/json.ts';
import { ReportedFailure } from '../dialect.ts';
import { parseObject } from '../shared/loose-json.ts';

const MOST_BYTES_KEPT = 256 * 1024;
const RETRY_HEADERS = ['retry-after', 'retry-after-ms', 'x-should-retry'];

/** The start of a response that does not call itself an event stream, kept to explain what went wrong. */
export class PlainBody {
  readonly isHttpError: boolean;
  readonly #status: number;
  readonly #headers: IncomingHttpHeaders;
  readonly #chunks: Buffer[] = [];
  #size = 0;

  constructor(status: number, headers: IncomingHttpHeaders) {
    this.isHttpError = status >= 300;
    this.#status = status;
    this.#headers = headers;
  }

  /** No more of it is kept. */
  get isFull(): boolean {
    return this.#size >= MOST_BYTES_KEPT;
  }

  push(bytes: Buffer): void {
    if (!this.isFull) this.#chunks.push(bytes);
    this.#size += bytes.length;
  }

  /** For the SDK. It keeps only a body's `error` field, which several vendors lack, so the whole body goes there. */
  toErrorResponse(): Response {
    const text = this.#text();
    const isPage = text.trimStart().startsWith('<');
    const error = tryParseJson(text) ?? (isPage ? '' : text);
    const headers = RETRY_HEADERS.map((name): [string, string] => [name, String(this.#headers[name] ?? '')]);
    return Response.json({ error }, { status: Math.min(this.#status, 599), headers });
  }

  /** For a success that held no event. */
  toFailure(): Error {
    const body = parseObject(this.#text());
    if (body.error) return new ReportedFailure(body);
    if (this.#size === 0) return new ProviderError('provider_unavailable', 'sent an empty response. Try again later.');
    return new ProviderError(
      'provider_rejected',
      'did not answer with an event stream. Check its base URL and its api.',
    );
  }

  #text(): string {
    return Buffer.concat(this.#chunks).toString();
  }
}
