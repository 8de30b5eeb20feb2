import type { ConnectionKey, ConnectionStore, StoredConnection } from '../../../src/store/connection-store.ts';
import { hashOf } from '../../../src/support/json.ts';
import type { Sealer } from '../../../src/support/sealer.ts';
import type { Who } from '../../../src/tools/tool.ts';
import { asksForMore, type Challenge, type Credentials, hasExpired, type Tokens } from './credentials.ts';
import type { OAuth } from './oauth.ts';

export interface Grant extends StoredConnection {
  /** Absent where there are none, or they were sealed with another key or for another address. */
  opened?: Tokens;
}

const NO_GRANT: Grant = { grantId: '', tokens: '', challenge: '', listedAt: 0 };

type Kind = 'tokens' | 'attempt' | 'listing';

/** Each owner's tokens for one server. They are read for every request, so a sign-out holds on all nodes at once. */
export class OwnerGrants {
  readonly #oauth: OAuth;
  readonly #sealer: Sealer;
  /** Calls on one node share a renewal's failure too, or each would wait out a silent server in its turn. */
  readonly #renewals = new Map<string, Promise<void>>();
  #store: ConnectionStore | undefined;

  constructor(oauth: OAuth, sealer: Sealer) {
    this.#oauth = oauth;
    this.#sealer = sealer;
  }

  get store(): ConnectionStore {
    if (!this.#store) throw new Error('The store is not open.');
    return this.#store;
  }

  set store(store: ConnectionStore) {
    this.#store = store;
  }

  /** Tokens come by an exchange of the owner's ID token. */
  get needNoPerson(): boolean {
    return this.#oauth.settings.identityProvider !== undefined;
  }

  keyOf(owner: string): ConnectionKey {
    return { owner, name: this.#oauth.name };
  }

  /** The server's address is part of the place, so a name that is given to another server takes no tokens along. */
  seal(owner: string, kind: Kind, value: unknown): string {
    return this.#sealer.seal(value, this.#placeOf(owner, kind));
  }

  open<Value>(owner: string, kind: Kind, sealed: string): Value | undefined {
    return this.#sealer.open(sealed, this.#placeOf(owner, kind));
  }

  async read(owner: string): Promise<Grant> {
    const stored = await this.store.read(this.keyOf(owner));
    return stored ? { ...stored, opened: this.open<Tokens>(owner, 'tokens', stored.tokens) } : NO_GRANT;
  }

  /** Changes whenever the owner's tokens may be those of another account, for which a session must not be reused. */
  async accountOf({ owner, claims }: Who): Promise<string> {
    return this.needNoPerson ? hashOf(claims) : (await this.read(owner)).grantId;
  }

  credentialsOf(who: Who): Credentials {
    return {
      current: async () => {
        const grant = await this.read(who.owner);
        // Many servers answer an expired token with a 500, or as if there were none.
        return grant.opened && hasExpired(grant.opened) ? this.#refresh(who, grant) : grant.opened;
      },
      renew: async (refused, challenge) => {
        const grant = await this.read(who.owner);
        if (grant.opened && grant.opened.accessToken !== refused?.accessToken) return grant.opened;
        if (this.needNoPerson) return this.#exchange(who, grant, challenge);
        return challenge.isStepUp ? undefined : this.#refresh(who, grant);
      },
    };
  }

  /** Tokens that can never be refreshed are cleared. Any other failure leaves them for the next try. */
  async #refresh({ owner }: Who, grant: Grant): Promise<Tokens | undefined> {
    const { opened } = grant;
    return opened && this.#replace(owner, grant, () => this.#oauth.use((flows) => flows.refresh(opened)));
  }

  async #exchange(who: Who, grant: Grant, challenge: Challenge): Promise<Tokens | undefined> {
    if (challenge.isStepUp && !asksForMore(challenge, grant.opened?.authority.scope)) return undefined;
    await this.store.open(this.keyOf(who.owner));
    return this.#replace(who.owner, grant, () =>
      this.#oauth.use((flows) => flows.obtain(challenge, grant.opened, who)),
    );
  }

  async #replace(owner: string, grant: Grant, obtain: () => Promise<Tokens | undefined>): Promise<Tokens | undefined> {
    const sealed = async () => {
      const tokens = await obtain();
      return tokens ? this.seal(owner, 'tokens', tokens) : '';
    };
    const id = JSON.stringify([owner, grant.tokens]);
    const renewal =
      this.#renewals.get(id) ??
      this.store.renew(this.keyOf(owner), grant.tokens, sealed).finally(() => this.#renewals.delete(id));
    this.#renewals.set(id, renewal);
    await renewal;
    return (await this.read(owner)).opened;
  }

  #placeOf(owner: string, kind: Kind): string[] {
    const { name, serverUrl } = this.#oauth;
    return [kind, owner, name, serverUrl.origin + serverUrl.pathname];
  }
}
