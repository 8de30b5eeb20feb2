import { expect, test } from 'vitest';
import { assistant, connect, IMAGE, PDF, result, tool, user } from '../helpers/provider-calls.js';

const tools = [tool('work'), tool('rest')];
const absent = undefined;
const adaptive = { type: 'adaptive', display: 'summarized' };
const forceWork = { tools, toolChoice: { name: 'work' } };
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
  ['responses', 'gpt-4.1', { maxTokens: 5, system: 'Hi' }, { max_output_tokens: 16, instructions: 'Hi', include: absent }, ['max_tokens']],
  ['responses', 'gpt-4.1', forceWork, { tool_choice: { type: 'function', name: 'work' } }, []],
  ['anthropic', 'claude-opus-5-6', { temperature: 0 }, { thinking: adaptive, cache_control: { type: 'ephemeral' } }, ['temperature']],
  ['anthropic', 'claude-sonnet-5-5', { ...forceWork, thinking: false }, { thinking: adaptive, tool_choice: { type: 'auto' } }, ['tool_choice', 'thinking']],
  ['anthropic', 'claude-haiku-5-5', { ...forceWork, thinking: false }, { thinking: { type: 'disabled' }, tool_choice: { type: 'tool', name: 'work' } }, []],
  ['anthropic', 'claude-opus-5', { tools, toolChoice: 'required' }, { thinking: adaptive, tool_choice: { type: 'any' } }, []],
  ['anthropic', 'claude-opus-4-7', { tools, toolChoice: 'none' }, { thinking: absent, tool_choice: { type: 'none' } }, []],
  ['anthropic', 'claude-opus-4-7', { thinking: 'low' }, { thinking: adaptive, output_config: { effort: 'low' } }, []],
  ['anthropic', 'claude-sonnet-4-20250514', { thinking: 'high', maxTokens: 2000 }, { thinking: { type: 'enabled', budget_tokens: 1600 } }, []],
  ['anthropic', 'claude-haiku-4-5', { thinking: true, maxTokens: 1024 }, { thinking: absent }, ['thinking']],
  ['anthropic', 'claude-haiku-4-5', { ...forceWork, thinking: true }, { thinking: absent }, ['thinking']],
  ['anthropic', 'claude-haiku-4-5', { tools, messages: midTurn, thinking: true }, { thinking: absent }, ['thinking']],
  ['azure', 'my-deployment', { maxTokens: 9, thinking: 'low' }, { max_completion_tokens: 9, reasoning_effort: 'low' }, []],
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
  expect((await ask({ messages: [user('See', IMAGE, PDF)] })).ignored).toEqual(['images', 'PDF files']);
  expect(lastBody().messages[0].content).toMatch(/^See.*left out/s);
});
