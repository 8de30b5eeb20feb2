import { describe, expect, test } from 'vitest';
import { allEventsOf, checkStream, locate, outputFor, responsesWorld, textsOf } from '../../../helpers/responses.js';
import { call, spyTool } from '../../../helpers/tools.js';
import { MODELS } from '../../../helpers/world.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const image = { type: 'input_image', image_url: `data:image/png;base64,${PNG}`, detail: 'original' };
const hello = { role: 'user', content: 'Hello' };
const base64 = (text) => Buffer.from(text).toString('base64');
const toolNames = ({ body }) => (body.tools ?? []).map((tool) => tool.function.name);

describe('input', () => {
  test('every kind of message and part reaches the model', async () => {
    const { ask, api, model } = await responsesWorld();
    const file = (await api.post('/files?name=up.txt', 'uploaded words')).body;
    await ask({
      instructions: 'Be brief.',
      input: [
        { role: 'developer', content: [{ type: 'input_text', text: 'In Estonian.' }] },
        hello,
        { type: 'reasoning', id: 'rs_elsewhere', summary: [], encrypted_content: 'foreign' },
        { type: 'message', role: 'assistant', phase: 'commentary', content: [{ type: 'output_text', text: 'Tere' }] },
        { role: 'assistant', content: [{ type: 'refusal', refusal: 'No more.' }] },
        {
          role: 'user',
          content: [
            image,
            { type: 'input_file', filename: 'a.txt', file_data: `data:text/plain;base64,${base64('inline words')}` },
            { type: 'input_file', filename: 'b.txt', file_data: base64('bare words') },
            { type: 'input_file', file_id: file.id },
          ],
        },
        { type: 'agent_message', content: [{ type: 'encrypted_content', encrypted_content: 'From a helper' }] },
      ],
    });
    expect(model.requests[0].body.messages).toMatchObject([
      { content: expect.stringMatching(/Be brief\.\s+In Estonian\./) },
      { role: 'user' },
      { role: 'assistant', content: 'Tere\n\nNo more.' },
      { role: 'user' },
      { role: 'user', content: 'From a helper' },
    ]);
    expect(model.sent(0)).toMatch(/iVBORw0.*inline words.*bare words.*uploaded words/);
    expect(model.sent(0)).not.toContain('foreign');
  });

  test('an attachment that cannot be used becomes a note, since the client will send it again', async () => {
    const { ask, model } = await responsesWorld();
    const broken = [
      { type: 'input_image', image_url: 'data:image/png;base64,***' },
      { type: 'input_video', video_url: 'blob:gone' },
    ];
    await ask({ input: [hello, { role: 'assistant', content: [image] }, { role: 'user', content: broken }] });
    expect(model.sent(0)).toContain('An attachment was left out');
    expect(model.sent(0)).not.toMatch(/iVBORw0|\*\*\*/);
  });

  test('a reference stands for an earlier item', async () => {
    const { ask, post, model } = await responsesWorld([{ thinking: 'Hm', text: 'Earlier.' }, { text: 'ok' }]);
    const [reasoning, message] = (await ask()).output;
    await ask({ input: [hello, { type: 'item_reference', id: reasoning.id }, { id: message.id }, hello] });
    expect(model.requests[1].body.messages).toContainEqual({ role: 'assistant', content: 'Earlier.' });
    const { status, body } = await post({ input: [hello, { id: `${message.id}9` }] });
    expect([status, body.error.param]).toEqual([404, 'input[1].id']);
  });
});

