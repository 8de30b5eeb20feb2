import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../helpers/clock.js';
import { connect, IMAGE, KEY, providersFor, startModel, tool, user } from '../helpers/provider-calls.js';
import { until, visible } from '../helpers/stream.js';
import { never } from '../helpers/tools.js';
import { scriptedModel, serve } from '../helpers/world.js';

const yes = { supported: true };
const no = { supported: false };

async function listing(kind, lists) {
  const connection = await connect(kind);
  connection.model.lists = lists;
  await connection.provider.discover();
  return connection;
}

// biome-ignore format: a table reads best with one row per line
test.each([
  ['anthropic', [{ id: 'claude-new', max_input_tokens: 7000 }, { id: 'claude-opus-5-6' }, { id: 'claude-old', lifecycle: 'retired' }], ['claude-opus-5-6', 'claude-new'], 'claude-new'],
  ['openrouter', [{ id: 'a/b', context_length: 7000 }, { id: 'openrouter/auto' }, { id: 'a/draws', architecture: { output_modalities: ['image'] } }], ['openrouter/auto', 'a/b'], 'a/b'],
  ['mistral', [{ id: 'large-9', aliases: ['mistral-large-latest'], max_context_length: 7000 }, { id: 'embed', capabilities: { completion_chat: false } }], ['mistral-large-latest', 'large-9'], 'mistral-large-latest'],
  ['groq', [{ id: 'whisper-large' }, { id: 'llama', context_window: 7000 }, { id: 'gone', active: false }], ['llama'], 'llama'],
  ['vllm', [null, { id: 5 }, { id: 'org/model', max_model_len: 7000 }], ['org/model'], 'org/model'],
  ['llamacpp', [{ id: 'tiny.gguf', meta: { n_ctx: 7000 } }], ['default', 'tiny.gguf'], 'any name'],
])('%s lists its chat models and their windows', async (kind, data, names, sized) => {
  const { provider } = await listing(kind, { '/v1/models': { data } });
  expect([provider.models, provider.contextWindow(sized)]).toEqual([names, 7000]);
});

test("what Anthropic's list says of a model goes before what its name suggests", async () => {
  const thinking = { ...yes, types: { adaptive: yes, disabled: no, between_tools: yes } };
  const capabilities = { thinking, effort: { low: yes, high: yes, max: no }, image_input: no };
  const { ask, lastBody } = await listing('anthropic', {
    '/v1/models': { data: [{ id: 'claude-new-20270101', max_tokens: 5000, capabilities }] },
  });
  expect((await ask({ model: 'claude-new', thinking: false, messages: [user('See', IMAGE)] })).ignored).toEqual([
    'images',
  ]);
  expect(lastBody()).toMatchObject({ max_tokens: 5000, thinking: { type: 'between_tools' } });
  await ask({ model: 'claude-new', thinking: 'max' });
  expect(lastBody().output_config).toEqual({ effort: 'high' });
});

test('a model that OpenRouter says must think is not asked to stop', async () => {
  const { ask, model } = await listing('openrouter', {
    '/v1/models': { data: [{ id: 'm', reasoning: { mandatory: true } }] },
  });
  expect((await ask({ thinking: false })).ignored).toEqual(['thinking']);
  expect(model.requests.map(({ body }) => body.reasoning)).toEqual([undefined]);
});

test.each([
  ['missing', undefined, /404/],
  ['a page', '<html>', /no list/],
  ['of another shape', { data: 'none' }, /no list/],
])('a list that is %s is done without, and reported once', async (_, list, problem) => {
  const time = testClock();
  const model = await startModel();
  model.lists = { '/v1/models': list };
  const warnings = [];
  const [groq] = providersFor({}, { groq: { baseUrl: model.url, apiKey: KEY } }, (text) => warnings.push(text));
  await groq.discover();
  await time.advance(2 * MINUTE);
  await groq.discover();
  expect([groq.models, warnings]).toEqual([['openai/gpt-oss-120b'], [expect.stringMatching(problem)]]);
});

