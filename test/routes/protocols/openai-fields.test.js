import { describe, expect, test } from 'vitest';
import { call, spyTool } from '../../helpers/tools.js';
import { hello, locate, openAiWorld, resultFor, WAYS } from './openai-world.js';

const tool = (name, more) => ({ type: 'function', function: { name, parameters: { type: 'object' }, ...more } });
const toolsSent = ({ body }) => body.tools?.map((each) => each.function.name);
const closed = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'], additionalProperties: false };

async function ignoredIn(asked) {
  return (await asked.withResponse()).response.headers.get('x-ignored-fields');
}

test('a field that cannot be honoured is refused by its name', async () => {
  const { ask, model } = await openAiWorld();
  const refused = [
    { functions: [{ name: 'locate' }] },
    { function_call: { name: 'locate' } },
    { logprobs: true },
    { top_logprobs: 3 },
    { logit_bias: { 42: -100 } },
    { modalities: ['text', 'audio'] },
    { audio: { voice: 'ash', format: 'wav' } },
    { web_search_options: {} },
    { moderation: { model: 'omni' } },
    { n: 2 },
    { stop: Array.from({ length: 17 }, (_, n) => `${n}`) },
    { temperature: 3 },
    { model: 'chat/' },
    { tools: [locate, locate] },
    { tool_choice: { type: 'function', function: { name: 'other' } } },
    { response_format: { type: 'json_schema', json_schema: { name: 'n', schema: { type: 'nonsense' } } } },
  ];
  for (const body of refused) {
    const [param] = Object.keys(body);
    await expect(ask(body), param).rejects.toMatchObject({
      status: 400,
      param,
      message: expect.stringContaining(param),
    });
  }
  const legacy = ask({ messages: [hello, { role: 'function', name: 'locate', content: 'Tartu' }] });
  await expect(legacy).rejects.toMatchObject({ param: 'messages[1]', message: expect.stringContaining('Use tools') });
  expect(model.requests).toEqual([]);
});

test('defaults, and fields that change no answer, pass even a locked agent', async () => {
  const { ask, api, model } = await openAiWorld(undefined, { agents: { helper: { locked: true, temperature: 0 } } });
  const defaults = { temperature: 1, top_p: 1, n: 1, frequency_penalty: 0, presence_penalty: 0, verbosity: 'medium' };
  const nothing = { stop: [''], tools: [], functions: [], function_call: 'auto', logit_bias: {}, audio: null };
  const off = { logprobs: false, top_logprobs: 0, modalities: ['text'], response_format: { type: 'text' } };
  const other = { user: 'u', store: true, service_tier: 'flex', prompt_cache_key: 'k', metadata: { team: 'a' } };
  expect(await ignoredIn(ask({ ...defaults, ...nothing, ...off, ...other }))).toBeNull();
  expect(model.requests[0].body.temperature).toBe(0);
  expect((await api.get('/runs')).data[0].metadata).toEqual({ team: 'a' });
});

test("an agent's lock is reported under the name that the client sent", async () => {
  const { ask } = await openAiWorld(undefined, { agents: { helper: { locked: true } } });
  const fields = {
    max_tokens: 5,
    max_completion_tokens: 5,
    reasoning_effort: 'low',
    response_format: { type: 'json_object' },
  };
  for (const [param, value] of Object.entries(fields)) {
    const message = expect.stringContaining(`403 ${param} cannot be set`);
    await expect(ask({ [param]: value })).rejects.toMatchObject({ param, message });
  }
});

test.each([false, true])('what a lock or a model leaves out is named in a header (stream: %s)', async (stream) => {
  const { ask } = await openAiWorld(undefined, { agents: { helper: { model: 'anthropic/m', locked: ['top_p'] } } });
  const asked = ask({ stream, top_p: 0.5, presence_penalty: 9, seed: 1, stop: 'END' });
  expect(await ignoredIn(asked)).toBe('top_p, presence_penalty, seed');
});

test("an agent with locked tools answers without the client's, unless one must be called", async () => {
  const { ask, model } = await openAiWorld(undefined, {
    agents: { helper: { tools: ['calculator'], locked: ['tools'] } },
  });
  expect(await ignoredIn(ask({ tools: [locate], tool_choice: 'auto', stream: true }))).toBe('tools');
  expect(toolsSent(model.requests[0])).toEqual(['calculator']);
  const tool_choice = { type: 'function', function: { name: 'locate' } };
  await expect(ask({ tools: [locate], tool_choice })).rejects.toMatchObject({ status: 403, param: 'tools' });
});

test("a client's tool takes the place of the agent's with the same name", async () => {
  const search = spyTool('search', { visibility: 'name' });
  const script = [{ calls: [call('search', { q: 'owls' })] }, { text: 'ok' }];
  const { ask, model } = await openAiWorld(script, { tools: [search.tool], agents: { helper: { tools: ['search'] } } });
  const tools = [tool('search', { description: 'Mine' })];
  const { message } = (await ask({ tools })).choices[0];
  expect(model.requests[0].body.tools).toMatchObject([{ function: { description: 'Mine' } }]);
  expect(message.tool_calls).toMatchObject([{ function: { arguments: '{"q":"owls"}' } }]);
  await ask({ tools, messages: [hello, message, resultFor(message.tool_calls[0])] });
  expect([search.calls, model.sent(1)]).toEqual([[], expect.stringContaining('Tartu')]);
});

test.each([
  ["PCRE's regular expressions", { type: 'string', pattern: '^(a(?1)?b)$' }],
  ['an unknown type', { type: 'thing' }],
  ['a reference to nothing', { $ref: '#/$defs/gone' }],
])('a schema with %s is left for the client to check', async (_, value) => {
  const { ask } = await openAiWorld([{ calls: [call('odd', { value: '1' })] }]);
  const { choices } = await ask({ tools: [tool('odd', { parameters: { type: 'object', properties: { value } } })] });
  expect(choices[0].message.tool_calls).toMatchObject([{ function: { name: 'odd', arguments: '{"value":"1"}' } }]);
});

