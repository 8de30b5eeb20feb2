import {
  assertSecureTokenEndpoint,
  createPrivateKeyJwtAuth,
  exchangeAuthorization,
  type FetchLike,
  fetchToken,
  type OAuthClientInformationMixed,
  type OAuthClientProvider,
  type OAuthTokens,
  refreshAuthorization,
  requestJwtAuthorizationGrant,
  selectClientAuthMethod,
  startAuthorization,
  validateAuthorizationResponseIssuer,
} from '@modelcontextprotocol/client';
import { Refusal } from '../../../src/protocol/refusal.ts';
import { clock } from '../../../src/support/clock.ts';
import { head } from '../../../src/support/text.ts';
import { withinTime } from '../../../src/support/timers.ts';
import type { Who } from '../../../src/tools/tool.ts';
import type { ToolEnvironment } from '../../environment.ts';
import { authFetch } from './auth-fetch.ts';
import type { OAuthSettings, Site } from './config.ts';
import type { Authority, Challenge, Tokens } from './credentials.ts';
import { discover } from './discovery.ts';
import { dpopSessionOf, newDpopKey } from './dpop.ts';
import { faultIn } from './failures.ts';
import { Registrations } from './registrations.ts';
import { quirksOf } from './vendors.ts';

const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const FUNCTION_TIMEOUT_MS = 10_000;
/** So that a token does not expire on its way. */
const EXPIRY_MARGIN_MS = 10_000;

/** What stays the same when tokens are refreshed. */
type Basis = Pick<Tokens, 'authority' | 'client' | 'dpopKey'>;

/** A sign-in that has begun. */
export interface Attempt extends Basis {
  codeVerifier: string;
  redirectUri: string;
}

/** All that is said to one MCP server's authorisation server, by the SDK's functions. It keeps no tokens. */
export class Flows {
  readonly close: () => Promise<void>;
  readonly #serverUrl: URL;
  readonly #settings: OAuthSettings;
  readonly #fetch: FetchLike;
  readonly #registrations: Registrations;

