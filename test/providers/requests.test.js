import { expect, test } from 'vitest';
import { assistant, connect, IMAGE, PDF, result, tool, user } from '../helpers/provider-calls.js';

const tools = [tool('work'), tool('rest')];
const absent = undefined;
const adaptive = { type: 'adaptive', display: 'summarized' };
const forceWork = { tools, toolChoice: { name: 'work' } };
const cache = { lifetime: 'short', group: 'agent', session: 'ann' };
const hour = { type: 'ephemeral', ttl: '1h' };
const hash = expect.stringMatching(/^[\w-]{43}$/);
const sampling = {
  tools,
  topP: 0.5,
  stop: ['END'],
  seed: 7,
  frequencyPenalty: 1,
  presencePenalty: -1,
  parallelToolCalls: false,
};
const thoughts = (config) => ({ google: { thinking_config: { include_thoughts: true, ...config } } });
const midTurn = [user('Go'), assistant('', 'a'), result('a')];

// biome-ignore format: a table reads best with one row per line
const SETTINGS = [
  ['chat', 'llama', { maxTokens: 9, temperature: 0 }, { max_tokens: 9, temperature: 0, tools: absent }, []],
  ['chat', 'llama', forceWork, { tool_choice: { type: 'function', function: { name: 'work' } } }, []],
  ['chat', 'gpt-4.1', { thinking: true }, { reasoning_effort: absent }, ['thinking']],
  ['chat', 'gpt-5.5', { maxTokens: 9, temperature: 0, thinking: 'high' }, { max_completion_tokens: 9, temperature: absent, reasoning_effort: 'high' }, ['temperature']],
  ['chat', 'gpt-5.6-luna', { tools, thinking: true }, { reasoning_effort: 'none' }, ['thinking']],
  ['responses', 'gpt-6.2-sol', { thinking: true, temperature: 1 }, { reasoning: { effort: 'medium', summary: 'auto' } }, ['temperature']],
  ['responses', 'gpt-6.2-sol', { thinking: false }, { reasoning: absent }, ['thinking']],
  ['responses', 'gpt-5.5', { thinking: false, temperature: 0 }, { reasoning: { effort: 'none' }, temperature: 0 }, []],
  ['responses', 'gpt-4.1', { maxTokens: 5, system: 'Hi' }, { max_output_tokens: 16, input: [{ role: 'developer', content: 'Hi' }, { role: 'user', content: 'Go' }], instructions: absent, include: absent }, ['max_tokens']],
  ['responses', 'gpt-4.1', forceWork, { tool_choice: { type: 'function', name: 'work' } }, []],
  ['anthropic', 'claude-opus-5-6', { temperature: 0, cache }, { thinking: adaptive, cache_control: { type: 'ephemeral' } }, ['temperature']],
  ['anthropic', 'claude-sonnet-5-5', { ...forceWork, thinking: false }, { thinking: { type: 'between_tools' }, tool_choice: { type: 'auto' } }, ['tool_choice']],
  ['anthropic', 'claude-opus-5-6', { thinking: false }, { thinking: adaptive, cache_control: absent }, ['thinking']],
  ['anthropic', 'claude-haiku-5-5', { ...forceWork, thinking: false }, { thinking: { type: 'disabled' }, tool_choice: { type: 'tool', name: 'work' } }, []],
  ['anthropic', 'claude-fable-5', forceWork, { tool_choice: { type: 'tool', name: 'work' } }, []],
  ['anthropic', 'claude-opus-5', { tools, toolChoice: 'required' }, { thinking: adaptive, tool_choice: { type: 'any' } }, []],
  ['anthropic', 'claude-opus-4-7', { tools, toolChoice: 'none' }, { thinking: absent, tool_choice: { type: 'none' } }, []],
  ['anthropic', 'claude-opus-4-7', { thinking: 'low' }, { thinking: adaptive, output_config: { effort: 'low' } }, []],
  ['anthropic', 'claude-sonnet-4-20250514', { thinking: 'high', maxTokens: 2000 }, { thinking: { type: 'enabled', budget_tokens: 1600 } }, []],
  ['anthropic', 'claude-haiku-4-5', { thinking: true, maxTokens: 1024 }, { thinking: absent }, ['thinking']],
  ['anthropic', 'claude-haiku-4-5', { ...forceWork, thinking: true }, { thinking: absent }, ['thinking']],
  ['anthropic', 'claude-haiku-4-5', { tools, messages: midTurn, thinking: true }, { thinking: absent }, ['thinking']],
  ['azure', 'my-deployment', { maxTokens: 99, thinking: 'low' }, { max_output_tokens: 99, reasoning: { effort: 'low', summary: 'auto' } }, []],
  ['deepseek', 'm', { ...forceWork, temperature: 0 }, { tool_choice: absent, temperature: absent }, ['tool_choice', 'temperature']],
  ['deepseek', 'm', { thinking: false, temperature: 0 }, { thinking: { type: 'disabled' }, temperature: 0 }, []],
  ['gemini', 'gemini-2.5-flash', { thinking: false }, { reasoning_effort: 'none' }, []],
  ['gemini', 'gemini-3-pro', { thinking: false }, { reasoning_effort: absent }, ['thinking']],
  ['groq', 'openai/gpt-oss-120b', { thinking: 'high' }, { reasoning_effort: 'high' }, []],
  ['groq', 'llama-3.3-70b', { thinking: true }, { reasoning_effort: absent }, ['thinking']],
  ['mistral', 'm', { maxTokens: 9 }, { max_tokens: 9, max_completion_tokens: absent, stream_options: absent }, []],
  ['openrouter', 'a/b', { thinking: 'low' }, { reasoning: { effort: 'low' } }, []],
  ['xai', 'grok-4', { thinking: true }, { reasoning_effort: absent }, ['thinking']],
  ['ollama', 'm', forceWork, { tool_choice: absent }, ['tool_choice']],
  ['ollama', 'm', { tools, toolChoice: 'none' }, { tools: absent }, []],
  ['vllm', 'm', { thinking: false }, { chat_template_kwargs: { enable_thinking: false } }, []],
  ['llamacpp', 'm', forceWork, { tool_choice: 'required', tools: [expect.anything()] }, []],

  ['chat', 'llama', sampling, { top_p: 0.5, stop: ['END'], seed: 7, frequency_penalty: 1, presence_penalty: -1, parallel_tool_calls: false }, []],
  ['chat', 'llama', { parallelToolCalls: false }, { parallel_tool_calls: absent }, []],
  ['chat', 'o3', sampling, { top_p: absent, stop: absent, seed: 7 }, ['top_p', 'frequency_penalty', 'presence_penalty', 'stop']],
  ['responses', 'gpt-4.1', sampling, { top_p: 0.5, stop: absent, parallel_tool_calls: false }, ['stop', 'seed', 'frequency_penalty', 'presence_penalty']],
  ['anthropic', 'claude-opus-5-6', sampling, { stop_sequences: ['END'], tool_choice: { type: 'auto', disable_parallel_tool_use: true } }, ['top_p', 'frequency_penalty', 'presence_penalty', 'seed']],
  ['mistral', 'm', { seed: 7 }, { random_seed: 7, seed: absent }, []],
  ['groq', 'm', sampling, { top_p: 0.5, presence_penalty: absent }, ['frequency_penalty', 'presence_penalty']],
  ['ollama', 'm', { tools, parallelToolCalls: false }, { parallel_tool_calls: absent }, ['parallel_tool_calls']],
  ['ollama', 'm', { tools, parallelToolCalls: true }, { parallel_tool_calls: absent }, []],

  ['chat', 'gpt-5', { thinking: 'minimal' }, { reasoning_effort: 'minimal' }, []],
  ['chat', 'gpt-5.5', { thinking: 'max' }, { reasoning_effort: 'xhigh' }, []],
  ['chat', 'o3', { thinking: 'minimal' }, { reasoning_effort: 'low' }, []],
  ['responses', 'gpt-6-sol', { thinking: false }, { reasoning: { effort: 'none' } }, []],
  ['anthropic', 'claude-opus-5-6', { thinking: 'minimal' }, { output_config: { effort: 'low' } }, []],
  ['anthropic', 'claude-opus-4-6', { thinking: 'xhigh' }, { output_config: { effort: 'max' } }, []],
  ['deepseek', 'deepseek-flash', { thinking: 'low' }, { thinking: { type: 'enabled' }, reasoning_effort: 'low' }, []],
  ['deepseek', 'deepseek-flash', { thinking: true }, { reasoning_effort: 'high' }, []],
  ['gemini', 'gemini-flash-latest', { thinking: 'max' }, { extra_body: thoughts({ thinking_level: 'high' }), reasoning_effort: absent }, []],
  ['gemini', 'gemini-2.5-pro', { thinking: 'low' }, { extra_body: thoughts({ thinking_budget: 1024 }) }, []],
  ['groq', 'qwen/qwen3.8-27b', { thinking: 'low' }, { reasoning_effort: 'low' }, []],
  ['mistral', 'mistral-small-latest', { thinking: 'low' }, { reasoning_effort: 'high' }, []],
  ['mistral', 'mistral-medium-latest', { thinking: false }, { reasoning_effort: 'none' }, []],
  ['mistral', 'mistral-large-4-0', { thinking: false }, { reasoning_effort: absent }, ['thinking']],
  ['xai', 'grok-4.7', { thinking: 'max' }, { reasoning_effort: 'xhigh' }, []],
  ['xai', 'grok-4.7', { thinking: false }, { reasoning_effort: absent }, ['thinking']],
  ['xai', 'grok-4.3', { thinking: false }, { reasoning_effort: 'none' }, []],

  ['responses', 'gpt-6.2-sol', { cache }, { prompt_cache_key: hash, prompt_cache_options: absent }, []],
  ['responses', 'gpt-6.2-sol', {}, { prompt_cache_key: absent, prompt_cache_options: { mode: 'explicit' } }, []],
  ['chat', 'llama', { cache }, { prompt_cache_key: absent, session_id: absent }, []],
  ['openrouter', 'anthropic/claude-sonnet-5.5', { cache: { ...cache, lifetime: 'long' } }, { cache_control: hour, session_id: hash }, []],
  ['openrouter', 'a/b', { cache }, { cache_control: absent, session_id: hash }, []],
  ['anthropic', 'm', { tools, cache: { ...cache, lifetime: 'long' } }, { cache_control: hour, tools: [expect.not.objectContaining({ cache_control: hour }), expect.objectContaining({ cache_control: hour, eager_input_streaming: true })] }, []],
  ['openrouter', 'a/b', { thinking: 'low', options: { reasoning: { exclude: true }, top_k: 5 } }, { reasoning: { effort: 'low', exclude: true }, top_k: 5 }, []],
];

