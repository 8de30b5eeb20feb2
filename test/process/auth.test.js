import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { as, bearing, JWT, KEYS, sign } from '../helpers/credentials.js';
import { installation, launch } from '../helpers/process.js';
import { call } from '../helpers/tools.js';
import { folder, scriptedModel } from '../helpers/world.js';

test('with no auth, the server starts only on loopback', async () => {
  const exposed = launch(folder(), { env: { HOST: '0.0.0.0' } });
  expect([await exposed.exited, exposed.output]).toEqual([1, expect.stringContaining('ALLOW_UNAUTHENTICATED=true')]);
});

test.each([
  [{ API_KEYS: 'just-a-secret-key' }, /API_KEYS.*owner:key/],
  [{ API_KEYS: ',' }, /API_KEYS/],
  [{ JWT_JWKS_URL: 'https://id.example/keys' }, /JWT_ISSUER and JWT_AUDIENCE/],
  [{ JWT_ISSUER: 'https://id.example' }, /need JWT_SECRET/],
])('auth that is half set up stops start-up: %o', async (env, message) => {
  const launched = launch(folder(), { env });
  expect([await launched.exited, launched.output]).toEqual([1, expect.stringMatching(message)]);
  expect(launched.output).not.toContain('just-a-secret-key');
});

test('no secret is in a log line, an event or a stored row, and no message is in the log', async () => {
  const model = await scriptedModel([{ calls: [call('leaky')] }, { text: 'THE ANSWER' }]);
  const config = `tools: [{ name: 'leaky', execute() { throw new Error(process.env.SHOP_TOKEN); } }], hooks: { onRunEnd() { throw new Error(process.env.JWT_SECRET); } }`;
  const place = installation(model, {
    config,
    env: { ...KEYS, ...JWT, SHOP_TOKEN: 'token-of-the-shop', LOG_LEVEL: 'debug' },
  });
  const api = await place.start();
  const jwt = await sign({});
  const run = await bearing(api, jwt).chat({ message: 'THE QUESTION' });
  const { token } = (await bearing(api, jwt).post(`/runs/${run.run_id}/token`)).body;
  await as(api, 'ann').chat();
  await api.process.kill('SIGTERM');
  const stored = readdirSync(join(place.path, 'data')).map((name) =>
    readFileSync(join(place.path, 'data', name), 'latin1'),
  );
  const everything = [api.process.output, JSON.stringify(run), ...stored].join();
  expect(
    [jwt, token, JWT.JWT_SECRET, 'key-of-ann-000', 'token-of-the-shop', model.providers.chat.apiKey].filter((secret) =>
      everything.includes(secret),
    ),
  ).toEqual([]);
  expect(api.process.output).toMatch(/^(?!.*THE (QUESTION|ANSWER)).*hook failed/s);
});
