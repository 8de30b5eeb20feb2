import { exportJWK, generateKeyPair } from 'jose';
import { expect, test } from 'vitest';
import { bearing, JWT, sign } from '../helpers/credentials.js';
import { json, redirect, site } from '../helpers/web-server.js';
import { world } from '../helpers/world.js';

const signIn = async (api, token) => bearing(api, await token).request('GET', '/runs');
const statusesOf = (api, tokens) => Promise.all(tokens.map(async (token) => (await signIn(api, token)).status));

test('JWT_AUDIENCE_CLAIM names the claim that must hold the audience', async () => {
  const { api } = await world([], { env: { ...JWT, JWT_AUDIENCE_CLAIM: 'client_id' } });
  const claims = [{ client_id: 'chat', aud: undefined }, { client_id: ['a', 'chat'] }, { client_id: 'chatter' }, {}];
  expect(
    await statusesOf(
      api,
      claims.map((each) => sign(each)),
    ),
  ).toEqual([200, 200, 401, 401]);
  expect((await signIn(api, sign({}))).body.error.message).toContain('"client_id" claim');
});

test('several issuers and audiences may be listed', async () => {
  const { api } = await world([], { env: { ...JWT, JWT_ISSUER: 'https://a/, https://b', JWT_AUDIENCE: 'chat,app' } });
  const claims = [{ iss: 'https://a/' }, { iss: 'https://b', aud: 'app' }, { iss: 'https://c' }, { iss: undefined }];
  expect(
    await statusesOf(
      api,
      claims.map((each) => sign(each)),
    ),
  ).toEqual([200, 200, 401, 401]);
});

test('a key set may have moved, and a token that names no key is tried with each', async () => {
  const pairs = await Promise.all([1, 2, 3].map(() => generateKeyPair('ES256')));
  const keys = await Promise.all(pairs.slice(0, 2).map(({ publicKey }) => exportJWK(publicKey)));
  const provider = await site({ '/old': redirect('/keys'), '/keys': json({ keys }) });
  const { api } = await world([], { env: { ...JWT, JWT_SECRET: '', JWT_JWKS_URL: `${provider.url}/old` } });
  expect(
    await statusesOf(
      api,
      pairs.map(({ privateKey }) => sign({}, privateKey, 'ES256')),
    ),
  ).toEqual([200, 200, 401]);
  expect((await signIn(api, sign({ exp: 1 }, pairs[1].privateKey, 'ES256'))).body.error.message).toContain('expired');
});
