import { asksForMore, type Challenge, type Credentials, hasExpired, type Tokens } from './credentials.ts';
import type { OAuth } from './oauth.ts';

/** The token with which Stepstream acts as itself. Another can always be had, so each node keeps its own in memory. */
export class ServerCredentials implements Credentials {
  readonly #oauth: OAuth;
  #tokens: Tokens | undefined;
  #challenge: Challenge = {};
  #obtaining: Promise<Tokens> | undefined;

  constructor(oauth: OAuth) {
    this.#oauth = oauth;
  }

  async current(): Promise<Tokens | undefined> {
    return this.#tokens && hasExpired(this.#tokens) ? this.#obtain() : this.#tokens;
  }

  async renew(refused: Tokens | undefined, challenge: Challenge): Promise<Tokens | undefined> {
    if (refused !== this.#tokens) return this.#tokens;
    if (challenge.isStepUp && !asksForMore(challenge, refused?.authority.scope)) return undefined;
    // A scope that is not granted must not spoil the requests that come after.
    if (challenge.isStepUp) return this.#obtain(challenge);
    this.#challenge = challenge;
    return this.#obtain();
  }

  #obtain(challenge = this.#challenge): Promise<Tokens> {
    this.#obtaining ??= this.#oauth
      .use(async (flows) => {
        this.#tokens = await flows.obtain(challenge, this.#tokens);
        return this.#tokens;
      })
      .finally(() => {
        this.#obtaining = undefined;
      });
    return this.#obtaining;
  }
}