describe('tools', () => {
  test.each(MODELS)("%s: results continue the run, and the server's calls are never shown", async (name) => {
    const { tool, calls } = spyTool('look', { behave: () => 'server-side fact' });
    const { ask, model } = await responsesWorld(
      [{ thinking: 'Hm', text: 'First.', calls: [call('look'), call('locate', { a: 1 })] }, { text: 'Second.' }],
      { tools: [tool], agents: { helper: { model: name } } },
    );
    const settings = { tools: [locate], store: false, include: ['reasoning.encrypted_content'] };
    const first = await ask(settings);
    expect(first.output).toMatchObject([
      { type: 'reasoning', encrypted_content: expect.any(String) },
      { type: 'message' },
      { type: 'function_call', name: 'locate', arguments: '{"a":1}' },
    ]);
    const result = outputFor(first.output[2], [{ type: 'input_text', text: 'A map' }, image]);
    const second = await ask({ ...settings, input: [hello, ...first.output, result] });
    expect(second.id).toBe(first.id.replace(/0$/, '1'));
    expect([textsOf(second), second.usage.total_tokens, calls.length]).toEqual([['Second.'], 15, 1]);
    expect(model.sent(1)).toMatch(/server-side fact.*A map.*iVBORw0/);
  });

  test('custom tools, namespaces and found tools come back as they were declared', async () => {
    const script = [
      { calls: [call('patch', { input: 'a "b"\n' }), call('crm__find', { id: 1 }), call('tool_search', { q: 'x' })] },
      { calls: [call('late__ping')] },
      { text: 'ok' },
    ];
    const { open, ask, model } = await responsesWorld(script);
    const tools = [
      { type: 'custom', name: 'patch', format: { type: 'grammar', syntax: 'lark', definition: 'start: "a"' } },
      { type: 'tool_search', execution: 'client', parameters: { type: 'object' } },
      { type: 'web_search', external_web_access: false },
    ];
    const namespace = (name, inner) => ({ type: 'namespace', name, tools: [{ type: 'function', name: inner }] });
    const input = [{ type: 'additional_tools', role: 'developer', tools: [namespace('crm', 'find')] }, hello];
    const first = checkStream(await allEventsOf(open({ model: 'chat/m', tools, input })));
    expect(toolNames(model.requests[0])).toEqual(['crm__find', 'patch', 'tool_search']);
    expect(model.sent(0)).toContain('lark grammar');
    const [patch, find, search] = first.output;
    expect(first.output).toMatchObject([
      { type: 'custom_tool_call', name: 'patch', input: 'a "b"\n' },
      { type: 'function_call', namespace: 'crm', name: 'find' },
      { type: 'tool_search_call', execution: 'client', arguments: { q: 'x' } },
    ]);
    const second = await ask({
      model: 'chat/m',
      tools,
      previous_response_id: first.id,
      input: [
        { ...outputFor(patch), type: 'custom_tool_call_output' },
        outputFor(find),
        { type: 'tool_search_output', call_id: search.call_id, tools: [namespace('late', 'ping')] },
      ],
    });
    expect(toolNames(model.requests[1])).toEqual(['crm__find', 'late__ping', 'patch', 'tool_search']);
    expect(second.output).toMatchObject([{ namespace: 'late', name: 'ping' }]);
  });

  test('tool_choice names a tool, or narrows them', async () => {
    const { ask, model } = await responsesWorld();
    const asked = { model: 'chat/m', tools: [locate, { ...locate, name: 'other' }] };
    const named = { type: 'function', name: 'other' };
    await ask({ ...asked, tool_choice: named });
    expect(model.requests[0].body.tool_choice.function.name).toBe('other');
    await ask({ ...asked, tool_choice: { type: 'allowed_tools', mode: 'required', tools: [named] } });
    expect([toolNames(model.requests[1]), model.requests[1].body.tool_choice]).toEqual([['other'], 'required']);
  });

  test("web_search is the server's tool of that name", async () => {
    const { tool } = spyTool('web_search');
    const { ask, post, model } = await responsesWorld(undefined, { tools: [tool], agents: { bare: { tools: [] } } });
    await ask({ model: 'chat/m', tools: [{ type: 'web_search' }] });
    await ask({ model: 'chat/m', tools: [{ type: 'web_search', external_web_access: false }] });
    await ask({ model: 'bare', tools: [{ type: 'web_search', external_web_access: true }] });
    expect(model.requests.map(toolNames)).toEqual([['web_search'], [], []]);
    expect((await post({ model: 'bare', tools: [{ type: 'web_search' }] })).body.error.param).toBe('tools[0]');
  });
});

