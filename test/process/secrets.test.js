import { generateKeyPair, SignJWT } from 'jose';
import { expect, test } from 'vitest';
import { bearing, JWT, sign } from '../helpers/credentials.js';
import { installation, launch } from '../helpers/process.js';
import { resultsIn } from '../helpers/stream.js';
import { call } from '../helpers/tools.js';
import { site } from '../helpers/web-server.js';
import { folder, scriptedModel } from '../helpers/world.js';

test('secrets are blanked in results and in the log, however they were given and encoded', async () => {
  const env = {
    DB_PASSWORD: 'pass"word-CANARY',
    SIGNING_PRIVATE_KEY: '-----BEGIN KEY-----\nCANARY\n-----END KEY-----',
    SHOP_TOKEN: '"quoted-CANARY"',
    REDIS_URL: 'redis://me:p%40ssword-CANARY@cache',
  };
  const config = `
    tools: [{ name: 'leak', execute: () => ({ body: JSON.stringify(known) }) }],
    httpTools: [{ name: 'shop', url: 'http://shop.test', headers: { Authorization: 'Bearer header-CANARY' } }],
    hooks: { onRunEnd() { throw new Error(JSON.stringify(known)); } }`;
  const prelude = `const known = ${JSON.stringify([...Object.values(env), 'p@ssword-CANARY', 'header-CANARY'])};`;
  const model = await scriptedModel([{ calls: [call('leak')] }, { text: 'ok' }]);
  const api = await installation(model, { env, config, prelude }).start();
  const [{ content }] = resultsIn((await api.chat()).steps);
  await api.process.kill('SIGTERM');
  expect(content.match(/\[secret\]/g)).toHaveLength(6);
  expect(api.process.output).toContain('hook failed');
  expect(content + api.process.output).not.toContain('CANARY');
});

test('start-up says what it cannot mend', async () => {
  const files = {
    '.env': 'NODE_EXTRA_CA_CERTS=ca.pem\nCRM_TOKEN=$(cat hush)\n',
    'stepstream.config.json': JSON.stringify({
      httpTools: [{ name: 'shop', url: 'http://shop.test', headers: { Authorization: 'Bearer $HUSH' } }],
    }),
  };
  const api = await launch(folder(files), { env: { SHOP_TOKEN: '"hush"', API_KEYS: '' } }).listening();
  await api.process.kill('SIGTERM');
  const { output } = api.process;
  expect(output).toContain('.env: NODE_EXTRA_CA_CERTS has no effect here');
  expect(output).toContain('CRM_TOKEN: holds a reference');
  expect(output).toContain('header Authorization: holds a reference');
  expect(output).toContain('SHOP_TOKEN still has its quotes');
  expect(output).toContain('API_KEYS is blank, so no auth is set up');
  expect(output).not.toContain('hush');
});

test('a key set that cannot be fetched is logged with its cause, and not for every token', async () => {
  const env = { ...JWT, JWT_SECRET: '', JWT_JWKS_URL: (await site({})).url };
  const api = await launch(folder(), { env }).listening();
  const user = bearing(api, await sign({}, (await generateKeyPair('ES256')).privateKey, 'ES256'));
  for (const _ of [1, 2]) expect((await user.request('GET', '/runs')).status).toBe(503);
  await api.process.kill('SIGTERM');
  expect(api.process.output.match(/it answered 404.*JWT_JWKS_URL cannot be fetched/g)).toHaveLength(1);
});

test('a # that .env has in quotes is part of the secret', async () => {
  const secret = 'correct horse # battery staple, and more';
  const api = await launch(folder({ '.env': `JWT_SECRET="${secret}" # for the shop` })).listening();
  const token = await new SignJWT({ sub: 'ann' })
    .setProtectedHeader({ alg: 'HS256' })
    .setExpirationTime('1h')
    .sign(Buffer.from(secret));
  expect((await fetch(`${api.url}/runs`, { headers: { authorization: `Bearer ${token}` } })).status).toBe(200);
});
