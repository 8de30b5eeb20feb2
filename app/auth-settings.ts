import type { AuthSettings } from '../routes/credentials.ts';
import { ConfigError } from '../src/support/errors.ts';
import type { Variables } from './settings.ts';

/** `undefined` where no auth is set up. */
export function authOf(settings: Variables): AuthSettings | undefined {
  const {
    API_KEYS: apiKeys,
    JWT_SECRET: secret,
    JWT_JWKS_URL: jwksUrl,
    JWT_ISSUER: issuer,
    JWT_AUDIENCE: audience,
  } = settings;
  if (new Set(apiKeys.map(({ key }) => key)).size < apiKeys.length)
    throw new ConfigError('API_KEYS: one key is given twice.');
  if (secret && jwksUrl) throw new ConfigError('JWT_SECRET and JWT_JWKS_URL: set only one of them.');
  // An identity provider signs tokens for other applications, and other tenants, with the same keys.
  if (jwksUrl && !(issuer && audience)) throw new ConfigError('JWT_JWKS_URL needs JWT_ISSUER and JWT_AUDIENCE.');
  const key = secret ? { secret } : jwksUrl && { jwksUrl };
  if (key) return { apiKeys, jwt: { key, issuer, audience, rolesClaim: settings.JWT_ROLES_CLAIM } };
  if (issuer || audience) throw new ConfigError('JWT_ISSUER and JWT_AUDIENCE need JWT_SECRET or JWT_JWKS_URL.');
  return apiKeys.length > 0 ? { apiKeys } : undefined;
}