describe('answers', () => {
  test('the settings reach the model', async () => {
    const { ask, model } = await responsesWorld();
    await ask({ model: 'responses/m', temperature: 0.5, top_p: 0.25, tools: [locate], parallel_tool_calls: false });
    await ask({ model: 'responses/m', reasoning: { effort: 'high' }, truncation: 'auto', max_output_tokens: 99 });
    expect(model.requests.map(({ body }) => body)).toMatchObject([
      { temperature: 0.5, top_p: 0.25, parallel_tool_calls: false },
      { reasoning: { effort: 'high' }, max_output_tokens: 99 },
    ]);
  });

  test('truncation: "disabled" has nothing summarised, unless the agent has locked that', async () => {
    const tooLong = { status: 400, body: { error: { code: 'context_length_exceeded', message: 'Too long.' } } };
    const agents = { helper: { compact_at_tokens: 1000 }, strict: { compact_at_tokens: 1000, locked: true } };
    const { ask, post, model } = await responsesWorld([{ text: 'ok' }, tooLong, { text: 'The gist' }], { agents });
    const body = {
      truncation: 'disabled',
      input: [hello, { role: 'assistant', content: 'word '.repeat(4000) }, hello],
    };
    expect([(await ask(body)).truncation, model.requests.length]).toEqual(['disabled', 1]);
    expect([(await post(body)).body.error.code, model.requests.length]).toEqual(['context_overflow', 2]);
    const { body: response, headers } = await post({ ...body, model: 'strict', text: { verbosity: 'low' } });
    expect([response.truncation, headers.get('x-ignored-fields')]).toEqual(['auto', 'truncation, text.verbosity']);
    expect(model.sent(-1)).toContain('The gist');
  });

  test('a structured answer is the only message, and a rejected one goes unseen', async () => {
    const script = [
      { text: 'Let me see.', calls: [call('current_time')] },
      { text: '{"n":"x"}' },
      { text: '{"n": 1}' },
    ];
    const { open } = await responsesWorld(script);
    const schema = { type: 'object', properties: { n: { type: 'number' } } };
    const response = checkStream(await allEventsOf(open({ text: { format: { type: 'json_schema', schema } } })));
    expect(textsOf(response)).toEqual(['{"n":1}']);
  });

  test.each([
    ['length', 'max_output_tokens'],
    ['refusal', 'content_filter'],
  ])('an answer that ends by %s is incomplete', async (finish, reason) => {
    const { open, model } = await responsesWorld([{ text: 'Cut', finish }]);
    const events = await allEventsOf(open({ max_output_tokens: 77 }));
    expect(events.at(-1).type).toBe('response.incomplete');
    expect(checkStream(events)).toMatchObject({ status: 'incomplete', incomplete_details: { reason } });
    expect(model.sent(0)).toContain(':77');
  });

  test.each([false, true])('a failure before any text has its status, with stream: %s', async (stream) => {
    const { post } = await responsesWorld([{ status: 400 }]);
    const { status, body } = await post({ stream });
    expect([status, body.error.code]).toEqual([400, 'provider_rejected']);
  });
});

