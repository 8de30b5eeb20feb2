import {
  checkResourceAllowed,
  computeScopeUnion,
  discoverOAuthServerInfo,
  type FetchLike,
} from '@modelcontextprotocol/client';
import { quote } from '../../../src/support/text.ts';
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
  const resourceMetadataUrl = challenge.resourceMetadataUrl ? new URL(challenge.resourceMetadataUrl) : undefined;
  const found = await discoverOAuthServerInfo(serverUrl, { resourceMetadataUrl, fetchFn });
  const { authorizationServerUrl: url, authorizationServerMetadata: metadata, resourceMetadata: server } = found;
  if (server && !checkResourceAllowed({ requestedResource: serverUrl, configuredResource: server.resource }))
    throw new Error(`the MCP server's metadata is for another resource, ${quote(server.resource)}`);
  if (settings.issuer && withoutSlash(settings.issuer) !== withoutSlash(url))
    throw new Error(`the MCP server names ${quote(url)}, which is not the issuer in the config`);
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
    resource: server?.resource,
    scope: offline ? computeScopeUnion(scope, 'offline_access') : scope,
    wantsDpop: challenge.wantsDpop || server?.dpop_bound_access_tokens_required,
  };
}

const withoutSlash = (url: string) => url.replace(/\/$/, '');