test('a list is asked for with the key, kept for an hour, and kept on when it later fails', async () => {
  const time = testClock();
  const keys = [];
  const list = (_, { headers }) => (keys.push(headers.authorization) === 1 ? { data: [{ id: 'a' }] } : {});
  const { provider, ask } = await listing('groq', { '/v1/models': list });
  await ask();
  await provider.discover();
  expect(keys).toEqual([`Bearer ${KEY}`]);
  await time.advance(61 * MINUTE);
  await provider.discover();
  expect([keys.length, provider.models]).toEqual([2, ['a']]);
});

test('a list that hangs holds up neither the start, nor a chat, nor GET /models', async () => {
  const model = await scriptedModel();
  model.lists = { '/v1/models': never };
  const api = await serve(model);
  expect((await api.chat({ model: 'anthropic/m' })).content).toBe('ok');
  expect(JSON.stringify(await api.get('/models'))).toContain('anthropic/m');
});

async function ollama(options) {
  const model = await scriptedModel();
  const shown = {
    'embed:latest': { capabilities: ['embedding'] },
    'qwen:latest': { capabilities: ['completion', 'tools'], model_info: { 'qwen.context_length': 40_960 } },
    'plain:1b': { capabilities: ['completion'] },
  };
  model.lists = {
    '/api/tags': { models: Object.keys(shown).map((name) => ({ name, digest: name })) },
    '/api/show': (body) => shown[body.model],
    '/api/ps': () => ({ models: model.requests.length > 0 ? [{ name: 'qwen:latest', context_length: 4096 }] : [] }),
  };
  model.providers = {};
  return { model, api: await serve(model, { env: { DEFAULT_MODEL: '', OLLAMA_HOST: model.url }, ...options }) };
}

test('with only Ollama, its installed models are listed and a chat works', async () => {
  const { api, model } = await ollama();
  expect((await api.get('/models')).data.map(({ id }) => id)).toEqual([
    'ollama/qwen:latest',
    'ollama/plain:1b',
    'demo/echo',
  ]);
  expect(await api.chat()).toMatchObject({ model: 'ollama/qwen:latest', content: 'ok' });
  const plain = await api.chat({ model: 'ollama/plain:1b', thinking: true });
  expect(visible(plain.steps, 'notice').map(({ content }) => content)).toEqual([
    expect.stringMatching(/no tool calling/),
    expect.stringMatching(/does not think/),
  ]);
  expect(model.requests.map(({ body }) => 'tools' in body)).toEqual([true, false]);
});

test("Ollama's window is the one that it has loaded the model with", async () => {
  const { provider, ask, model } = await listing('ollama', {
    '/api/tags': { models: [{ name: 'm:latest' }] },
    '/api/show': { capabilities: ['completion', 'tools'], parameters: 'stop "x"\nnum_ctx   8192' },
  });
  expect(provider.contextWindow('m')).toBe(8192);
  model.lists['/api/ps'] = { models: [{ name: 'm:latest', context_length: 4096 }] };
  await ask({ tools: [tool('work')] });
  await until(() => provider.contextWindow('m') === 4096);
});

test('the config goes before the list', async () => {
  const { api } = await ollama({
    providers: { ollama: { models: ['mine'] } },
    models: { 'ollama/*': { contextWindow: 1000 } },
  });
  expect((await api.get('/models')).data.map(({ id }) => id)).toEqual(['ollama/mine', 'demo/echo']);
  const messages = ['user', 'assistant', 'user'].map((role) => ({ role, content: 'word '.repeat(300) }));
  const run = await api.chat({ model: 'ollama/qwen', messages });
  expect(visible(run.steps, 'notice').map(({ code }) => code)).toEqual(['compacted']);
});

test('a model that is added later does not become the default', async () => {
  const time = testClock();
  const { provider, model } = await listing('vllm', { '/v1/models': { data: [{ id: 'old' }] } });
  model.lists['/v1/models'] = { data: [{ id: 'new' }, { id: 'old' }] };
  await time.advance(MINUTE);
  await provider.discover();
  expect(provider.models).toEqual(['old', 'new']);
});
