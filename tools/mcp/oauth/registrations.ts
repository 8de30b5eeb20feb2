import {
  type FetchLike,
  type OAuthClientInformationMixed,
  registerClient,
  resolveClientMetadata,
} from '@modelcontextprotocol/client';
import { clock } from '../../../src/support/clock.ts';
import { clientMetadataOf, type Site } from './config.ts';
import type { Authority } from './credentials.ts';

/** A server that has forgotten a client tells only the browser, so none is used for long, or twice for one owner. */
const REUSE_MS = 3_600_000;

interface Registration {
  client: Promise<OAuthClientInformationMixed>;
  /** Those who have been sent to sign in with it. */
  owners: Set<string>;
}

/** Who Stepstream is to an authorisation server, where the config names no client. */
export class Registrations {
  readonly #fetch: FetchLike;
  /** Servers limit how often one address may register. Each sign-in stores its own copy. */
  readonly #recent = new Map<string, Registration>();

  constructor(fetch: FetchLike) {
    this.#fetch = fetch;
  }

  async clientFor(authority: Authority, site: Site, owner?: string): Promise<OAuthClientInformationMixed> {
    const { url, metadata, scope } = authority;
    if (site.clientMetadataUrl && metadata?.client_id_metadata_document_supported)
      return { client_id: site.clientMetadataUrl };
    if (metadata && !metadata.registration_endpoint)
      throw new Error(
        `it lets no client register itself. The operator must register one, with the redirect address ${site.redirectUrl}, and set oauth.clientId`,
      );
    const key = JSON.stringify([url, scope]);
    const known = this.#recent.get(key);
    const isSecondTry = owner !== undefined && known?.owners.has(owner);
    const registration = known && !isSecondTry ? known : this.#register(key, authority, site, known);
    if (owner !== undefined) registration.owners.add(owner);
    return registration.client;
  }

  #register(key: string, { url, metadata, scope }: Authority, site: Site, earlier?: Registration): Registration {
    const clientMetadata = resolveClientMetadata({
      redirectUrl: site.redirectUrl,
      clientMetadata: { ...clientMetadataOf(site), token_endpoint_auth_method: methodOf(metadata) },
    });
    const client = registerClient(url, { metadata, clientMetadata, scope, fetchFn: this.#fetch }).catch(
      (error) => earlier?.client ?? Promise.reject(error),
    );
    const drop = () => this.#recent.get(key)?.client === client && this.#recent.delete(key);
    client.then(() => clock.after(REUSE_MS, drop).unref(), drop);
    const registration = { client, owners: new Set<string>() };
    this.#recent.set(key, registration);
    return registration;
  }

  forget(): void {
    this.#recent.clear();
  }
}

/** A client without a secret has none that could expire. Python's SDK offers Basic, but refuses it as others send it. */
function methodOf(metadata: Authority['metadata']): string | undefined {
  const supported = metadata?.token_endpoint_auth_methods_supported ?? [];
  return ['none', 'client_secret_post', 'client_secret_basic'].find((method) => supported.includes(method));
}
