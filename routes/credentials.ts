import { createHash } from 'node:crypto';
import { createRemoteJWKSet, errors, type JWTPayload, jwtVerify } from 'jose';
import { Refusal } from '../src/protocol/refusal.ts';
import { valueAt } from '../src/support/json.ts';

const MAX_OWNER_CHARS = 255;
const CLOCK_TOLERANCE_S = 5;

export interface AuthSettings {
  apiKeys: { owner: string; key: string }[];
  jwt?: { key: { secret: string } | { jwksUrl: string }; issuer?: string; audience?: string; rolesClaim: string };
}

export interface Identity {
  owner: string;
  claims?: JWTPayload;
  /** Those that the token itself gives. */
  roles: string[];
  /** An API key, speaking for itself. */
  isService: boolean;
}

export const unauthorized = (message: string): Refusal => new Refusal('unauthorized', message);

/** Finds out whose a bearer token is. */
export function createIdentifier({
  apiKeys,
  jwt,
}: AuthSettings): (token: string, onBehalfOf?: string) => Promise<Identity> {
  // Looked up by hash, so the time that a lookup takes says nothing about a key.
  const owners = new Map(apiKeys.map(({ owner, key }) => [digest(key), owner]));
  const verify = jwt && createVerifier(jwt);
  return async (token, onBehalfOf) => {
    const owner = owners.get(digest(token));
    if (owner !== undefined && onBehalfOf === undefined) return { owner, roles: [], isService: true };
    // A key's users live under its name, so that it can never act for anyone else's.
    if (owner !== undefined)
      return {
        owner: `${owner}/${onBehalfOf}`,
        claims: { sub: onBehalfOf, act: { sub: owner } },
        roles: [],
        isService: false,
      };
    if (!verify || token.split('.').length !== 3) throw unauthorized('The key is not one that this server knows.');
    const identity = await verify(token);
    if (onBehalfOf !== undefined) throw new Refusal('forbidden', 'Only an API key may send X-On-Behalf-Of.');
    return identity;
  };
}

const digest = (key: string) => createHash('sha256').update(key).digest('base64');

function createVerifier({ key, issuer, audience, rolesClaim }: NonNullable<AuthSettings['jwt']>) {
  const secret = 'secret' in key ? Buffer.from(key.secret) : undefined;
  const getKey = 'jwksUrl' in key ? createRemoteJWKSet(new URL(key.jwksUrl)) : () => secret as Buffer;
  const options = {
    issuer,
    audience,
    requiredClaims: ['exp', 'sub'],
    clockTolerance: CLOCK_TOLERANCE_S,
    algorithms: secret && ['HS256', 'HS384', 'HS512'],
  };
  return async (token: string): Promise<Identity> => {
    const { payload: claims } = await jwtVerify(token, getKey, options).catch(refuseToken);
    const { sub } = claims;
    if (typeof sub !== 'string' || !sub || sub.length > MAX_OWNER_CHARS)
      throw unauthorized(`The token's sub must be text of 1 to ${MAX_OWNER_CHARS} characters.`);
    const given = valueAt(claims, [rolesClaim]) ?? valueAt(claims, rolesClaim.split('.'));
    const roles: unknown[] = typeof given === 'string' ? given.split(/[\s,]+/) : [given].flat();
    return { owner: sub, claims, roles: roles.filter((role) => typeof role === 'string'), isService: false };
  };
}

function refuseToken(error: unknown): never {
  // A key set that cannot be had is no fault of the token's, and must not sign its user out.
  const keysAreMissing =
    !(error instanceof errors.JOSEError) || /^ERR_(JOSE_GENERIC|JWKS_TIMEOUT|JWKS_INVALID)$/.test(error.code);
  if (keysAreMissing)
    throw new Refusal('auth_unavailable', "The identity provider's keys cannot be fetched. Try again.");
  throw unauthorized(
    error instanceof errors.JWTExpired ? 'The token has expired.' : `The token is not accepted: ${error.message}.`,
  );
}
