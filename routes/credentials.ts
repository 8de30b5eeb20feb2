import { createHash } from 'node:crypto';
import { Refusal, unauthorized } from '../src/protocol/refusal.ts';
import type { JsonObject } from '../src/support/json.ts';
import type { JwtDependencies, JwtSettings } from './jwt.ts';

export interface AuthSettings {
  apiKeys: { owner: string; key: string }[];
  jwt?: JwtSettings;
}

export interface Identity {
  owner: string;
  claims?: JsonObject;
  /** Those that the token itself gives. */
  roles: string[];
  expiresAt?: number;
  /** An API key, speaking for itself. */
  isService: boolean;
}

/** Finds out whose a bearer token is. */
export function createIdentifier(
  { apiKeys, jwt }: AuthSettings,
  dependencies: JwtDependencies,
): (token: string, onBehalfOf?: string) => Promise<Identity> {
  // Looked up by hash, so the time that a lookup takes says nothing about a key.
  const owners = new Map(apiKeys.map(({ owner, key }) => [digest(key), owner]));
  const verifier = jwt && import('./jwt.ts').then(({ createVerifier }) => createVerifier(jwt, dependencies));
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
    if (!verifier || token.split('.').length !== 3) throw unauthorized('The key is not one that this server knows.');
    const identity = await (await verifier)(token);
    if (onBehalfOf !== undefined) throw new Refusal('forbidden', 'Only an API key may send X-On-Behalf-Of.');
    return { ...identity, isService: false };
  };
}

const digest = (key: string) => createHash('sha256').update(key).digest('base64');
