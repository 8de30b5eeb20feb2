import { SignJWT } from 'jose';

export const KEYS = { API_KEYS: 'ann:key-of-ann-000, bob:key-of-bob-000,sue:key-of-sue-000' };
export const JWT = {
  JWT_SECRET: 'a secret of thirty-two characters',
  JWT_ISSUER: 'https://id.example',
  JWT_AUDIENCE: 'chat',
};

export const bearing = (api, token) => api.with({ authorization: `Bearer ${token}` });
export const as = (api, owner) => bearing(api, `key-of-${owner}-000`);

export function sign(claims, key = Buffer.from(JWT.JWT_SECRET), alg = 'HS256') {
  const usual = { sub: 'jo', iss: JWT.JWT_ISSUER, aud: 'chat', exp: Math.floor(Date.now() / 1000) + 600 };
  return new SignJWT({ ...usual, ...claims }).setProtectedHeader({ alg }).sign(key);
}
