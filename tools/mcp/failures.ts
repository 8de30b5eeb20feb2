import { connectionFault } from '../../src/support/connection-faults.ts';
import { messageOf } from '../../src/support/errors.ts';
import { credentialRedactor } from '../../src/support/redact.ts';
import { head } from '../../src/support/text.ts';

const MAX_REASON_CHARS = 1000;
const NEVER_CONNECTED = /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/;

/** The server did not take the call, because the session is over. It is safe to send it on a new one. */
export class SessionGone extends Error {}

function rootCause(error: unknown): unknown {
  let root = error;
  for (let depth = 0; depth < 5 && root instanceof Error && root.cause instanceof Error; depth++) root = root.cause;
  return root;
}

const fieldOf = (error: unknown, name: string): unknown => Reflect.get(Object(error), name);

/** The SDK's legacy SSE transport tells the status only in words. */
export function statusOf(error: unknown): number | undefined {
  const inWords = /^(?:Error POSTing to endpoint \(HTTP |SSE error: Non-200 status code \()(\d+)/;
  return Number(fieldOf(error, 'status') ?? inWords.exec(messageOf(error))?.[1]) || undefined;
}

export function neverConnected(error: unknown): boolean {
  return connectionFault(error) !== undefined || NEVER_CONNECTED.test(String(fieldOf(rootCause(error), 'code')));
}

export function reasonOf(error: unknown, headers: Headers): string {
  const [status, root] = [statusOf(error), rootCause(error)];
  const words = neverConnected(error)
    ? `no connection (${connectionFault(error) ?? fieldOf(root, 'code')})`
    : messageOf(root);
  const reason = status ? `HTTP ${status}: ${words.replace(/^Error POSTing to endpoint[^:]*: /, '')}` : words;
  return head(redact(reason, headers), MAX_REASON_CHARS);
}

/** Servers like to repeat the credentials that they refuse, with or without the `Bearer`. */
export function redact(text: string, headers: Headers): string {
  const values = [...headers.values()].flatMap((value) => [value, ...value.split(/[\s;,=]+/).slice(1)]);
  return credentialRedactor(values, '[redacted]')(text);
}
