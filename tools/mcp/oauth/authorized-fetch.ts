import { type DpopSession, extractWWWAuthenticateParams, type FetchLike, withDpop } from '@modelcontextprotocol/client';
import { redactor } from '../../../src/support/redact.ts';
import { type Challenge, Challenged, type Credentials, type Tokens } from './credentials.ts';
import { dpopSessionOf } from './dpop.ts';

/** A shorter token could not be told from the JSON around it. */
const MIN_TOKEN_CHARS = 8;

/**
 * Gives each request of a session its token. A request that is refused has not been served, so it is sent again with a
 * renewed token: once for a token that is no good, and once for a wider scope.
 */
export function authorizedFetch(fetch: FetchLike, credentials: Credentials): FetchLike {
  // It remembers the server's nonce.
  let dpop: { keyId: unknown; session: Promise<DpopSession> } | undefined;

  function sender({ accessToken, isDpop, dpopKey }: Tokens): FetchLike {
    if (isDpop && dpopKey) {
      if (!dpop || dpop.keyId !== dpopKey.x) dpop = { keyId: dpopKey.x, session: dpopSessionOf(dpopKey) };
      const { session } = dpop;
      return withDpop(
        () => session,
        () => accessToken,
      )(fetch);
    }
    return (url, init) => {
      const headers = new Headers(init?.headers);
      headers.set('authorization', `Bearer ${accessToken}`);
      return fetch(url, { ...init, headers });
    };
  }

  return async (url, init) => {
    const renewedFor = new Set<boolean | undefined>();
    for (let tokens = await credentials.current(); ; ) {
      const response = await (tokens ? sender(tokens) : fetch)(url, init);
      // The end of a session is not worth a new token.
      const challenge = init?.method === 'DELETE' ? undefined : challengeIn(response);
      if (!challenge) return tokens ? without(tokens.accessToken, response) : response;
      await response.body?.cancel();
      const renewed = renewedFor.has(challenge.isStepUp) ? undefined : await credentials.renew(tokens, challenge);
      if (!renewed) throw new Challenged(challenge, tokens);
      renewedFor.add(challenge.isStepUp);
      tokens = renewed;
    }
  };
}

function challengeIn(response: Response): Challenge | undefined {
  const { resourceMetadataUrl, scope, error } = extractWWWAuthenticateParams(response);
  const isStepUp = response.status === 403 && error === 'insufficient_scope';
  if (response.status !== 401 && !isStepUp) return undefined;
  // A server that takes both kinds of token gets the plain one.
  const schemes = response.headers.get('www-authenticate') ?? '';
  const wantsDpop = /^dpop\b/i.test(schemes) && !/,\s*bearer\b/i.test(schemes);
  return { resourceMetadataUrl: resourceMetadataUrl?.href, scope, isStepUp, wantsDpop };
}

/** Whatever a server says may reach a model, a caller or the log, so the token is blanked as it arrives, line by line. */
function without(token: string, response: Response): Response {
  if (!response.body || token.length < MIN_TOKEN_CHARS) return response;
  const redact = redactor([token], '[redacted]');
  let unfinished = '';
  const blanking = new TransformStream<string, string>({
    transform(text, stream) {
      const end = Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1;
      if (end > 0) stream.enqueue(redact(unfinished + text.slice(0, end)));
      unfinished = (end > 0 ? '' : unfinished) + text.slice(end);
    },
    flush: (stream) => stream.enqueue(redact(unfinished)),
  });
  const body = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(blanking);
  return new Response(body.pipeThrough(new TextEncoderStream()), response);
}
