import { DpopSession } from '@modelcontextprotocol/client';
import { calculateJwkThumbprint, exportJWK, generateKeyPair, importJWK, type JWK } from 'jose';

const ALGORITHM = 'ES256';

/** The key is stored with the tokens that are bound to it, so that any node can use them. */
export async function newDpopKey(): Promise<JWK> {
  const { privateKey } = await generateKeyPair(ALGORITHM, { extractable: true });
  return exportJWK(privateKey);
}

export async function dpopSessionOf(key: JWK): Promise<DpopSession> {
  const { d: _, ...publicJwk } = key;
  const keyOf = (jwk: JWK) => importJWK({ ...jwk, kty: 'EC' }, ALGORITHM);
  return DpopSession.create({
    keyPair: {
      alg: ALGORITHM,
      privateKey: await keyOf(key),
      publicKey: await keyOf(publicJwk),
      publicJwk,
      thumbprint: await calculateJwkThumbprint(publicJwk),
    },
  });
}
