import { errors, type JWTPayload, type JWTVerifyGetKey, type JWTVerifyOptions, jwtVerify } from 'jose';
import type { Logger } from 'pino';
import type { Dispatcher } from 'undici';
import { rolesIn } from '../src/policy/roles.ts';
import { Refusal, unauthorized } from '../src/protocol/refusal.ts';
import { clock } from '../src/support/clock.ts';
import { requestFault } from '../src/support/connection-faults.ts';
import { valueAt } from '../src/support/json.ts';
import { quote } from '../src/support/text.ts';
import { remoteKeySet } from './key-set.ts';

const MAX_OWNER_CHARS = 255;
const CLOCK_TOLERANCE_S = 5;
/** Anyone can send a token, so not every failure may be a line in the log. */
const COMPLAINT_INTERVAL_MS = 60_000;

export interface JwtSettings {
  key: { secret: string } | { jwksUrl: string };
  issuers?: string[];
  audiences?: string[];
  audienceClaim: string;
  rolesClaim: string;
}

export interface JwtDependencies {
  dispatcher: Dispatcher;
  logger: Logger;
}

export function createVerifier(settings: JwtSettings, { dispatcher, logger }: JwtDependencies) {
  const { key, issuers, audiences, audienceClaim, rolesClaim } = settings;
  const secret = 'secret' in key ? Buffer.from(key.secret) : undefined;
  const getKey = 'jwksUrl' in key ? remoteKeySet(new URL(key.jwksUrl), dispatcher) : () => secret as Buffer;
  const options = {
    issuer: issuers,
    requiredClaims: ['exp', 'sub'],
    clockTolerance: CLOCK_TOLERANCE_S,
    algorithms: secret && ['HS256', 'HS384', 'HS512'],
  };
  let quietUntil = -Infinity;

  function refuse(error: unknown): never {
    if (isTokensFault(error))
      throw error instanceof errors.JWTExpired ? unauthorized('The token has expired.') : notAccepted(error.message);
    if (clock.monotonic() >= quietUntil) {
      logger.error({ cause: requestFault(error) }, 'the keys at JWT_JWKS_URL cannot be fetched');
      quietUntil = clock.monotonic() + COMPLAINT_INTERVAL_MS;
    }
    throw new Refusal('auth_unavailable', "The identity provider's keys cannot be fetched. Try again.");
  }

  return async (token: string): Promise<{ owner: string; claims: JWTPayload; roles: string[]; expiresAt: number }> => {
    const claims = await verify(token, getKey, options).catch(refuse);
    const meantFor: unknown[] = [valueAt(claims, [audienceClaim])].flat();
    if (audiences && !audiences.some((audience) => meantFor.includes(audience)))
      throw notAccepted(`its ${quote(audienceClaim)} claim does not name this server's audience`);
    const { sub, exp = 0 } = claims;
    if (typeof sub !== 'string' || !sub || sub.length > MAX_OWNER_CHARS)
      throw unauthorized(`The token's sub must be text of 1 to ${MAX_OWNER_CHARS} characters.`);
    return { owner: sub, claims, roles: rolesIn(claims, rolesClaim), expiresAt: (exp + CLOCK_TOLERANCE_S) * 1000 };
  };
}

/** A token need not name its key, and a set has several while they are being rotated. */
async function verify(token: string, getKey: JWTVerifyGetKey, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, getKey, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const candidate of error) {
      try {
        return (await jwtVerify(token, candidate, options)).payload;
      } catch (fault) {
        if (!(fault instanceof errors.JWSSignatureVerificationFailed)) throw fault;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

/** A key set that cannot be had is no fault of the token's, and must not sign its user out. */
const isTokensFault = (error: unknown): error is errors.JOSEError =>
  error instanceof errors.JOSEError && !/^ERR_(JOSE_GENERIC|JWKS_TIMEOUT|JWKS_INVALID)$/.test(error.code);

const notAccepted = (why: string) => unauthorized(`The token is not accepted: ${why}.`);