test("a refusal names the client's field", async () => {
  const agents = { helper: {}, fixed: { system: 'Mine.', locked: true } };
  const { post, model } = await responsesWorld(undefined, { agents });
  const user = (part) => ({ input: [{ role: 'user', content: [part] }] });
  for (const [body, param, words] of [
    [{ model: null }, 'model', /model/],
    [{ input: [] }, 'input', /at least one/],
    [{ input: [{ type: 'computer_call' }] }, 'input[0].type', /"computer_call" is not supported/],
    [{ input: [{ role: 'robot', content: 'Hi' }] }, 'input[0].role', /role/],
    [{ input: [{ type: 'compaction', encrypted_content: 'gAAAA' }] }, 'input[0].encrypted_content', /not made by/],
    [user({ type: 'input_smell' }), 'input[0].content[0].type', /"input_smell"/],
    [user({ type: 'input_image' }), 'input[0].content[0]', /image_url or file_id/],
    [{ tools: [{ type: 'file_search' }] }, 'tools[0].type', /"file_search" is not supported/],
    [{ tools: [{ type: 'web_search', filters: {} }] }, 'tools[0].filters', /not supported/],
    [{ tool_choice: { type: 'mcp' } }, 'tool_choice.type', /"mcp"/],
    [{ conversation: 'conv_1' }, 'conversation', /previous_response_id/],
    [{ include: ['message.output_text.logprobs'] }, 'include[0]', /logprobs/],
    [{ max_tool_calls: 1 }, 'max_tool_calls', /not supported/],
    [{ max_output_tokens: 0 }, 'max_output_tokens', /max_output_tokens/],
    [{ background: true, store: false }, 'background', /store/],
    [{ text: { format: { type: 'json_schema', schema: { type: 7 } } } }, 'text.format', /^text\.format/],
    [{ model: 'fixed', instructions: 'Yours.' }, 'instructions', /^instructions cannot be set/],
    [{ model: 'fixed', reasoning: { effort: 'low' } }, 'reasoning.effort', /^reasoning\.effort cannot/],
  ]) {
    const { error } = (await post(body)).body;
    expect.soft(error).toMatchObject({ param, message: expect.stringMatching(words) });
  }
  expect(model.requests).toEqual([]);
});

describe('compaction', () => {
  const long = ['one', 'two', 'three', 'four'].map((content, at) => ({ role: at % 2 ? 'assistant' : 'user', content }));

  test('gives an item that stands for the history, even once its run is deleted', async () => {
    const { api, ask, model } = await responsesWorld([{ text: 'The gist.' }, { text: 'ok' }]);
    const { body, headers } = await api.post('/v1/responses/compact', { model: 'chat/m', input: long });
    expect(body).toMatchObject({ object: 'response.compaction', usage: { total_tokens: 15 } });
    await api.request('DELETE', `/runs/${headers.get('x-run-id')}`);
    await ask({ input: [...body.output, hello] });
    expect(model.sent(1)).toMatch(/The gist\..*four.*Hello/);
    expect(model.sent(1)).not.toContain('"two"');
  });

  test('keeps a short history whole, with its files', async () => {
    const { api, ask, model } = await responsesWorld();
    const input = [{ role: 'user', content: [image] }];
    const { body } = await api.post('/v1/responses/compact', { model: 'chat/m', input });
    await ask({ input: body.output });
    expect([model.requests.length, model.sent(0).includes(PNG)]).toEqual([1, true]);
  });

  test('context_management sets the size at which a run summarises', async () => {
    const { ask, model } = await responsesWorld([{ text: 'The gist.' }]);
    const input = [...long.map((each) => ({ ...each, content: 'word '.repeat(1000) })), hello];
    await ask({ model: 'chat/m', input, context_management: [{ type: 'compaction', compact_threshold: 3000 }] });
    expect(model.sent(-1)).toMatch(/A summary of the conversation.*The gist/);
  });

  test('reads an earlier response', async () => {
    const { api, ask, model } = await responsesWorld([{ text: 'five' }, { text: 'The gist.' }, { text: 'ok' }]);
    const { id } = await ask({ input: [...long, hello] });
    const { body } = await api.post('/v1/responses/compact', { model: 'helper', previous_response_id: id });
    await ask({ input: [...body.output, hello] });
    expect([model.sent(1), model.sent(2)]).toEqual([expect.stringMatching(/two/), expect.stringMatching(/gist.*five/)]);
  });
});