test.each(SETTINGS)('settings, row %#: %s %s', async (kind, model, request, fields, ignored) => {
  const { ask, lastBody } = await connect(kind);
  expect((await ask({ model, ...request })).ignored).toEqual(ignored);
  expect(Object.fromEntries(Object.keys(fields).map((key) => [key, lastBody()[key]]))).toEqual(fields);
});

test('Mistral gets nine-character ids, alternating roles, and no user straight after a tool', async () => {
  const { ask, lastBody } = await connect('mistral');
  const messages = [
    user('A'),
    user('B'),
    assistant('C'),
    assistant('D', 'x', 'y'),
    result('x'),
    result('y'),
    user('E'),
  ];
  await ask({ tools, messages });
  const id = expect.stringMatching(/^[a-zA-Z0-9]{9}$/);
  expect(lastBody().messages).toMatchObject([
    { role: 'user', content: 'A\n\nB' },
    { role: 'assistant', content: 'C\n\nD', tool_calls: [{ id }, { id }] },
    { role: 'tool' },
    { role: 'tool' },
    { role: 'assistant' },
    { role: 'user', content: 'E' },
  ]);
  expect(messages[0]).toEqual(user('A'));
});

const WITH_MEDIA = [user('See', IMAGE, PDF), assistant('', 'a', 'b'), result('a', 'Chart', [IMAGE]), result('b')];