  constructor(serverUrl: URL, settings: OAuthSettings, environment: ToolEnvironment) {
    this.#serverUrl = serverUrl;
    this.#settings = settings;
    ({ fetch: this.#fetch, close: this.close } = authFetch(serverUrl, settings, environment));
    this.#registrations = new Registrations(this.#fetch);
  }

  /** Gives the address at which the owner signs in. */
  async begin(site: Site, challenge: Challenge, earlier: Tokens | undefined, visit?: { owner: string; state: string }) {
    const authority = await this.#discover(challenge, earlier);
    const { metadata, scope, resource } = authority;
    // Found out now, and not when the owner has signed in.
    assertSecureTokenEndpoint(metadata?.token_endpoint ?? authority.url);
    const client = this.#settings.clientId
      ? undefined
      : await this.#registrations.clientFor(authority, site, visit?.owner);
    const { signInParams, avoidsConsentPrompt } = quirksOf(authority);
    const { authorizationUrl: url, codeVerifier } = await startAuthorization(authority.url, {
      metadata,
      clientInformation: this.#clientOf({ client }),
      redirectUrl: site.redirectUrl,
      scope,
      resource,
      state: visit?.state,
      skipOfflineAccessConsentPrompt: avoidsConsentPrompt,
    });
    addTo(url.searchParams, { ...signInParams, ...this.#settings.params });
    if (url.protocol !== 'https:' && !/^http:\/\/(localhost|127\.0\.0\.1|\[::1\])(:\d+)?\//.test(url.href))
      throw new Error('its sign-in page does not have an https address');
    const attempt: Attempt = { ...(await basisOf(authority)), client, codeVerifier, redirectUri: site.redirectUrl };
    return { url: url.href, attempt };
  }

  /** `reply` is the query with which the browser came back. */
  async finish({ codeVerifier, redirectUri, ...basis }: Attempt, reply: URLSearchParams): Promise<Tokens> {
    const { url, metadata } = basis.authority;
    const [authorizationCode, iss = undefined] = [reply.get('code'), ...reply.getAll('iss')];
    if (!authorizationCode) {
      // Not even an error is believed of another issuer.
      validateAuthorizationResponseIssuer({ iss, expectedIssuer: metadata?.issuer, issParameterSupported: false });
      const why = [reply.get('error') ?? 'no code came back', ...reply.getAll('error_description')].join(': ');
      throw new Refusal('forbidden', `The sign-in was not granted (${head(why, 300)}).`);
    }
    const options = { ...(await this.#optionsFor(basis)), authorizationCode, iss, codeVerifier, redirectUri };
    return tokensOf(basis, await exchangeAuthorization(url, options).catch(this.#noteRefusal));
  }

  /** Nothing, if these tokens can never be refreshed. */
  async refresh(tokens: Tokens): Promise<Tokens | undefined> {
    const { refreshToken, authority } = tokens;
    if (!refreshToken) return undefined;
    try {
      const scope = quirksOf(authority).refreshesWithScope ? authority.scope : undefined;
      const options = { ...(await this.#optionsFor(tokens)), refreshToken, scope };
      return tokensOf(tokens, await refreshAuthorization(authority.url, options).catch(this.#noteRefusal));
    } catch (error) {
      // A wrong secret in the config is the operator's to mend, and must not sign everybody out.
      if (faultIn(error) === 'grant' || (tokens.client && faultIn(error) === 'client')) return undefined;
      throw error;
    }
  }

  /** By a grant that needs no person. */
  async obtain(challenge: Challenge, earlier: Tokens | undefined, who?: Who): Promise<Tokens> {
    const authority = await this.#discover(challenge, earlier);
    const basis = await basisOf(authority);
    const { clientInformation, addClientAuthentication, dpop, ...options } = await this.#optionsFor(basis);
    const assertion = await this.#assertionFor(authority, who);
    const request = new URLSearchParams(
      assertion ? { grant_type: JWT_BEARER, assertion } : { grant_type: 'client_credentials' },
    );
    if (authority.scope) request.set('scope', authority.scope);
    addTo(request, this.#settings.params);
    // `fetchToken` uses only these parts of a provider.
    const provider: Partial<OAuthClientProvider> = {
      clientMetadata: { redirect_uris: [] },
      clientInformation: () => clientInformation,
      prepareTokenRequest: () => request,
      addClientAuthentication,
      dpop: () => dpop,
    };
    return tokensOf(basis, await fetchToken(provider as OAuthClientProvider, authority.url, options));
  }

  /** RFC 7009, for which the SDK has no function. */
  async revoke(tokens: Tokens): Promise<void> {
    const { metadata, clientInformation: client, addClientAuthentication } = await this.#optionsFor(tokens);
    if (!metadata || !('revocation_endpoint' in metadata) || typeof metadata.revocation_endpoint !== 'string') return;
    const url = assertSecureTokenEndpoint(metadata.revocation_endpoint);
    const { client_id, client_secret = '' } = client;
    const headers = new Headers({ 'content-type': 'application/x-www-form-urlencoded' });
    const body = new URLSearchParams({ token: tokens.refreshToken ?? tokens.accessToken, client_id });
    const method = selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []);
    if (method === 'client_secret_basic')
      headers.set('authorization', `Basic ${btoa(`${client_id}:${client_secret}`)}`);
    // An empty field counts as none, and Python's SDK refuses a request without it.
    else if (!addClientAuthentication) body.set('client_secret', method === 'none' ? '' : client_secret);
    await addClientAuthentication?.(headers, body, url, metadata);
    const { ok, status } = await this.#fetch(url, { method: 'POST', headers, body });
    if (!ok) throw new Error(`${url.host} answered HTTP ${status}`);
  }

  #discover(challenge: Challenge, earlier: Tokens | undefined): Promise<Authority> {
    return discover(this.#serverUrl, this.#settings, challenge, earlier?.authority.scope, this.#fetch);
  }

  async #assertionFor({ url, metadata, resource, scope }: Authority, who: Who | undefined) {
    const { assertion, identityProvider: provider } = this.#settings;
    if (!provider || !who) return typeof assertion === 'function' ? askOperator('assertion', assertion) : assertion;
    const { jwtAuthGrant } = await requestJwtAuthorizationGrant({
      tokenEndpoint: provider.tokenUrl,
      clientId: provider.clientId,
      clientSecret: provider.clientSecret,
      idToken: await askOperator('idToken', () => provider.idToken(who)),
      audience: metadata?.issuer ?? url,
      resource: resource ?? this.#serverUrl,
      scope,
      fetchFn: this.#fetch,
    });
    return jwtAuthGrant;
  }

  /** The config's secret is not stored with the tokens, so it can be changed without signing anybody out. */
  #clientOf({ client }: Pick<Basis, 'client'>): OAuthClientInformationMixed {
    const { clientId = '', clientSecret, tokenEndpointAuthMethod } = this.#settings;
    return (
      client ?? {
        client_id: clientId,
        client_secret: clientSecret,
        token_endpoint_auth_method: tokenEndpointAuthMethod,
      }
    );
  }

  async #optionsFor({ authority: { metadata, resource }, client, dpopKey }: Basis) {
    const { clientId = '', signingKey } = this.#settings;
    return {
      metadata,
      resource,
      clientInformation: this.#clientOf({ client }),
      addClientAuthentication:
        signingKey && !client
          ? createPrivateKeyJwtAuth({ issuer: clientId, subject: clientId, ...signingKey })
          : undefined,
      dpop: dpopKey && (await dpopSessionOf(dpopKey)),
      fetchFn: this.#fetch,
    };
  }

  readonly #noteRefusal = (error: unknown): never => {
    if (faultIn(error) === 'client') this.#registrations.forget();
    throw error;
  };
}

/** What the flow depends on stays as it is. */
function addTo(query: URLSearchParams, params: Record<string, string> = {}): void {
  for (const [name, value] of Object.entries(params)) if (name === 'prompt' || !query.has(name)) query.set(name, value);
}

async function basisOf(authority: Authority): Promise<Basis> {
  return { authority, dpopKey: authority.wantsDpop ? await newDpopKey() : undefined };
}

async function askOperator(name: string, ask: () => string | Promise<string>): Promise<string> {
  const token: unknown = await withinTime(ask(), FUNCTION_TIMEOUT_MS);
  if (typeof token !== 'string' || !token.trim()) throw new Error(`the config's ${name} function gave no token`);
  return token.trim();
}

function tokensOf({ authority, client, dpopKey }: Basis, issued: OAuthTokens): Tokens {
  // The error of `Headers` would repeat it.
  if (!/^[!-~]+$/.test(issued.access_token)) throw new Error('it issued a token that HTTP cannot carry');
  const lifeMs = (issued.expires_in ?? 0) * 1000;
  return {
    authority,
    client,
    dpopKey,
    accessToken: issued.access_token,
    refreshToken: issued.refresh_token,
    expiresAt: lifeMs > 0 ? clock.now() + lifeMs - Math.min(EXPIRY_MARGIN_MS, lifeMs / 10) : undefined,
    grantedScope: issued.scope ?? authority.scope,
    isDpop: issued.token_type.toLowerCase() === 'dpop',
  };
}