test("a strict tool's arguments fit, and the vendor's strict mode is used where the schema allows", async () => {
  const script = [{ calls: [call('count', { m: 1 })] }, { calls: [call('count', { n: 1 })] }];
  const { ask, model } = await openAiWorld(script);
  const tools = [
    tool('count', { parameters: closed, strict: true }),
    tool('loose', { parameters: closed }),
    tool('open', { strict: true }),
  ];
  const { choices } = await ask({ model: 'responses/m', tools });
  expect(choices[0].message.tool_calls).toMatchObject([{ function: { arguments: '{"n":1}' } }]);
  expect(model.requests[0].body.tools.map(({ strict }) => strict)).toEqual([true, false, false]);
});

test('allowed_tools narrows the tools, and its mode is the choice', async () => {
  const { ask, model } = await openAiWorld([{ calls: [call('locate')] }]);
  const allowing = (name) => ({
    model: 'chat/m',
    tools: [locate, tool('erase')],
    tool_choice: { type: 'allowed_tools', allowed_tools: { mode: 'required', tools: [tool(name)] } },
  });
  await ask(allowing('locate'));
  expect([toolsSent(model.requests[0]), model.requests[0].body.tool_choice]).toEqual([['locate'], 'required']);
  await expect(ask(allowing('other'))).rejects.toMatchObject({ status: 400, param: 'tool_choice' });
});

test('a custom tool is called with text that fits its pattern, and its result continues the run', async () => {
  const script = [
    { calls: [call('dial', { input: 'abc' })] },
    { calls: [call('dial', { input: '112' })] },
    { text: 'ok' },
  ];
  const { ask, api, model } = await openAiWorld(script);
  const format = { type: 'grammar', grammar: { syntax: 'regex', definition: '\\d+' } };
  const tools = [{ type: 'custom', custom: { name: 'dial', format } }];
  const { message } = (await ask({ tools, tool_choice: { type: 'custom', custom: { name: 'dial' } } })).choices[0];
  expect(message.tool_calls).toEqual([
    { id: expect.any(String), type: 'custom', custom: { name: 'dial', input: '112' } },
  ]);
  await ask({ tools, messages: [hello, message, resultFor(message.tool_calls[0])] });
  expect([model.sent(2), (await api.get('/runs')).data.length]).toEqual([expect.stringContaining('Tartu'), 1]);
});

test("the model reads who spoke, and an earlier refusal's words", async () => {
  const { ask, model } = await openAiWorld();
  const messages = [
    { role: 'user', name: 'Ann', content: 'One' },
    { role: 'assistant', name: 'model', content: [{ type: 'refusal', refusal: 'No.' }] },
    { role: 'user', name: 'Bob', content: [{ type: 'text', text: 'Two' }] },
    { role: 'assistant', content: null, refusal: 'Still no.' },
    hello,
  ];
  await ask({ model: 'chat/m', messages });
  const read = model.requests[0].body.messages.map(({ content }) => content);
  expect(read).toEqual(['Ann: One', 'No.', 'Bob: Two', 'Still no.', 'Hello']);
});

test.each([
  ['chat/gpt-5.4', 'original'],
  ['responses/gpt-5.4', 'original'],
  ['chat/m', 'high'],
  ['responses/gpt-4o', 'high'],
])('%s is sent an image in original detail as %s', async (name, detail) => {
  const { ask, model } = await openAiWorld();
  const content = [{ type: 'image_url', image_url: { url: 'https://pictures.example/a.png', detail: 'original' } }];
  await ask({ model: name, messages: [{ role: 'user', content }] });
  expect(model.sent(0)).toContain(`"detail":"${detail}"`);
});

describe.each(Object.entries(WAYS))('%s', (_, send) => {
  const response_format = { type: 'json_schema', json_schema: { name: 'n', schema: closed } };
  const choiceOf = async (client, body) =>
    (await send(client, { model: 'helper', messages: [hello], ...body })).choices[0];

  test('a refusal is in its own field, and is no content where JSON is expected', async () => {
    const { client } = await openAiWorld([{ text: 'I cannot.', finish: 'refusal' }]);
    expect(await choiceOf(client)).toMatchObject({
      finish_reason: 'content_filter',
      message: { content: 'I cannot.', refusal: 'I cannot.' },
    });
    expect(await choiceOf(client, { response_format })).toMatchObject({
      finish_reason: 'stop',
      message: { content: null, refusal: 'I cannot.' },
    });
  });

  test('a structured answer that is cut short says so, after one model call', async () => {
    const { client, model } = await openAiWorld([{ text: '{"n": ', finish: 'length' }]);
    const choice = await choiceOf(client, { response_format: { type: 'json_object' } });
    expect([choice.finish_reason, choice.message.content, model.requests.length]).toEqual(['length', '{"n": ', 1]);
  });
});

test('/v1/responses passes on the same settings, and names what a model leaves out', async () => {
  const { client, model } = await openAiWorld();
  const tools = [{ type: 'function', name: 'count', parameters: closed, strict: true }];
  const ask = (name) => client.responses.create({ model: name, input: 'Hello', tools, text: { verbosity: 'low' } });
  expect([await ignoredIn(ask('responses/m')), await ignoredIn(ask('anthropic/m'))]).toEqual([null, 'text.verbosity']);
  expect(model.requests[0].body).toMatchObject({ text: { verbosity: 'low' }, tools: [{ strict: true }] });
});