test('Chat Completions takes the media of results in a user message after them', async () => {
  const { ask, lastBody } = await connect('chat');
  await ask({ tools, messages: WITH_MEDIA });
  expect(lastBody().messages).toMatchObject([
    { content: [{ text: 'See' }, IMAGE, PDF] },
    { role: 'assistant' },
    { role: 'tool', content: 'Chart' },
    { role: 'tool' },
    { role: 'user', content: [{ type: 'text' }, IMAGE] },
  ]);
});

test('Responses takes media in messages and in results', async () => {
  const { ask, lastBody } = await connect('responses');
  await ask({ tools, messages: WITH_MEDIA });
  const image = { type: 'input_image', image_url: IMAGE.image_url.url };
  expect(lastBody().input[0].content).toMatchObject([{ text: 'See' }, image, { type: 'input_file', ...PDF.file }]);
  expect(lastBody().input[3].output).toMatchObject([{ type: 'input_text', text: 'Chart' }, image]);
});

test('Anthropic takes media in messages and in results', async () => {
  const { ask, lastBody } = await connect('anthropic');
  const linked = { type: 'image_url', image_url: { url: 'https://images.example/a.png' } };
  await ask({ tools, messages: [...WITH_MEDIA, user('And', linked)] });
  const image = { type: 'image', source: { type: 'base64', media_type: 'image/jpeg', data: 'AAAA' } };
  expect(lastBody().messages).toMatchObject([
    {
      content: [{ text: 'See' }, image, { type: 'document', source: { media_type: 'application/pdf', data: 'BBBB' } }],
    },
    { role: 'assistant' },
    {
      content: [
        { content: [{ text: 'Chart' }, image] },
        { content: 'done' },
        { text: 'And' },
        { source: { type: 'url' } },
      ],
    },
  ]);
});

