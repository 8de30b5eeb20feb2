import { afterEach, expect, test, vi } from 'vitest';
import { ConfigError } from '../../src/support/errors.ts';
import { ask, providersFor, startModel } from '../helpers/provider-calls.js';
import { startProxy } from '../helpers/proxy.js';

afterEach(() => vi.unstubAllEnvs());

const namesOf = (env, config) => providersFor(env, config).map((provider) => provider.name);

test('the config file comes first, then variables, then the demo', () => {
  expect(namesOf({ OPENAI_API_KEY: ' ', ANTHROPIC_BASE_URL: '' })).toEqual(['demo']);
  const env = { GROQ_API_KEY: 'k', ANTHROPIC_API_KEY: 'k', OLLAMA_HOST: 'gpu-box' };
  expect(namesOf(env, { mistral: { apiKey: 'k' } })).toEqual(['mistral', 'anthropic', 'groq', 'ollama', 'demo']);
});

test("OPENAI_BASE_URL at another vendor's address brings that vendor's row", () => {
  const [provider] = providersFor({ OPENAI_BASE_URL: 'https://api.mistral.ai/v1', OPENAI_API_KEY: 'k' });
  expect(provider.models[0]).toMatch(/^mistral/);
});

test.each([
  [{ OPENAI_API_KEY: 'k', OPENAI_API: 'completions' }, {}, 'OPENAI_API:'],
  [{ OPENAI_BASE_URL: 'localhost:8000' }, {}, 'OPENAI_BASE_URL:'],
  [{ VLLM_BASE_URL: 'http://user:hush@gpu-box' }, {}, 'VLLM_BASE_URL:'],
  [{ GROQ_API_KEY: 'hush\nhush' }, {}, 'GROQ_API_KEY:'],
  [{ AZURE_OPENAI_API_KEY: 'hush' }, {}, 'AZURE_OPENAI_ENDPOINT'],
  [{ XAI_API_KEY: 'k', HTTPS_PROXY: 'ftp://user:hush@proxy' }, {}, 'HTTPS_PROXY:'],
  [{ GROQ_API_KEY: '$(cat hush)' }, {}, 'GROQ_API_KEY: holds a reference'],
  [{}, { groq: { apiKey: '$hush' } }, 'providers.groq.apiKey: holds a reference'],
  [{}, { mistral: {} }, 'MISTRAL_API_KEY'],
  [{}, { mine: { apiKey: 'hush' } }, 'providers.mine.baseUrl'],
  [{}, { ollama: { baseURL: 'http://gpu-box' } }, 'baseURL'],
  [{}, { ollama: { headers: { token: 'hush\n' } } }, 'providers.ollama.headers.token'],
  [{}, { 'a/b': { baseUrl: 'http://gpu-box' } }, 'providers.a/b'],
  [{}, { demo: { baseUrl: 'http://gpu-box' } }, 'providers.demo'],
])('%j with %j is refused, naming %s and no secret', (env, config, name) => {
  const create = () => providersFor(env, config);
  expect(create).toThrow(ConfigError);
  expect(create).toThrow(name);
  expect(create).not.toThrow('hush');
});

test.each([
  ['OPENAI_BASE_URL', '/v1/', {}, '/v1/chat/completions'],
  ['OPENAI_BASE_URL', '/v1?api-version=1', { OPENAI_API: 'responses' }, '/v1/responses?api-version=1'],
  ['ANTHROPIC_BASE_URL', '', {}, '/v1/messages'],
  ['ANTHROPIC_BASE_URL', '/gateway/v1', {}, '/gateway/v1/messages'],
  ['AZURE_OPENAI_ENDPOINT', '/', {}, '/openai/v1/responses'],
  ['AZURE_OPENAI_ENDPOINT', '/', { AZURE_OPENAI_API: 'chat' }, '/openai/v1/chat/completions'],
  ['OLLAMA_HOST', '', {}, '/v1/chat/completions'],
])('%s ending in %j, with %j, posts to %s', async (variable, ending, env, path) => {
  const model = await startModel();
  await ask(providersFor({ [variable]: model.url + ending, ...env })[0]);
  expect(model.requests[0].path).toBe(path);
});

test("no provider gets another's key or headers, or anything from the process's environment", async () => {
  for (const name of ['API_KEY', 'ADMIN_KEY', 'AUTH_TOKEN', 'ORG_ID', 'PROJECT_ID']) {
    for (const vendor of ['OPENAI', 'ANTHROPIC']) vi.stubEnv(`${vendor}_${name}`, 'secret-ambient');
  }
  vi.stubEnv('OPENAI_CUSTOM_HEADERS', 'x-extra: secret-ambient');
  vi.stubEnv('ANTHROPIC_CUSTOM_HEADERS', 'x-extra: secret-ambient');
  const model = await startModel();
  const baseUrl = `${model.url}/v1`;
  const providers = providersFor(
    { OPENAI_API_KEY: 'secret-openai', ANTHROPIC_API_KEY: 'secret-anthropic' },
    {
      openai: { baseUrl, headers: { 'x-team': 'secret-team' } },
      anthropic: { baseUrl },
      groq: { baseUrl, apiKey: 'secret-groq' },
      keyless: { baseUrl },
      gateway: { baseUrl, api: 'anthropic', headers: { 'x-api-key': 'secret-gateway' } },
    },
  );
  for (const provider of providers.slice(0, -1)) await ask(provider);
  const credentials = model.requests.map(({ headers }) =>
    Object.values(headers).filter((value) => /secret|Bearer/.test(value)),
  );
  expect(credentials).toEqual([
    ['Bearer secret-openai', 'secret-team'],
    ['Bearer secret-anthropic'],
    ['Bearer secret-groq'],
    [],
    ['secret-gateway'],
  ]);
});

test('proxy variables are honoured, from the given environment alone', async () => {
  const model = await startModel();
  const { url, targets } = await startProxy();
  const address = new URL(url).host;
  const askWith = (env) => ask(providersFor({ VLLM_BASE_URL: model.url, ...env })[0]);
  vi.stubEnv('http_proxy', `http://${address}`);
  await askWith({});
  await askWith({ HTTPS_PROXY: address });
  await askWith({ HTTP_PROXY: address, NO_PROXY: '127.0.0.1' });
  expect(targets).toEqual([]);

  vi.stubEnv('no_proxy', '*');
  expect((await askWith({ HTTP_PROXY: address })).text).toBe('ok');
  expect(targets).toEqual([new URL(model.url).host]);
});

test.each([
  [407, /the proxy answered 407: check the user name and password/],
  [403, /the proxy answered 403: .*NO_PROXY/],
])('a proxy that answers %i is named as the cause', async (refusal, message) => {
  const [model, proxy] = [await startModel(), Object.assign(await startProxy(), { refusal })];
  await expect(ask(providersFor({ VLLM_BASE_URL: model.url, HTTP_PROXY: proxy.url })[0])).rejects.toThrow(message);
});

test.each([
  [{ OPENAI_API_KEY: '"sk-0123"' }, {}],
  [{ OPENAI_API_KEY: " 'sk-0123'\r", OPENAI_API: 'Chat' }, {}],
  [{}, { openai: { apiKey: '"sk-0123"' } }],
])('the quotes around a key and an address are not sent: %j %j', async (env, config) => {
  const model = await startModel();
  await ask(providersFor({ OPENAI_BASE_URL: `"${model.url}/v1"`, ...env }, config)[0]);
  expect(model.requests[0].headers.authorization).toBe('Bearer sk-0123');
});
