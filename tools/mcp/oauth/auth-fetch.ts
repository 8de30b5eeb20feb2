import type { FetchLike } from '@modelcontextprotocol/client';
import { type Dispatcher, fetch, type RequestInit as UndiciInit } from 'undici';
import { causeOf } from '../../../src/support/errors.ts';
import { isObject, type JsonObject, tryParseJson } from '../../../src/support/json.ts';
import { credentialRedactor } from '../../../src/support/redact.ts';
import { abortAfter } from '../../../src/support/timers.ts';
import { isWebUrl } from '../../../src/support/urls.ts';
import { guardedAgent } from '../../builtin/fetch/guarded-agent.ts';
import type { ToolEnvironment } from '../../environment.ts';
import type { OAuthSettings } from './config.ts';

const TIMEOUT_MS = 10_000;
const MAX_BYTES = 1024 * 1024;
const SECRET_FIELDS = /^(code|code_verifier|client_secret|(client_)?assertion|(refresh_|subject_)?token)$/;

/** Not to be taken for a missing document, after which discovery goes on with guessed addresses. */
export class Unreachable extends Error {}

/**
 * For discovery, registration and tokens. The origins that the config names are trusted. Any other address came from
 * the other side, and is held to the rule of `web_fetch`.
 */
export function authFetch(
  serverUrl: URL,
  { issuer, identityProvider, clientSecret, allow }: OAuthSettings,
  environment: ToolEnvironment,
): { fetch: FetchLike; close(): Promise<void> } {
  const trusted = [serverUrl, issuer, identityProvider?.tokenUrl].map((url) => url && new URL(url).origin);
  const guarded = guardedAgent(environment, allow);
  return {
    async fetch(address, init) {
      const url = new URL(address);
      if (!isWebUrl(url) || url.username || url.password)
        throw new Unreachable('it names an address that is not a plain http(s) one');
      const { status, headers, text } = await read(
        url,
        init,
        trusted.includes(url.origin) ? environment.network.dispatcher : guarded,
      );
      // Some gateways answer 502 for a path that they do not know, so discovery ignores that.
      if ((status >= 500 || status === 429) && (status !== 502 || init?.method === 'POST'))
        throw new Unreachable(`${url.host} answered HTTP ${status}`);
      const answer = status < 300 ? tryParseJson(text) : undefined;
      if (isObject(answer) && !answer.error) return Response.json(tidied(answer), { headers });
      // Servers like to repeat the credentials that they refuse.
      const secrets = [clientSecret, identityProvider?.clientSecret, ...secretsIn(init)];
      return new Response(credentialRedactor(secrets, '[redacted]')(text) || null, { status, headers });
    },
    close: () => guarded.destroy(),
  };
}

async function read(url: URL, init: RequestInit | undefined, dispatcher: Dispatcher) {
  try {
    const options = {
      ...(init as UndiciInit),
      dispatcher,
      redirect: 'manual',
      signal: abortAfter(TIMEOUT_MS),
    } as const;
    const { status, headers, body } = await fetch(url, options);
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of body ?? []) {
      size += chunk.byteLength;
      if (size > MAX_BYTES) throw new Error('its answer is larger than 1 MB');
      chunks.push(chunk);
    }
    return { status, headers: [...headers], text: Buffer.concat(chunks).toString() };
  } catch (error) {
    const why = causeOf(error instanceof Error ? (error.cause ?? error) : error);
    const advice = why.includes('not a public address') ? ' The operator can allow it in oauth.allow.' : '';
    throw new Unreachable(`${url.host} cannot be used: ${why}${advice}`);
  }
}

/** The SDK would refuse a whole answer for a `null`, a list of scopes or a missing `token_type`. */
function tidied(answer: JsonObject): JsonObject {
  const fields = Object.fromEntries(Object.entries(answer).filter(([, value]) => value !== null));
  if (Array.isArray(fields.scope)) fields.scope = fields.scope.join(' ');
  return fields.access_token ? { token_type: 'bearer', ...fields } : fields;
}

function secretsIn(init: RequestInit | undefined): (string | undefined)[] {
  const fields = [...new URLSearchParams(String(init?.body ?? ''))].filter(([name]) => SECRET_FIELDS.test(name));
  return [...fields.map(([, value]) => value), new Headers(init?.headers).get('authorization')?.split(' ')[1]];
}