test('media that a vendor would refuse is left out, and both the model and the caller are told', async () => {
  const { ask, lastBody } = await connect('deepseek');
  expect((await ask({ model: 'deepseek-v4-pro', messages: [user('See', IMAGE, PDF)] })).ignored).toEqual([
    'images',
    'PDF files',
  ]);
  expect(lastBody().messages[0].content).toMatch(/^See.*left out/s);
});

const imageAt = (url) => ({ type: 'image_url', image_url: { url } });

test.each([
  ['deepseek', 'deepseek-flash', IMAGE, []],
  ['groq', 'openai/gpt-oss-120b', IMAGE, ['images']],
  ['ollama', 'm', IMAGE, []],
  ['ollama', 'm', imageAt('https://example.com/a.png'), ['images by address']],
  ['ollama', 'm', imageAt('data:image/gif;base64,AAAA'), ['GIF images']],
])('%s %s with the image %j leaves out %j', async (kind, model, image, ignored) => {
  const { ask, lastBody } = await connect(kind);
  expect((await ask({ model, messages: [user('See', image)] })).ignored).toEqual(ignored);
  expect(JSON.stringify(lastBody()).includes(image.image_url.url)).toBe(ignored.length === 0);
});

test('Ollama gets references written out, and an enum for a const', async () => {
  const { ask, lastBody } = await connect('ollama');
  const Pet = { type: 'object', properties: { kind: { const: 'cat' } } };
  const parameters = { type: 'object', properties: { pet: { allOf: [{ $ref: '#/$defs/Pet' }] } }, $defs: { Pet } };
  await ask({ tools: [tool('feed', parameters)] });
  expect(lastBody().tools[0].function.parameters).toEqual({
    type: 'object',
    properties: { pet: { type: 'object', properties: { kind: { const: 'cat', enum: ['cat'] } } } },
  });
});
