import { randomBytes } from 'node:crypto';
import type { Logger } from 'pino';
import type { Caller } from '../../../src/policy/caller.ts';
import type { Connection, SignIn } from '../../../src/protocol/connections.ts';
import { Refusal } from '../../../src/protocol/refusal.ts';
import type { Connector } from '../../../src/service/connections.ts';
import type { ConnectionStore } from '../../../src/store/connection-store.ts';
import { clock } from '../../../src/support/clock.ts';
import type { JsonObject } from '../../../src/support/json.ts';
import { quote } from '../../../src/support/text.ts';
import { Suspension } from '../../../src/tools/question.ts';
import type { CallContext } from '../../../src/tools/tool.ts';
import { clientMetadataOf, type Site } from './config.ts';
import { AuthFailure, asksForMore, authFailureIn, type Challenge, Challenged, hasExpired } from './credentials.ts';
import type { Attempt } from './flows.ts';
import type { OAuth } from './oauth.ts';
import type { OwnerGrants } from './owner-grants.ts';

const SIGN_IN_MS = 15 * 60_000;
const UNREADABLE =
  "The stored tokens cannot be read: ENCRYPTION_KEY or the server's address has changed. Sign in again.";

/** What a call keeps while it waits. It may have been going on after another question. */
interface WaitState {
  signIn: { refusedGrant: string; resumed: CallContext['resumed'] };
}

/** How owners sign in to one server and out of it, and how their calls wait for that. */
export class SignIns implements Connector {
  readonly name: string;
  /** What the server has asked of the connection that has no owner. */
  usualChallenge: Challenge = {};
  readonly #oauth: OAuth;
  readonly #site: Site | undefined;
  readonly #grants: OwnerGrants;
  readonly #logger: Logger;

  constructor(oauth: OAuth, grants: OwnerGrants, logger: Logger) {
    this.name = oauth.name;
    this.#oauth = oauth;
    this.#site = oauth.settings.site;
    this.#grants = grants;
    this.#logger = logger;
  }

  get clientMetadata(): JsonObject | undefined {
    const site = this.#site;
    if (!site?.publicUrl) return undefined;
    const client_id = `${site.publicUrl}oauth/client.json`;
    return { client_id, ...clientMetadataOf(site), token_endpoint_auth_method: 'none' };
  }

  useStore(store: ConnectionStore): void {
    this.#grants.store = store;
  }

  async status(owner: string): Promise<Connection> {
    const { opened, tokens, grantId } = await this.#grants.read(owner);
    if (opened && (opened.refreshToken || !hasExpired(opened) || this.#grants.needNoPerson))
      return { name: this.name, connected: true, scope: opened.grantedScope };
    const problem =
      tokens && !opened ? UNREADABLE : grantId && 'The sign-in has expired or was revoked. Sign in again.';
    return { name: this.name, connected: false, problem: problem || undefined };
  }

  async begin(owner: string): Promise<SignIn> {
    const { store } = this.#grants;
    const key = this.#grants.keyOf(owner);
    const state = randomBytes(24).toString('base64url');
    const { url, attempt } = await this.#attempt(owner, state).catch(asRefusal);
    const expiresAt = clock.now() + SIGN_IN_MS;
    await store.open(key);
    await store.beginSignIn(key, state, this.#grants.seal(owner, 'attempt', attempt), expiresAt);
    return { url, expires_at: new Date(expiresAt).toISOString() };
  }

  async finish({ owner }: Caller, sealed: string, reply: URLSearchParams): Promise<void> {
    const attempt = this.#grants.open<Attempt>(owner, 'attempt', sealed);
    if (!attempt)
      throw new Refusal('invalid_request', 'This sign-in was started with another ENCRYPTION_KEY. Start it again.');
    const tokens = await this.#oauth.use((flows) => flows.finish(attempt, reply)).catch(asRefusal);
    await this.#grants.store.saveGrant(this.#grants.keyOf(owner), this.#grants.seal(owner, 'tokens', tokens));
  }

  /** The tokens go whether or not their issuer can be told. */
  async disconnect(owner: string): Promise<void> {
    const { opened } = await this.#grants.read(owner);
    await this.#grants.store.signOut(this.#grants.keyOf(owner));
    if (opened) await this.#oauth.use((flows) => flows.revoke(opened)).catch(() => {});
  }

  /** Does a call's work. Where the server refuses it and a sign-in can help, the call waits for one, and then runs again. */
  async during<T>(context: CallContext, work: (context: CallContext) => Promise<T>): Promise<T> {
    const { owner } = context;
    const waited = (context.resumed?.state as Partial<WaitState> | undefined)?.signIn;
    const resumed = waited ? waited.resumed : context.resumed;
    const { grantId, tokens, opened } = await this.#grants.read(owner);
    try {
      return await work({ ...context, resumed });
    } catch (error) {
      const refusal = authFailureIn(error);
      if (!(refusal instanceof Challenged && this.#site)) throw error;
      const { challenge, triedScope, reached } = refusal;
      const hasJustSignedIn = waited && opened && waited.refusedGrant !== grantId && !reached;
      if (challenge.isStepUp ? !asksForMore(challenge, triedScope) : hasJustSignedIn)
        throw new Error(`${refusal.message} The user has signed in already, so asking again would not help.`);
      if (tokens && !opened) this.#logger.warn({ owner }, UNREADABLE);
      const url = await this.#linkFor(owner, challenge, this.#site);
      const message = `Sign in to ${this.name}${challenge.isStepUp ? ' again, to allow more' : ''}.`;
      const state: WaitState = { signIn: { refusedGrant: grantId, resumed: reached ?? resumed } };
      throw new Suspension({ kind: 'sign_in', url, message, connection: this.name }, { state, refusedGrant: grantId });
    }
  }

  /** A pause may last far longer than a sign-in, so its link begins a new one at each visit. */
  async #linkFor(owner: string, challenge: Challenge, { publicUrl }: Site): Promise<string> {
    const link = await this.#grants.store.open(this.#grants.keyOf(owner), JSON.stringify(challenge));
    if (!publicUrl) return (await this.begin(owner)).url;
    // Nobody is sent to a sign-in that cannot work.
    await this.#attempt(owner);
    return `${publicUrl}oauth/start?link=${link}`;
  }

  /** Without a `state`, it is only a trial. */
  async #attempt(owner: string, state?: string) {
    const site = this.#site;
    if (!site) throw new Refusal('invalid_request', `${quote(this.name)} needs no sign-in: it goes by your ID token.`);
    const { challenge, opened } = await this.#grants.read(owner);
    const asked: Challenge = { ...this.usualChallenge, ...JSON.parse(challenge || '{}') };
    return this.#oauth.use((flows) => flows.begin(site, asked, opened, state ? { owner, state } : undefined));
  }
}

function asRefusal(error: unknown): never {
  throw error instanceof AuthFailure ? new Refusal('sign_in_failed', error.message) : error;
}
