import { expect, test } from 'vitest';
import { resolveEndpoint } from '../../providers/endpoints.ts';
import { testClock } from '../helpers/clock.js';
import { ask, KEY, providersFor, start, startModel } from '../helpers/provider-calls.js';
import { gate, never } from '../helpers/tools.js';

async function providerWith(entry, script) {
  const model = await startModel(script);
  return { model, provider: providersFor({}, { local: { baseUrl: `${model.url}/v1`, ...entry } })[0] };
}

test('a key and headers that are functions are asked before each call', async () => {
  let calls = 0;
  const { model, provider } = await providerWith({
    apiKey: async () => `key-${++calls}\n`,
    headers: () => ({ 'X-Call': `${calls}` }),
  });
  await ask(provider);
  await ask(provider);
  expect(model.requests.map(({ headers }) => [headers.authorization, headers['x-call']])).toEqual([
    ['Bearer key-1', '1'],
    ['Bearer key-2', '2'],
  ]);
});

test.each([
  [
    { apiKey: () => Promise.reject(new RangeError('hush-hush has expired')) },
    /providers\.local\.apiKey threw RangeError/,
  ],
  [{ apiKey: () => JSON.parse('hush') }, /apiKey threw SyntaxError/],
  [{ apiKey: () => undefined }, /apiKey returned something/],
  [{ apiKey: () => ({ token: 'hush' }) }, /apiKey returned something/],
  [{ apiKey: () => 'hush\nhush' }, /without spaces or line breaks/],
  [{ headers: () => ({ 'x-key': 'hush\r\nhost: a' }) }, /providers\.local\.headers returned/],
])('a function that fails is named, and what it held is not: %#', async (entry, message) => {
  const { model, provider } = await providerWith(entry);
  const error = await ask(provider).catch((thrown) => thrown);
  expect([error.code, error.message, model.requests]).toEqual(['provider_auth', expect.stringMatching(message), []]);
  expect(error.stack).not.toContain('hush');
});

test('a function that hangs is given up, and a cancel does not wait for it', async () => {
  const time = testClock();
  const asked = gate();
  const { provider } = await providerWith({ apiKey: () => asked.open() ?? never() });
  const controller = new AbortController();
  const { outcome } = start(provider, {}, controller.signal);
  const waiting = ask(provider).catch((error) => error.message);
  await asked.opened;
  controller.abort(new Error('Cancelled'));
  await expect(outcome).rejects.toThrow('Cancelled');
  await time.advance(10_000);
  expect(await waiting).toMatch(/apiKey gave no answer within 10 s/);
});

test("a provider's quotation of a function's key is hidden", async () => {
  const script = ({ headers }) => ({
    status: 401,
    body: { error: { message: `${headers.authorization} ${headers['x-a']}` } },
  });
  const { provider } = await providerWith(
    { apiKey: () => 'fresh-token', headers: () => ({ 'x-a': 'fresh-header' }) },
    script,
  );
  await expect(ask(provider)).rejects.toThrow('"Bearer [hidden] [hidden]"');
});

test("Bedrock serves Claude by Anthropic's API, and other models by OpenAI's", async () => {
  const model = await startModel();
  const [bedrock] = providersFor({ BEDROCK_BASE_URL: model.url, AWS_BEARER_TOKEN_BEDROCK: KEY });
  await ask(bedrock, { model: bedrock.models[0] });
  await ask(bedrock, { model: 'global.openai.gpt-6.2-sol', temperature: 0 });
  expect(model.requests).toMatchObject([
    { path: '/anthropic/v1/messages', headers: { authorization: `Bearer ${KEY}` }, body: { max_tokens: 64_000 } },
    { path: '/openai/v1/responses', body: expect.not.objectContaining({ temperature: 0 }) },
  ]);
});

test.each([
  [KEY, [KEY, undefined]],
  ['eyJhbGc.eyJzdWI.c2ln', [undefined, 'Bearer eyJhbGc.eyJzdWI.c2ln']],
])('Foundry gets %s in the header that it expects, and takes any deployment for a Claude', async (key, sent) => {
  const model = await startModel();
  await ask(providersFor({}, { foundry: { baseUrl: `${model.url}/anthropic`, apiKey: () => key } })[0], {
    model: 'prod',
  });
  const [{ path, headers, body }] = model.requests;
  expect([path, body.max_tokens, headers['x-api-key'], headers.authorization]).toEqual([
    '/anthropic/v1/messages',
    32_000,
    ...sent,
  ]);
});

// biome-ignore format: a table reads best with one row per line
test.each([
  ['bedrock', {}, { AWS_REGION: 'eu-west-1', BEDROCK_API_KEY: KEY }, 'responses', 'https://bedrock-runtime.eu-west-1.amazonaws.com/anthropic'],
  ['foundry', {}, { ANTHROPIC_FOUNDRY_RESOURCE: 'mine', ANTHROPIC_FOUNDRY_API_KEY: KEY }, 'anthropic', 'https://mine.services.ai.azure.com/anthropic'],
  ['bedrock', { baseUrl: 'https://gateway.example/v1' }, { BEDROCK_API_KEY: KEY }, 'chat', 'https://gateway.example/v1'],
  ['ollama', {}, { OLLAMA_HOST: 'ollama.com' }, 'chat', 'https://ollama.com/v1'],
])('the address of %s, given %j and %j', (name, entry, env, api, address) => {
  const endpoint = resolveEndpoint(name, entry, env);
  expect([endpoint.api, (endpoint.claudeUrl ?? endpoint.url).href]).toEqual([api, address]);
});
