import { expect, test } from 'vitest';
import { asHistory, connect, tool, user } from '../helpers/provider-calls.js';
import { eventFrame } from '../helpers/provider-frames.js';

const chunk = (delta, choice, more) =>
  `data: ${JSON.stringify({ choices: [{ index: 0, delta, ...choice }], ...more })}\n\n`;
const stream = (...chunks) => ({ raw: `${chunks.join('')}data: [DONE]\n\n` });
const answerTo = async (kind, turn) => (await connect(kind, [turn])).ask();
const STOP = { finish_reason: 'stop' };
const LONG = '1846203957712345679';

test("Gemini's wait is read from the body", async () => {
  const details = [{ '@type': 'QuotaFailure' }, { '@type': 'RetryInfo', retryDelay: '48.5s' }];
  const body = [{ error: { code: 429, message: 'You exceeded your current quota', details } }];
  await expect(answerTo('gemini', { status: 429, body })).rejects.toMatchObject({
    code: 'rate_limited',
    retryAfterMs: 48_500,
  });
});

// biome-ignore format: a table reads best with one row per line
test.each([
  ['anthropic', { status: 400, body: { error: { message: 'You have reached your specified API usage limits.' } } }, { code: 'provider_quota' }],
  ['groq', { status: 413, body: { error: { message: 'Request too large on tokens per minute: Limit 8000, Requested 9000' } } }, { code: 'context_overflow', contextWindow: 8000 }],
  ['groq', stream(chunk({ content: 'Ha' }), chunk({}, {}, { x_groq: { error: 'over_capacity' } })), { code: 'provider_unavailable' }],
  ['openrouter', stream(chunk({}, { ...STOP, native_finish_reason: 'MALFORMED_RESPONSE' })), { retryable: true }],
  ['responses', { raw: eventFrame('response.failed', { response: { error: { code: 'failed_to_download_image', message: 'No' } } }) }, { code: 'provider_rejected' }],
  ['responses', { raw: eventFrame('response.failed', { response: { error: { code: 'image_too_large', message: 'No' } } }) }, { code: 'provider_rejected' }],
])('failure %#, of %s', async (kind, turn, error) => {
  await expect(answerTo(kind, turn)).rejects.toMatchObject(error);
});

test('every dialect counts fresh, written and read tokens alike', async () => {
  const details = { cached_tokens: 10_000, cache_write_tokens: 1000 };
  const claude = {
    input_tokens: 100,
    cache_creation_input_tokens: 1000,
    cache_read_input_tokens: 10_000,
    output_tokens: 9,
  };
  const extras = { output_tokens_details: { thinking_tokens: 4 }, cache_creation: { ephemeral_1h_input_tokens: 600 } };
  const usage = { prompt_tokens: 11_100, completion_tokens: 9, prompt_tokens_details: details, cost: 0.25 };
  const response = { usage: { input_tokens: 11_100, output_tokens: 9, input_tokens_details: details } };
  const answers = await Promise.all([
    answerTo('openrouter', stream(chunk({}, STOP, { usage }))),
    answerTo('responses', { raw: eventFrame('response.completed', { response }) }),
    answerTo('anthropic', {
      raw: eventFrame('message_delta', { usage: { ...claude, ...extras } }) + eventFrame('message_stop'),
    }),
  ]);
  const common = { prompt: 11_100, completion: 9, cached: 10_000, cacheWrites: 1000 };
  expect(answers.map((answer) => answer.usage)).toMatchObject([
    { ...common, cost: 0.25 },
    common,
    { ...common, reasoning: 4, longCacheWrites: 600 },
  ]);
});

test("Mistral's thinking goes back, with its signature", async () => {
  const thought = (text, signature) =>
    chunk({ content: [{ type: 'thinking', thinking: [{ type: 'text', text }], signature }] });
  const { ask, lastBody } = await connect('mistral', [
    stream(thought('Let me '), thought('see.', 'SIG'), chunk({ content: 'Yes' }, STOP)),
  ]);
  const answer = await ask();
  await ask({ messages: [user('Go'), ...asHistory(answer), user('More')] });
  expect(answer.thinking).toBe('Let me see.');
  expect(lastBody().messages[1].content).toEqual([
    { type: 'thinking', thinking: [{ type: 'text', text: 'Let me see.' }], signature: 'SIG' },
    { type: 'text', text: 'Yes' },
  ]);
});

test('a call that comes whole, as an object, keeps every digit', async () => {
  const withId = (text) => text.replace('"ID"', LONG);
  const block = { type: 'tool_use', id: 'a', name: 'work', input: { id: 'ID' } };
  const start = eventFrame('message_start', { message: { content: [block], stop_reason: 'tool_use' } });
  const calls = [{ index: 0, id: 'a', function: { name: 'work', arguments: { id: 'ID' } } }];
  for (const [kind, turn] of [
    ['anthropic', { raw: withId(start) + eventFrame('message_stop') }],
    ['chat', stream(withId(chunk({ tool_calls: calls }, STOP)))],
  ]) {
    expect((await answerTo(kind, turn)).calls).toEqual([{ id: 'a', name: 'work', arguments: `{"id":${LONG}}` }]);
  }
});

test('Claude reads its own long integer back exactly', async () => {
  const { ask, model } = await connect('anthropic', [{ calls: [{ name: 'work', args: `{"id":${LONG}}` }] }]);
  const tools = [tool('work')];
  await ask({ tools, messages: [user('Go'), ...asHistory(await ask({ tools }))] });
  expect(model.requests[1].text).toContain(`"input":{"id":${LONG}}`);
});

test("Perplexity's list and OpenRouter's annotations are citations, and only web addresses are kept", async () => {
  const search_results = [
    { title: 'A', url: 'https://a.example/' },
    { title: 'B', url: 'javascript:alert(1)' },
  ];
  const listed = await answerTo(
    'chat',
    stream(chunk({ content: 'Hi' }, {}, { search_results }), chunk({}, STOP, { search_results })),
  );
  expect(listed.cited).toEqual([search_results[0], { title: 'B' }]);
  expect(
    (await answerTo('chat', stream(chunk({ content: 'Hi' }, STOP, { citations: ['https://c.example/'] })))).cited,
  ).toEqual([{ url: 'https://c.example/' }]);

  const cite = (start_index, end_index) => ({
    type: 'url_citation',
    url_citation: { url: 'https://d.example/', start_index, end_index },
  });
  const annotated = await answerTo(
    'openrouter',
    stream(chunk({ content: 'Hi', annotations: [cite(0, 2), cite(0, 0)] }, STOP)),
  );
  expect(annotated.cited).toEqual([{ url: 'https://d.example/', start: 0, end: 2 }, { url: 'https://d.example/' }]);
});
