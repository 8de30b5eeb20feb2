import { describe, expect, test } from 'vitest';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const isSummaryCall = ({ body }) => JSON.stringify(body).includes('<transcript>');
const codes = (steps) => visible(steps, 'notice').map(({ code }) => code);
const OVERFLOW = {
  status: 400,
  body: { error: { type: 'invalid_request_error', code: 'context_length_exceeded', message: 'prompt is too long' } },
};

/** A model that counts each request, more tightly than the server estimates, and refuses what passes its window. */
function windowed(window, answer) {
  const stats = { overflows: 0, summaries: 0, answers: 0 };
  const script = (request) => {
    const prompt = Math.ceil(JSON.stringify(request.body).length / 3.6);
    if (prompt > window) {
      stats.overflows++;
      return OVERFLOW;
    }
    const turn = isSummaryCall(request) ? { text: `SUMMARY ${++stats.summaries}` } : answer(stats.answers++);
    return { ...turn, usage: { prompt, completion: 20 } };
  };
  return { stats, script };
}

const chatty = (turns) =>
  Array.from({ length: turns }, (_, n) => [
    { role: 'user', content: `Q${n} ${'q'.repeat(800)}` },
    { role: 'assistant', content: `A${n}` },
  ]).flat();

describe.each(MODELS)('%s', (name) => {
  test('200 iterations fit a window of 8,000 tokens, with every request valid', { timeout: 90_000 }, async () => {
    const { stats, script } = windowed(8000, (n) =>
      n < 199 ? { thinking: 'Next.', calls: [call('read', { n }), call('read')] } : { text: 'Done.' },
    );
    const tools = [spyTool('read', { repeatable: true, behave: () => 'word '.repeat(150) }).tool];
    const { api, model } = await world(script, { tools, models: { '*/m': { contextWindow: 8000 } } });
    const run = await api.chat({ model: name, system: 'THE SYSTEM', message: 'THE TASK', max_iterations: 200 });

    expect([run.content, run.iterations, run.messages.length, stats.overflows]).toEqual(['Done.', 200, 598, 0]);
    expect(codes(run.steps).length).toBeGreaterThan(10);
    expect(new Set(codes(run.steps))).toEqual(new Set(['compacted']));
    expect(run.token_count).toBe(20 * (200 + stats.summaries));
    for (const { body } of model.requests.filter((request) => !isSummaryCall(request))) {
      expect(['THE SYSTEM', 'THE TASK'].map((text) => JSON.stringify(body).includes(`"${text}"`))).toEqual([
        true,
        true,
      ]);
    }
    expect(JSON.stringify(model.requests.findLast(isSummaryCall).body)).toContain(`SUMMARY ${stats.summaries - 1}`);
  });

  test.each(['returned', 'thrown'])('three results of 250 kB are cut to a small window (%s)', async (how) => {
    const huge = 'x'.repeat(250_000);
    const { stats, script } = windowed(8000, (n) =>
      n < 2 ? { calls: [call('big'), call('big'), call('big')] } : { text: 'ok' },
    );
    const tools = [spyTool('big', { behave: () => (how === 'thrown' ? Promise.reject(new Error(huge)) : huge) }).tool];
    const { api, model } = await world(script, { tools, models: { [name]: { contextWindow: 8000 } } });
    expect([(await api.chat({ model: name })).content, stats.overflows]).toEqual(['ok', 0]);
    expect(model.sent(-1).match(/\[Cut: /g)).toHaveLength(3);
  });

  test('an overflow is answered by one compaction, and the caller gets the shorter history', async () => {
    const { stats, script } = windowed(4000, () => ({ text: 'ok' }));
    const { api, model } = await world(script);
    const rule = { role: 'system', content: 'A RULE' };
    const question = { role: 'user', content: 'THE QUESTION' };
    const run = await api.chat({ model: name, messages: [rule, ...chatty(20), question] });
    expect([codes(run.steps), run.iterations, stats.overflows]).toEqual([['compacted'], 1, 1]);
    expect([run.history[0], run.history[1].content, ...run.history.slice(-2)]).toMatchObject([
      rule,
      expect.stringContaining('SUMMARY'),
      question,
      { content: 'ok' },
    ]);

    expect((await api.chat({ model: name, messages: [...run.history, question] })).history).toBeUndefined();
    expect([stats.overflows, model.sent(-1).includes('Q0')]).toEqual([1, false]);
  });
});

test("size goes by the provider's count, and nothing is compacted after the final answer", async () => {
  const heavy = { usage: { prompt: 150_000, completion: 1 } };
  const { api, model } = await world((request) =>
    isSummaryCall(request) ? { text: 'SUMMARY' } : { text: 'ok', ...heavy },
  );
  expect(codes((await api.chat({ conversation_id: 'c' })).steps)).toEqual([]);
  expect(model.requests).toHaveLength(1);
  expect(codes((await api.chat({ conversation_id: 'c' })).steps)).toEqual(['compacted']);
});

test('a conversation stays whole, and later runs and branches reuse its summary', async () => {
  const { stats, script } = windowed(Infinity, () => ({ text: 'ok' }));
  const hooks = { beforeCompaction: ({ messages }) => `Mind the ${messages[0].role}.` };
  const { api, model } = await world(script, { hooks });
  const first = await api.chat({
    conversation_id: 'c',
    messages: [...chatty(10), { role: 'user', content: 'Now' }],
    compact_at_tokens: 1500,
  });
  expect([first.history, model.sent(0).includes('Mind the user.')]).toEqual([undefined, true]);
  for (const request of [{ message: 'Next' }, { message: undefined, parent_message_id: first.user_message_id }]) {
    await api.chat({ conversation_id: 'c', ...request });
    expect(model.sent(-1)).toMatch(/^(?!.*Q0).*SUMMARY 1.*Q9.*Now/);
  }
  expect([stats.summaries, (await api.get('/conversations/c/messages')).data.length]).toEqual([1, 22]);

  const { body } = await api.post('/conversations/c/compact');
  expect([codes(body.steps), body.iterations, body.token_count]).toEqual([['compacted'], 0, 20]);
  await api.chat({ conversation_id: 'c', message: 'Last' });
  expect(
    model.requests
      .at(-1)
      .body.messages.map(({ content }) => content)
      .join(),
  ).toMatch(/SUMMARY 2\W+Now,ok,Last$/);
  expect((await api.get('/conversations/c/runs')).data).toHaveLength(2);
});

test('a summary that fails is not tried again and again', async () => {
  const script = (request, n) =>
    isSummaryCall(request)
      ? { status: 400 }
      : n < 5
        ? { calls: [call('current_time')], usage: { prompt: 900, completion: 1 } }
        : { text: 'ok' };
  const { api, model } = await world(script);
  const run = await api.chat({ messages: chatty(3).slice(0, -1), compact_at_tokens: 100 });
  expect([codes(run.steps), run.content, model.requests.filter(isSummaryCall).length]).toEqual([
    ['compaction_failed'],
    'ok',
    1,
  ]);
});

test('an overflow that compaction does not cure ends the run', async () => {
  const { api, model } = await world((request) => (isSummaryCall(request) ? { text: 'SUMMARY' } : OVERFLOW));
  expect((await api.chat({ messages: chatty(3).slice(0, -1) }, 'error')).code).toBe('context_overflow');
  expect(model.requests.filter((request) => !isSummaryCall(request))).toHaveLength(2);
});

test('a summary that the caller will see is made without hidden results, and references outlive it', async () => {
  const turns = [[call('secret'), call('open', {}, 'r1')], [call('open')], [call('open', { of: '{{result:r1}}' })]];
  const { script } = windowed(Infinity, (n) => (turns[n] ? { calls: turns[n] } : { text: 'ok' }));
  const tools = [spyTool('secret', { visibility: 'name', behave: () => 'SECRET' }).tool, spyTool('open').tool];
  const { api, model } = await world(script, { tools });
  const run = await api.chat({ compact_at_tokens: 1, references: true });
  expect(JSON.stringify([model.requests.filter(isSummaryCall).map(({ body }) => body), run])).toMatch(
    /^(?!.*SECRET).*<transcript>/,
  );
  expect(resultsIn(run.steps).at(-1).content).toBe('open got {"of":"open got {}"}');
});

test('a message longer than one summary call is read to its end', async () => {
  const { api, model } = await world(windowed(8000, () => ({ text: 'ok' })).script, {
    models: { '*': { contextWindow: 8000 } },
  });
  await api.chat({ messages: [{ role: 'user', content: `${'word '.repeat(5000)}THE END` }, ...chatty(1).reverse()] });
  expect(JSON.stringify(model.requests.findLast(isSummaryCall).body)).toContain('THE END');
});

test('summary calls keep to the budget, and are not repeated where they gain nothing', async () => {
  const { stats, script } = windowed(Infinity, (n) => (n < 8 ? { calls: [call('current_time')] } : { text: 'ok' }));
  const { api } = await world(script);
  const poor = await api.chat({ messages: chatty(100).slice(0, -1), compact_at_tokens: 1000, max_total_tokens: 1000 });
  expect([poor.stop_reason, stats.summaries]).toEqual(['budget', 1]);
  expect(codes((await api.chat({ message: 'word '.repeat(5000), compact_at_tokens: 5000 })).steps)).toEqual([
    'compacted',
  ]);
});

test('a summary that did not cure an overflow is not kept', async () => {
  const { api, model } = await world((request) =>
    isSummaryCall(request) ? { text: 'SUMMARY' } : request.body.max_tokens ? OVERFLOW : { text: 'ok' },
  );
  await api.chat({ conversation_id: 'c', message: 'Order 4711' });
  await api.chat({ conversation_id: 'c', max_tokens: 99_999 }, 'error');
  await api.chat({ conversation_id: 'c' });
  expect(model.sent(-1)).toContain('Order 4711');
});

test('a message that would steer a compaction waits for it, and is answered', async () => {
  const mayEnd = gate();
  const { api, model } = await world((request) =>
    isSummaryCall(request) ? { text: 'SUMMARY', hold: mayEnd.opened } : { text: 'ok' },
  );
  await api.chat({ conversation_id: 'c', messages: chatty(2).slice(0, -1) });
  const compacting = api.post('/conversations/c/compact');
  await until(() => model.requests.length === 2);
  const steering = await api.open({ conversation_id: 'c', if_busy: 'steer' });
  mayEnd.open();
  expect([(await compacting).status, (await steering.end()).content]).toEqual([200, 'ok']);
});

test.each([
  [6000, []],
  [6001, [expect.stringContaining('compact_at_tokens is cut to 6000')]],
])('with a window of 8,000 tokens, a compact_at_tokens of %i has a notice if it is lowered', async (wish, notices) => {
  const { api } = await world([{ text: 'ok' }], { models: { '*/m': { contextWindow: 8000 } } });
  const { steps } = await api.chat({ compact_at_tokens: wish });
  expect(visible(steps, 'notice').map(({ content }) => content)).toEqual(notices);
});
