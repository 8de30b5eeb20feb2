import { expect, test } from 'vitest';
import { eventFrame } from '../../helpers/provider-frames.js';
import { visible } from '../../helpers/stream.js';
import { call, spyTool } from '../../helpers/tools.js';
import { folder, MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

/** What a vendor's cache goes by, in its order. */
const partsOf = ({ body }) => [body.tools, body.system, ...(body.messages ?? body.input)];
const tools = [spyTool('look').tool, spyTool('pay', { approval: true }).tool];

function expectEachToBeginWithTheLast(requests) {
  for (const [at, request] of requests.slice(1).entries()) {
    const before = partsOf(requests[at]);
    expect(partsOf(request).slice(0, before.length), `request ${at + 1}`).toEqual(before);
  }
}

test.each(MODELS)('%s: each request begins with the one before it', async (name) => {
  const model = await scriptedModel([
    { thinking: 'Hm', calls: [call('look')] },
    { thinking: 'Hm', calls: [call('pay')] },
    { text: 'Paid.' },
    { calls: [call('look')] },
    { text: '{}' },
  ]);
  const env = { DATABASE_URL: `sqlite:${folder()}/chat.db` };
  const common = { model: name, conversation_id: 'c', system: 'Be brief.', references: true, thinking: true };
  const response_schema = { type: 'object', description: 'THE SHAPE' };
  const first = await serve(model, { tools, env });
  const { run_id, pending } = await first.chat({ ...common, tools: ['pay', 'look'], context: { a: 1 } });
  await first.close();

  const api = await serve(model, { tools, env });
  await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  const again = { ...common, tools: ['look', 'pay'] };
  await api.chat({ ...again, context: { b: 2 }, response_schema });
  await api.chat({ ...again, response_schema });
  await api.chat({
    ...again,
    messages: [
      { role: 'system', content: 'Now in French.' },
      { role: 'user', content: 'More' },
    ],
  });

  expect(model.requests.length).toBe(7);
  expectEachToBeginWithTheLast(model.requests);
  expect(model.sent(-1)).toMatch(/context:a.*context:b.*THE SHAPE.*last JSON Schema.*Now in French/);
  expect(model.sent(-1).match(/THE SHAPE/g).length).toBe(1);
  expect(JSON.stringify(await api.get('/conversations/c'))).not.toContain('THE SHAPE');
});

test.each([
  [{ tools: ['look'] }, {}, { type: 'ephemeral' }],
  [{ tools: ['pay'] }, {}, { type: 'ephemeral', ttl: '1h' }],
  [{ tools: ['look'], step_mode: true }, {}, { type: 'ephemeral', ttl: '1h' }],
  [{ tools: ['pay'] }, { cache: 'short' }, { type: 'ephemeral' }],
  [{ tools: ['pay'] }, { cache: 'off' }, undefined],
])('a run with %j, of a model with %j, is marked %j', async (request, facts, mark) => {
  const { api, model } = await world([{ text: 'ok' }], { tools, models: { 'anthropic/*': facts } });
  await api.chat({ model: 'anthropic/m', ...request });
  expect(model.requests[0].body.cache_control).toEqual(mark);
});

test.each([
  [{}, ['1h', undefined, undefined, undefined, '1h', undefined]],
  [{ cache: 'long' }, Array(6).fill('1h')],
])('in a run that may wait, of a model with %j, the ends of the prompts last %j', async (facts, lifetimes) => {
  const script = (_, n) => (n < 5 ? { calls: [call('look', { n })] } : { text: 'ok' });
  const { api, model } = await world(script, { tools, models: { 'anthropic/*': facts } });
  await api.chat({ model: 'anthropic/m' });
  expect(model.requests.map(({ body }) => body.cache_control.ttl)).toEqual(lifetimes);
});

test.each([
  ['heeds that', { text: 'Enough.' }, ['auto', 'auto']],
  ['calls a tool all the same', { calls: [call('look')] }, ['auto', 'auto', 'none']],
])('at the cap Claude is asked for an answer in words, and %s', async (_, second, choices) => {
  const { api, model } = await world([{ calls: [call('look')] }, second, { text: 'Enough.' }], { tools });
  const run = await api.chat({ model: 'anthropic/claude-opus-5-6', max_iterations: 2, on_max_iterations: 'answer' });
  expect(run).toMatchObject({ content: 'Enough.', stop_reason: 'max_iterations', iterations: 2 });
  expect(model.requests.map(({ body }) => body.tool_choice.type)).toEqual(choices);
  expect(model.sent(1)).toContain('Answer now');
});

/** A long answer, from a Claude that says that it has cached the prompt. */
const cachedAnswer = {
  raw: [
    eventFrame('content_block_start', { index: 0, content_block: { type: 'text', text: 'OLD '.repeat(900) } }),
    eventFrame('message_delta', { usage: { input_tokens: 1, cache_creation_input_tokens: 3000, output_tokens: 900 } }),
    eventFrame('message_stop'),
  ].join(''),
};
const compacting = { model: 'anthropic/m', conversation_id: 'c', system: 'Be brief.', compact_at_tokens: 2000 };

test('a summary is asked for at the end of a cached prompt', async () => {
  const { api, model } = await world([cachedAnswer, { text: 'THE SUMMARY' }, { text: 'ok' }], { tools });
  expect((await api.chat(compacting)).usage.cache_write_tokens).toBe(3000);
  const run = await api.chat({ ...compacting, stop: 'END' });
  const [first, summary] = model.requests.map(({ body }) => body);
  expect([summary.tools.length, summary.system[0].text, summary.messages[0], summary.stop_sequences]).toEqual([
    first.tools.length,
    'Be brief.',
    first.messages[0],
    undefined,
  ]);
  expect(visible(run.steps, 'notice')).toMatchObject([{ code: 'compacted' }]);
  expect([model.sent(2).includes('THE SUMMARY'), model.sent(2).includes('OLD')]).toEqual([true, false]);
});

test('if the model calls a tool there, a transcript is summarised, and nothing of it is cached', async () => {
  const spy = spyTool('look');
  const script = [
    cachedAnswer,
    { text: 'Let me look.', calls: [call('look')] },
    { text: 'THE SUMMARY' },
    { text: 'ok' },
  ];
  const { api, model } = await world(script, { tools: [spy.tool] });
  await api.chat(compacting);
  await api.chat(compacting);
  expect(model.sent(2)).toContain('<transcript>');
  expect(model.sent(2)).not.toContain('cache_control');
  expect([model.sent(3).includes('THE SUMMARY'), spy.calls]).toEqual([true, []]);
});

test.each([
  [undefined, false],
  ['A SECRET', true],
])('with %s added by beforeRun, a summary for the caller is made of a transcript: %s', async (system, isTranscript) => {
  const calling = (id) => ({
    raw: cachedAnswer.raw.replace(
      'event: message_delta',
      `${eventFrame('content_block_start', { index: 1, content_block: { type: 'tool_use', id, name: 'look', input: {} } })}$&`,
    ),
  });
  const { api, model } = await world([calling('a'), calling('b'), { text: 'ok' }], {
    tools: [spyTool('look').tool],
    hooks: { beforeRun: () => ({ system }) },
  });
  await api.chat({ ...compacting, conversation_id: undefined });
  const summaries = model.requests.map((_, n) => model.sent(n)).filter((sent) => sent.includes('Summarise the'));
  expect([summaries[0].includes('<transcript>'), summaries.join().includes('A SECRET')]).toEqual([isTranscript, false]);
});
