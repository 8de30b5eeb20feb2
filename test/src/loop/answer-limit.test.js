import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { describe, expect, test } from 'vitest';
import { chatFrame } from '../../helpers/provider-frames.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { listen } from '../../helpers/web-server.js';
import { MODELS, serve, world } from '../../helpers/world.js';

const WORDS = 'loop '.repeat(2000);
const SMALL = { MAX_ANSWER_CHARS: '50000' };

/** A model that sends `piece(0)`, `piece(1)` and so on until it is hung up on. */
async function endless(piece, { status = 200, type = 'text/event-stream', ...options } = {}) {
  const model = { hangUps: 0 };
  function* pieces() {
    for (let n = 0; ; n++) yield piece(n);
  }
  const { url } = await listen((request, response) => {
    if (request.method !== 'POST') return response.writeHead(404).end();
    response.writeHead(status, { 'content-type': type });
    pipeline(Readable.from(pieces()), response).catch(() => model.hangUps++);
  });
  const api = await serve({ providers: { chat: { api: 'chat', baseUrl: url, models: ['m'] } } }, options);
  return { api, model };
}

const noticesIn = ({ steps }) => visible(steps, 'notice').map(({ code, content }) => `${code}: ${content}`);
const callFrame = (index, fields) => chatFrame({ tool_calls: [{ index, id: `c${index}`, function: fields }] });

test.each(MODELS)(
  '%s: an answer is kept up to the limit, charged for that, and can be talked on from',
  async (name) => {
    const { api, model } = await world([{ text: Array(20).fill(WORDS), end: 'hang' }, { text: 'ok' }], { env: SMALL });
    const run = await api.chat({ model: name, conversation_id: 'c', fallback_models: ['chat/other'] });
    expect(run).toMatchObject({ stop_reason: 'length', usage: { estimated: true } });
    expect(run.steps).toMatchObject([{ status: 'stopped', content: run.content }, { code: 'answer_cut' }]);
    expect(WORDS.repeat(5).startsWith(run.content)).toBe(true);
    expect(run.content.length).toBeGreaterThan(49_000);
    expect(run.usage.completion_tokens).toBe(Math.ceil(run.content.length / 4));
    await until(() => model.openSockets === 0);
    expect((await api.chat({ model: name, conversation_id: 'c' })).content).toBe('ok');
    expect(model.requests).toHaveLength(2);
  },
);

test.each([
  ['thinking', () => chatFrame({ reasoning_content: WORDS })],
  ['arguments', (n) => callFrame(0, n ? { arguments: WORDS } : { name: 'work' })],
  ['calls', (n) => callFrame(n, { name: 'work', arguments: '{}' })],
  ['steps', (n) => chatFrame(n % 2 ? { content: 'a' } : { reasoning_content: 'b' })],
  ['white space', () => chatFrame({ content: ' \n'.repeat(50) })],
  ['white space after thinking', (n) => chatFrame({ content: n ? ' \n'.repeat(50) : '<think>Hm</think>' })],
  ['empty events', () => chatFrame({}).repeat(100)],
])('an answer with no end of %s is cut off, and runs nothing', async (_, piece) => {
  const { tool, calls } = spyTool('work');
  const { api, model } = await endless(piece, { env: SMALL, tools: [tool] });
  const run = await api.chat();
  expect([run.stop_reason, noticesIn(run), calls]).toEqual([
    'length',
    ['answer_cut: chat/m wrote more than MAX_ANSWER_CHARS allows, and was cut off at about 50000 characters.'],
    [],
  ]);
  expect(visible(run.steps, 'tool_call').length).toBeLessThan(250);
  expect(resultsIn(run.steps).filter(({ code }) => code !== 'not_run')).toEqual([]);
  await until(() => model.hangUps === 1);
});

test.each([
  ['max_tokens', { max_tokens: 100 }, 'length', 200_800],
  ['max_total_tokens', { max_total_tokens: 1000 }, 'budget', 208_000],
  ['MAX_ANSWER_CHARS', {}, 'length', 4_000_000],
])('an answer far beyond %s is cut off', async (source, request, reason, chars) => {
  const { api } = await endless(() => chatFrame({ content: WORDS }));
  const run = await api.chat(request);
  expect([run.stop_reason, noticesIn(run)]).toEqual([reason, [expect.stringContaining(source)]]);
  expect(run.content.length).toBeLessThan(chars);
  expect(run.content.length).toBeGreaterThan(chars - 1000);
  expect((await api.get('/usage')).tokens_used).toBe(run.usage.total_tokens);
});

test('an answer far beyond the daily limit is cut off', async () => {
  const { api } = await endless(() => chatFrame({ content: WORDS }), { env: { DAILY_TOKENS_PER_OWNER: '10000' } });
  const run = await api.chat();
  expect(noticesIn(run)).toContainEqual(expect.stringMatching(/^answer_cut/));
  expect(run.content.length).toBeLessThan(280_000);
});

test('long thinking beside a small max_tokens, and a last call over the budget, come whole', async () => {
  const { api } = await world([{ thinking: Array(10).fill(WORDS), text: 'ok' }]);
  expect(await api.chat({ max_tokens: 10, max_total_tokens: 100 })).toMatchObject({
    stop_reason: 'stop',
    content: 'ok',
  });
});

test('one large delta of a provider of your own is cut too, between two characters', async () => {
  const mine = {
    async call(_, sink) {
      sink.text(`a${'🌍'.repeat(50_000)}`);
      sink.openCall('late', 'calculator');
      return { finish: 'stop' };
    },
  };
  const { api } = await world([], { env: SMALL, providers: { mine } });
  const run = await api.chat({ model: 'mine/m' });
  expect([run.stop_reason, run.content, run.steps.length]).toEqual(['length', `a${'🌍'.repeat(24_899)}`, 2]);
});

test('a summary without an end fails, and the run goes on without it', async () => {
  const { api } = await world(
    [{ text: Array(20).fill(WORDS), end: 'hang' }, { calls: [call('current_time')] }, { text: 'ok' }],
    {
      env: SMALL,
    },
  );
  const messages = ['user', 'assistant', 'user', 'assistant', 'user'].map((role) => ({ role, content: WORDS }));
  const run = await api.chat({ messages, compact_at_tokens: 5000 });
  expect([run.content, noticesIn(run)]).toEqual(['ok', [expect.stringMatching(/^compaction_failed.*was cut off/)]]);
});

describe('a response that has no end and no events', () => {
  const block = 'x'.repeat(500_000);

  test.each([
    ['one line', (n) => (n ? block : 'data: {"choices": "'), {}, /16 MB without an event/],
    ['comments', () => `: ${block}\n\n`, {}, /16 MB without an event/],
    ['plain JSON', (n) => (n ? `"${block}",\n` : '['), { type: 'application/json' }, /16 MB without an event/],
    ['an error', () => block, { status: 400, type: 'text/plain' }, /answered 400: "x{600}"/],
  ])('%s: is hung up on, and not asked for again', async (_, piece, response, message) => {
    const { api, model } = await endless(piece, response);
    const run = await api.chat({}, 'error');
    expect([run.content, run.retryable, run.steps]).toEqual([expect.stringMatching(message), false, []]);
    await until(() => model.hangUps === 1);
  });
});
