import { createRemoteJWKSet, errors, type JWTPayload, jwtVerify } from 'jose';
import { rolesIn } from '../src/policy/roles.ts';
import { Refusal, unauthorized } from '../src/protocol/refusal.ts';

const MAX_OWNER_CHARS = 255;
const CLOCK_TOLERANCE_S = 5;

export interface JwtSettings {
  key: { secret: string } | { jwksUrl: string };
  issuer?: string;
  audience?: string;
  rolesClaim: string;
}

export function createVerifier({ key, issuer, audience, rolesClaim }: JwtSettings) {
  const secret = 'secret' in key ? Buffer.from(key.secret) : undefined;
  const getKey = 'jwksUrl' in key ? createRemoteJWKSet(new URL(key.jwksUrl)) : () => secret as Buffer;
  const options = {
    issuer,
    audience,
    requiredClaims: ['exp', 'sub'],
    clockTolerance: CLOCK_TOLERANCE_S,
    algorithms: secret && ['HS256', 'HS384', 'HS512'],
  };
  return async (token: string): Promise<{ owner: string; claims: JWTPayload; roles: string[]; expiresAt: number }> => {
    const { payload: claims } = await jwtVerify(token, getKey, options).catch(refuseToken);
    const { sub, exp = 0 } = claims;
    if (typeof sub !== 'string' || !sub || sub.length > MAX_OWNER_CHARS)
      throw unauthorized(`The token's sub must be text of 1 to ${MAX_OWNER_CHARS} characters.`);
    return { owner: sub, claims, roles: rolesIn(claims, rolesClaim), expiresAt: (exp + CLOCK_TOLERANCE_S) * 1000 };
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
