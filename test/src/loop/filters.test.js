import { expect, test } from 'vitest';
import { BAD, user } from '../../helpers/guards.js';
import { call, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const refusedWith = (error, status = 400) => ({ status, body: { error } });

const AZURE = refusedWith({
  message: "The response was filtered due to the prompt triggering Azure OpenAI's content management policy.",
  type: null,
  param: 'prompt',
  code: 'content_filter',
  status: 400,
  innererror: { code: 'ResponsibleAIPolicyViolation' },
});

const ERRORS = {
  Azure: AZURE,
  OpenAI: refusedWith({
    message: 'Invalid prompt: your prompt was flagged as potentially violating our usage policy.',
    type: 'invalid_request_error',
    code: 'invalid_prompt',
  }),
  "OpenAI's cyber policy": refusedWith({ message: 'Flagged.', code: 'cyber_policy' }),
  DeepSeek: refusedWith({ message: 'Content Exists Risk', type: 'invalid_request_error' }),
  Alibaba: refusedWith({ message: 'Input data may contain inappropriate content.', code: 'data_inspection_failed' }),
};

/** A model whose filter reads the whole prompt. */
const filtering =
  (refusal, otherwise = () => ({ text: 'ok' })) =>
  (request) =>
    request.text.includes(BAD) ? refusal : otherwise(request);

const say = async (api, message, more) =>
  (await api.post('/chat', { conversation_id: 'c', message, stream: false, ...more })).body;

test.each(Object.keys(ERRORS))("%s: a filter's error does not block the next turn", async (vendor) => {
  const { api, model } = await world(filtering(ERRORS[vendor]));
  await say(api, 'First');
  expect(await say(api, BAD)).toMatchObject({
    code: 'provider_rejected',
    content: expect.stringContaining('content filter'),
  });
  expect([(await say(api, 'Second')).content, model.requests.length]).toEqual(['ok', 3]);
  expect(model.sent(2)).toMatch(/First.*left out.*Second/);
  expect((await api.get('/conversations/c/messages')).data[2]).toEqual(expect.objectContaining({ content: BAD }));
});

test.each(MODELS)('%s: nor does an answer that is refused midway', async (name) => {
  const { api, model } = await world(filtering({ text: 'Well, ', finish: 'refusal' }));
  expect((await say(api, BAD, { model: name })).stop_reason).toBe('refusal');
  expect([(await say(api, 'Second', { model: name })).content, model.sent(1).includes('Well, ')]).toEqual([
    'ok',
    false,
  ]);
});

test.each([
  ['an error', AZURE, true],
  ['a refused answer', { finish: 'refusal' }, false],
])('after %s for a result, the call is still known', async (_, refusal, keepsQuestion) => {
  const otherwise = ({ text }) =>
    text.includes('Second') ? { text: 'ok' } : { calls: [call('refund', { order: 7 })] };
  const { api, model } = await world(filtering(refusal, otherwise), {
    tools: [spyTool('refund', { behave: () => BAD }).tool],
  });
  await say(api, 'First');
  expect((await say(api, 'Second')).content).toBe('ok');
  expect([model.sent(2).includes('First'), model.sent(2)]).toEqual([
    keepsQuestion,
    expect.stringMatching(/order\\":7.*left out/),
  ]);
});

test('a refused message can be asked again of another model, and then stays', async () => {
  const { api, model } = await world(({ dialect }) => (dialect === 'chat' ? AZURE : { text: 'ok' }));
  const { user_message_id } = await say(api, BAD);
  await say(api, undefined, { parent_message_id: user_message_id, model: 'anthropic/m' });
  await say(api, 'Second', { model: 'anthropic/m' });
  expect([model.sent(1), model.sent(2)]).toEqual(Array(2).fill(expect.stringContaining(BAD)));
});

test('any other error leaves its message in the prompt', async () => {
  const { api, model } = await world([{ status: 400 }, { text: 'ok' }]);
  await say(api, 'First');
  await say(api, 'Second');
  expect(model.sent(1)).toContain('First');
});

test.each([
  ['an error', AZURE, []],
  ['a refusal', { finish: 'refusal' }, [{ role: 'assistant', content: '' }]],
])('a posted history goes on after %s, without the messages that got no answer', async (_, refusal, left) => {
  const { api, model } = await world(filtering(refusal));
  const messages = [user('First'), { role: 'assistant', content: 'ok' }, user(BAD), ...left, user('Second')];
  const { body } = await api.post('/v1/chat/completions', { model: 'chat/m', messages });
  expect([body.choices[0].message.content, model.sent(1)]).toEqual([
    'ok',
    expect.stringMatching(/First.*left out.*Second/),
  ]);
});

test('a posted history whose newest message is refused is tried at most once more', async () => {
  const { api, model } = await world(filtering(AZURE));
  await api.chat({ messages: [user('First'), user(BAD)] }, 'error');
  expect(model.requests.length).toBe(2);
});
