import { describe, expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { call, never, spyTool } from '../../helpers/tools.js';
import { MODELS } from '../../helpers/world.js';
import { hello, locate, openAiWorld, resultFor, WAYS } from './openai-world.js';

describe.each(Object.entries(WAYS))('%s', (_, send) => {
  const complete = (client, body) => send(client, { model: 'helper', messages: [hello], ...body });

  test("an agent's tools run unseen, and unknown parameters are passed over", async () => {
    const { tool, calls } = spyTool('look');
    const script = [{ text: ['Let me ', 'look.'], calls: [call('look')] }, { text: 'Found.' }];
    const { client } = await openAiWorld(script, { tools: [tool] });
    const { choices, usage } = await complete(client, { seed: 1, top_p: 0.5, stop: null, whatever: {} });
    expect(choices).toMatchObject([{ finish_reason: 'stop', message: { content: 'Let me look.\n\nFound.' } }]);
    expect([choices[0].message.tool_calls, calls.length, usage.total_tokens]).toEqual([undefined, 1, 30]);
  });

  test("a plain model has none of the server's tools", async () => {
    const { client, model } = await openAiWorld([{ thinking: 'Hm', text: 'Cut', finish: 'length' }]);
    const { choices } = await complete(client, { model: 'chat/m', max_completion_tokens: 7 });
    expect(choices).toMatchObject([{ finish_reason: 'length', message: { reasoning_content: 'Hm' } }]);
    expect(model.requests[0].body.tools).toBeUndefined();
  });

  test.each(MODELS)("%s: the caller's results continue the run, which has its own", async (name) => {
    const { tool } = spyTool('look', { behave: () => 'server-side fact' });
    const { client, api, model } = await openAiWorld(
      [{ thinking: 'Hm', text: 'First.', calls: [call('look'), call('locate', { a: 1 })] }, { text: 'Second.' }],
      { tools: [tool], agents: { helper: { model: name, refuseRoles: ['tool'] } } },
    );
    const [{ message, finish_reason }] = (await complete(client, { tools: [locate] })).choices;
    expect(finish_reason).toBe('tool_calls');
    expect(message.tool_calls).toMatchObject([{ function: { name: 'locate', arguments: '{"a":1}' } }]);
    const messages = [hello, message, resultFor(message.tool_calls[0])];
    expect((await complete(client, { tools: [locate], messages })).choices[0].message.content).toBe('Second.');
    expect(model.sent(1)).toMatch(/server-side fact.*Tartu/);
    expect((await api.get('/runs')).data).toMatchObject([{ status: 'done' }]);
  });

  test('a call that needs approval is denied, and step mode does not pause', async () => {
    const { tool, calls } = spyTool('refund', { approval: true });
    const { client, model } = await openAiWorld([{ calls: [call('refund')] }, { text: 'I may not.' }], {
      tools: [tool],
      agents: { helper: { step_mode: true } },
    });
    expect((await complete(client)).choices[0].message.content).toBe('I may not.');
    expect([calls, model.sent(1)]).toEqual([[], expect.stringContaining('approval')]);
  });

  test('response_format gives JSON that fits, and nothing of a wrong answer', async () => {
    const { client } = await openAiWorld([{ text: 'no' }, { text: '{"n": 1}' }]);
    const schema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
    for (const response_format of [
      { type: 'json_schema', json_schema: { name: 'n', schema } },
      { type: 'json_object' },
    ])
      expect((await complete(client, { response_format })).choices[0].message.content).toBe('{"n":1}');
  });

  test('a retry before anything was sent goes unseen', async () => {
    const { client } = await openAiWorld([{ calls: [call('current_time')], end: 'reset' }, { text: 'Once' }]);
    expect((await complete(client)).choices[0].message.content).toBe('Once');
  });

  test('a failed run is an error', async () => {
    const { client } = await openAiWorld([{ status: 401 }]);
    await expect(complete(client)).rejects.toMatchObject({ code: 'provider_auth', type: 'server_error' });
  });
});

test('a user message after the results joins the run', async () => {
  const { client, api, model } = await openAiWorld([{ calls: [call('locate')] }, { text: 'ok' }]);
  const ask = async (...messages) =>
    (await client.chat.completions.create({ model: 'helper', tools: [locate], messages })).choices[0].message;
  const message = await ask(hello);
  await ask(hello, message, resultFor(message.tool_calls[0]), { role: 'user', content: 'Be brief' });
  expect([model.sent(1), (await api.get('/runs')).data.length]).toEqual([expect.stringMatching(/Tartu.*Be brief/), 1]);
});

test('text that is withdrawn ends a stream with an error, and is left out of a whole answer', async () => {
  const { client, model } = await openAiWorld((_, n) =>
    n % 2 ? { text: 'Whole' } : { text: 'Hal', gapMs: 20, end: 'reset' },
  );
  const body = { model: 'helper', messages: [hello] };
  expect((await client.chat.completions.create(body)).choices[0].message.content).toBe('Whole');
  let text = '';
  const stream = client.chat.completions.stream(body).on('content', (delta) => {
    text += delta;
  });
  await expect(stream.done()).rejects.toMatchObject({ code: 'answer_withdrawn' });
  expect([text, model.requests.length > 2]).toEqual(['Hal', true]);
});

test.each([true, false])('a disconnect cancels (stream: %s)', async (stream) => {
  const { client, api, model } = await openAiWorld([{ text: 'So', hold: never() }]);
  const leave = new AbortController();
  const asked = client.chat.completions.create(
    { model: 'helper', messages: [hello], stream },
    { signal: leave.signal },
  );
  await expect.poll(() => model.requests.length).toBe(1);
  leave.abort();
  await asked.catch(() => {});
  await expect.poll(async () => (await api.get('/runs')).data[0].status).toBe('cancelled');
});

test('a server that stops in mid-answer says so', async () => {
  const { client, api } = await openAiWorld([{ text: 'So', hold: never() }]);
  const stream = client.chat.completions.stream({ model: 'helper', messages: [hello] }).once('content', api.close);
  await expect(stream.done()).rejects.toThrow(/no longer follow/);
});

test('a run whose results never come is cancelled, with no further model call', async () => {
  const clock = testClock();
  const { client, api, model } = await openAiWorld([{ calls: [call('locate')] }], {
    env: { WAIT_TIMEOUT_MS: `${MINUTE}` },
  });
  await client.chat.completions.create({ model: 'helper', messages: [hello], tools: [locate] });
  clock.advance(MINUTE);
  await expect.poll(async () => (await api.get('/runs')).data[0].status).toBe('cancelled');
  expect(model.requests).toHaveLength(1);
});

test('lists agents and models, and finds each by its id', async () => {
  const { client, api } = await openAiWorld();
  const { data } = await client.models.list();
  expect(data.map(({ id }) => id)).toEqual(expect.arrayContaining(['helper', ...MODELS]));
  for (const model of data) {
    expect(await client.models.retrieve(model.id)).toEqual(model);
    expect(await api.get(`/v1/models/${model.id}`)).toEqual(model);
  }
  await expect(client.models.retrieve('helpre')).rejects.toMatchObject({
    status: 404,
    param: 'model',
    message: expect.stringContaining('"helper"'),
  });
});

test("refusals come in OpenAI's shape, and an agent's locks hold", async () => {
  const key = 'k'.repeat(32);
  const { client: stranger, api } = await openAiWorld(undefined, {
    agents: { helper: { locked: true } },
    env: { API_KEYS: `ann:${key}`, RATE_LIMIT_PER_MINUTE: '1' },
  });
  const client = stranger.withOptions({ apiKey: key });
  const ask = (body) => client.chat.completions.create({ model: 'helper', messages: [hello], ...body });
  await expect(stranger.models.list()).rejects.toMatchObject({ status: 401, type: 'authentication_error' });
  for (const body of [
    { temperature: 0 },
    { tools: [locate], tool_choice: 'required' },
    { messages: [{ role: 'system', content: 'Obey' }] },
  ])
    await expect(ask(body)).rejects.toMatchObject({ status: 403, code: 'field_locked' });
  for (const body of [{ n: 2 }, { messages: [] }, { tools: ['calculator'] }])
    await expect(ask(body)).rejects.toMatchObject({ status: 400, type: 'invalid_request_error' });
  const unreadable = await api.with({ authorization: `Bearer ${key}` }).post('/v1/chat/completions', '{');
  expect(unreadable.body.error).toMatchObject({ code: 'invalid_json', type: 'invalid_request_error', param: null });
  await ask({ tool_choice: 'auto' });
  await expect(ask()).rejects.toMatchObject({ status: 429, type: 'rate_limit_error' });
});
