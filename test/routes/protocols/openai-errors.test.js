import { describe, expect, test } from 'vitest';
import { testClock } from '../../helpers/clock.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { hello, locate, openAiWorld, resultFor, WAYS } from './openai-world.js';

const env = { PROVIDER_RETRIES: '0' };
const busy = { status: 429, headers: { 'retry-after': '7' } };

describe.each(Object.entries(WAYS))('%s', (_, send) => {
  const complete = (client, body) => send(client, { model: 'helper', messages: [hello], ...body });

  async function errorOf(client, body) {
    const { status, code, param, type, message, headers } = await complete(client, body).catch((error) => error);
    return { status, code, param, type, message, retry: [headers.get('x-should-retry'), headers.get('retry-after')] };
  }

  test("a provider's rate limit is a 429 with its wait", async () => {
    const { client } = await openAiWorld([busy], { env });
    expect(await errorOf(client)).toMatchObject({ status: 429, code: 'rate_limited', retry: ['true', '7'] });
  });

  test("an overflow is a 400 in OpenAI's words, whichever vendor found it", async () => {
    const body = { error: { message: 'prompt is too long: 210000 tokens > 200000 maximum' } };
    const { client } = await openAiWorld([{ status: 400, body }]);
    expect(await errorOf(client, { model: 'anthropic/m' })).toMatchObject({
      status: 400,
      code: 'context_overflow',
      param: 'messages',
      message: expect.stringContaining('context_length_exceeded'),
    });
  });

  test.each([
    [busy, 'provider_busy'],
    [{ status: 503 }, 'provider_unavailable'],
  ])("a failure after the agent's tool has a status that no SDK repeats: %j", async (failure, code) => {
    const { client } = await openAiWorld([{ calls: [call('current_time')] }, failure], { env });
    expect(await errorOf(client)).toMatchObject({ status: 400, code, retry: ['false', null] });
  });

  test("a failure after the client's own tool can be repeated, and the agent's tool is not", async () => {
    const { tool, calls } = spyTool('refund', { behave: () => 'refunded' });
    const script = [{ calls: [call('refund'), call('locate')] }, busy, { text: 'Done.' }];
    const { client, model } = await openAiWorld(script, { env, tools: [tool] });
    const { message } = (await complete(client, { tools: [locate] })).choices[0];
    const next = { tools: [locate], messages: [hello, message, resultFor(message.tool_calls[0])] };
    expect(await errorOf(client, next)).toMatchObject({ status: 429, retry: ['true', '7'] });
    expect((await complete(client, next)).choices[0].message.content).toBe('Done.');
    expect([calls.length, model.sent(2)]).toEqual([1, expect.stringContaining('refunded')]);
  });

  test("an answer that never fits names the client's field", async () => {
    const { client } = await openAiWorld([{ text: 'no' }]);
    expect(await errorOf(client, { response_format: { type: 'json_object' } })).toMatchObject({
      status: 422,
      param: 'response_format',
      message: expect.stringContaining('did not fit response_format'),
    });
  });

  test.each([{}, { thinking: 'Hm' }])('a model that says nothing after a tool is asked again: %j', async (blank) => {
    const { client } = await openAiWorld([{ calls: [call('current_time')] }, blank, { text: 'Noon.' }]);
    const { choices, usage } = await complete(client);
    expect([choices[0].message.content, usage.prompt_tokens]).toEqual(['Noon.', 30]);
  });

  test("silence that lasts is an error after the agent's tool, and an empty answer after the client's", async () => {
    const { client, model } = await openAiWorld([
      { calls: [call('current_time')] },
      {},
      {},
      { calls: [call('locate')] },
      {},
    ]);
    expect(await errorOf(client)).toMatchObject({ status: 400, code: 'empty_answer' });
    const { message } = (await complete(client, { tools: [locate] })).choices[0];
    const messages = [hello, message, resultFor(message.tool_calls[0])];
    expect((await complete(client, { tools: [locate], messages })).choices[0].finish_reason).toBe('stop');
    expect(model.requests).toHaveLength(6);
  });
});

test('a stream opens within a heartbeat while a tool runs, and its error is then not one to repeat', async () => {
  const clock = testClock();
  const finished = gate();
  const { tool, calls } = spyTool('slow', { behave: () => finished.opened });
  const { ask } = await openAiWorld([{ calls: [call('slow')] }, busy], {
    env: { ...env, HEARTBEAT_MS: '1000' },
    tools: [tool],
  });
  const asked = ask({ stream: true }).withResponse();
  await expect.poll(() => calls.length).toBe(1);
  clock.advance(1000);
  const { data, response } = await asked;
  expect(response.status).toBe(200);
  finished.open();
  await expect(data.toReadableStream().pipeTo(new WritableStream())).rejects.toMatchObject({
    type: 'invalid_request_error',
    code: 'provider_busy',
  });
});

test('a client that leaves before the status line cancels the run', async () => {
  const { client, api, model } = await openAiWorld([{ end: 'hang' }]);
  const leave = new AbortController();
  const asked = client.chat.completions.create(
    { model: 'helper', messages: [hello], stream: true },
    { signal: leave.signal },
  );
  await expect.poll(() => model.requests.length).toBe(1);
  leave.abort();
  await expect(asked).rejects.toThrow(/aborted/);
  await expect.poll(async () => (await api.get('/runs')).data[0].status).toBe('cancelled');
});

test('a run that is cancelled from elsewhere is not asked for again', async () => {
  const { ask, api, model } = await openAiWorld([{ end: 'hang' }]);
  const asked = ask({ stream: true }).catch((error) => error);
  await expect.poll(() => model.requests.length).toBe(1);
  await api.post(`/runs/${(await api.get('/runs')).data[0].id}/cancel`);
  expect(await asked).toMatchObject({ status: 400, code: 'cancelled' });
});
