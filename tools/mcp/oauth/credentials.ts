import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from '@modelcontextprotocol/client';
import type { JWK } from 'jose';
import { clock } from '../../../src/support/clock.ts';
import { quote } from '../../../src/support/text.ts';
import type { CallContext } from '../../../src/tools/tool.ts';

/** What an MCP server asks for when it refuses a request. */
export interface Challenge {
  resourceMetadataUrl?: string;
  scope?: string;
  /** The token is good, but its scope is too narrow. */
  isStepUp?: boolean;
  wantsDpop?: boolean;
}

/** The authorisation server that an MCP server has named, and what to ask it for. */
export interface Authority {
  url: string;
  metadata?: AuthorizationServerMetadata;
  resource?: string;
  scope?: string;
  wantsDpop?: boolean;
}

/** Tokens, with all that it takes to refresh them. */
export interface Tokens {
  accessToken: string;
  refreshToken?: string;
  expiresAt?: number;
  grantedScope?: string;
  authority: Authority;
  /** Absent where the config names the client. */
  client?: OAuthClientInformationMixed;
  /** The private key that the tokens are bound to. */
  dpopKey?: JWK;
  /** The access token needs a proof by that key. */
  isDpop?: boolean;
}

/** Where the requests of one session get their tokens. Both throw `AuthFailure`. */
export interface Credentials {
  current(): Promise<Tokens | undefined>;
  /** Others than those that the server has refused, if they can be had without a person. */
  renew(refused: Tokens | undefined, challenge: Challenge): Promise<Tokens | undefined>;
}

/** A request has not been served, for want of a token. The message is fit for callers. */
export class AuthFailure extends Error {}

/** The MCP server has refused the best that could be had. */
export class Challenged extends AuthFailure {
  readonly challenge: Challenge;
  /** What had been asked for when the refused token was issued. */
  readonly triedScope: string | undefined;
  /** Where the call is to go on, if earlier requests of it have been served. */
  reached: CallContext['resumed'];

  constructor(challenge: Challenge, refused: Tokens | undefined) {
    const wider = `HTTP 403, for want of ${challenge.scope ? `the scope ${quote(challenge.scope)}` : 'a scope'}`;
    super(
      `The MCP server ${refused ? 'refused the token' : 'needs a token'} (${challenge.isStepUp ? wider : 'HTTP 401'}).`,
    );
    this.challenge = challenge;
    this.triedScope = refused?.authority.scope;
  }
}

/** The SDK and a connection each wrap what a fetch throws. */
export function authFailureIn(error: unknown): AuthFailure | undefined {
  if (error instanceof AuthFailure) return error;
  return error instanceof Error ? authFailureIn(error.cause) : undefined;
}

export const hasExpired = ({ expiresAt = Infinity }: Tokens): boolean => expiresAt <= clock.now();

/** Whether the challenge names a scope that has not been asked for. Only then can asking again help. */
export function asksForMore({ scope = '' }: Challenge, tried = ''): boolean {
  return scope.split(' ').some((wanted) => wanted && !tried.split(' ').includes(wanted));
}
