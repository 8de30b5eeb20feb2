import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  computeScopeUnion,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  type FetchLike,
  IssuerMismatchError,
} from '@modelcontextprotocol/client';
import { tryParseJson, valueAt } from '../../../src/support/json.ts';
import { quote } from '../../../src/support/text.ts';
import { Unreachable } from './auth-fetch.ts';
import type { OAuthSettings } from './config.ts';
import type { Authority, Challenge } from './credentials.ts';

/** Asks the MCP server who issues its tokens. `earlierScope` is kept, so that one step up does not undo another. */
export async function discover(
  serverUrl: URL,
  settings: OAuthSettings,
  challenge: Challenge,
  earlierScope: string | undefined,
  fetchFn: FetchLike,
): Promise<Authority> {
  const { resourceMetadataUrl } = challenge;
  const server = await discoverOAuthProtectedResourceMetadata(serverUrl, { resourceMetadataUrl }, fetchFn).catch(
    (error) => (error instanceof Unreachable ? Promise.reject(error) : undefined),
  );
  const resource = settings.resource ?? (server && ownResource(server.resource, serverUrl));
  const [named] = server?.authorization_servers ?? [];
  // The path may differ: a server names Entra's address for all tenants, and the config one tenant's.
  if (settings.issuer && named && new URL(settings.issuer).origin !== new URL(named).origin)
    throw new Error(`the MCP server names ${quote(named)}, which is not the issuer in the config`);
  const url = settings.issuer ?? named ?? new URL('/', serverUrl).href;
  const metadata = await metadataOf(url, settings.issuer !== undefined, fetchFn);
  // Only a server of 2025-03-26, which is its own authorisation server, may leave its addresses to be guessed.
  if (server && !metadata) throw new Error(`${quote(url)} publishes no OAuth metadata`);

  const usual = challenge.isStepUp ? undefined : (challenge.scope ?? server?.scopes_supported?.join(' '));
  const scope = computeScopeUnion(
    settings.scope ?? usual,
    earlierScope,
    challenge.isStepUp ? challenge.scope : undefined,
  );
  // Without this scope, some servers give no refresh token.
  const offline = scope && settings.site && metadata?.scopes_supported?.includes('offline_access');
  return {
    url,
    metadata,
    resource: resource || undefined,
    scope: offline ? computeScopeUnion(scope, 'offline_access') : scope,
    wantsDpop: challenge.wantsDpop || server?.dpop_bound_access_tokens_required,
  };
}

/** A server that could name any resource could collect the tokens of another. */
function ownResource(resource: string, serverUrl: URL): string {
  if (checkResourceAllowed({ requestedResource: serverUrl, configuredResource: resource.replace(/\/$/, '') }))
    return resource;
  throw new Error(
    `the MCP server's metadata is for another resource, ${quote(resource)}. If that is right, the operator can set oauth.resource to it`,
  );
}

/** Metadata must give its own address as the issuer. Several large vendors' does not, so the operator can vouch for it. */
async function metadataOf(url: string, isVouchedFor: boolean, fetch: FetchLike) {
  // The SDK drops this field from OpenID metadata.
  let revocation_endpoint: unknown;
  const fetchFn: FetchLike = async (address, init) => {
    const response = await fetch(address, init);
    revocation_endpoint = valueAt(tryParseJson(await response.clone().text()), ['revocation_endpoint']);
    return response;
  };
  try {
    const metadata = await discoverAuthorizationServerMetadata(url, { fetchFn, skipIssuerValidation: isVouchedFor });
    return metadata && ({ ...metadata, revocation_endpoint } as AuthorizationServerMetadata);
  } catch (error) {
    if (!(error instanceof IssuerMismatchError)) throw error;
    throw new Error(
      `${error.message}. If it can be trusted, the operator can set oauth.issuer to the expected address`,
    );
  }
}
