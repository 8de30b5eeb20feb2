import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { resultsIn, textIn, until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

describe.each(MODELS)('%s', (name) => {
  test('thinks, calls tools side by side, and answers', async () => {
    const slowMayEnd = gate();
    const slow = spyTool('slow', { behave: () => slowMayEnd.opened });
    const { api, model } = await world(
      [
        {
          thinking: ['Two ', 'things.'],
          text: 'Looking.',
          calls: [call('slow'), call('calculator', { expression: '6*7' })],
        },
        { text: ['Forty', '-two.'] },
      ],
      { tools: [slow.tool] },
    );
    const stream = await api.open({ model: name });
    await stream.untilStep((step) => step.type === 'tool_result');
    slowMayEnd.open('slow is done');
    const run = await stream.end();

    expect(run.steps.map((step) => [step.type, step.iteration, step.name ?? step.content])).toEqual([
      ['thinking', 1, 'Two things.'],
      ['text', 1, 'Looking.'],
      ['tool_call', 1, 'slow'],
      ['tool_call', 1, 'calculator'],
      ['tool_result', 1, 'calculator'],
      ['tool_result', 1, 'slow'],
      ['text', 2, 'Forty-two.'],
    ]);
    expect(run).toMatchObject({
      stop_reason: 'stop',
      content: 'Forty-two.',
      iterations: 2,
      model: name,
      token_count: 10,
    });
    expect(run.usage).toMatchObject({ prompt_tokens: 20, total_tokens: 30 });
    expect(run.messages.slice(1).map(({ content }) => content)).toEqual(['slow is done', '42', 'Forty-two.']);
    expect(model.sent(1)).toMatch(/slow is done.*"42"/);
  });

  test.each(['length', undefined])('arguments that are cut short never run (finish: %s)', async (finish) => {
    const search = spyTool('search');
    const { api } = await world([{ calls: [call('search', '{"q":"ab')], finish }, { text: 'Sorry.' }], {
      tools: [search.tool],
    });
    const run = await api.chat({ model: name });
    expect(search.calls).toEqual([]);
    expect(resultsIn(run.steps)[0]).toMatchObject({
      code: 'invalid_arguments',
      content: expect.stringMatching(finish ? /cut short/ : /not valid JSON/),
    });
    expect(run.messages[0].tool_calls[0].function.arguments).toBe('{}');
  });

  test('text split inside a character, or holding NUL, arrives whole', async () => {
    const echo = spyTool('echo');
    const text = 'ь北🌍\u0000';
    const { api } = await world([{ text: text.split(''), calls: [call('echo', { text })] }, { text: 'ok' }], {
      tools: [echo.tool],
    });
    const run = await api.chat({ model: name });
    expect([run.steps[0].content, echo.calls[0].args.text]).toEqual([text, text]);
    expect((await api.get(`/runs/${run.run_id}`)).steps).toEqual(run.steps);
  });

  test('the closing call at the cap has tools off, and may be empty', async () => {
    const { api, model } = await world([{ calls: [call('current_time')] }, {}]);
    const run = await api.chat({ model: name, max_iterations: 2, on_max_iterations: 'answer' });
    expect(run).toMatchObject({ stop_reason: 'max_iterations', content: '' });
    expect(JSON.stringify(model.requests[1].body.tool_choice)).toContain('none');
  });
});

test('signed thinking returns to its maker through a client, and goes to no other provider', async () => {
  const { api, model } = await world([{ thinking: 'A secret plan', calls: [call('current_time')] }, { text: 'ok' }]);
  const question = { role: 'user', content: 'Hello' };
  const run = await api.chat({ model: 'anthropic/m', messages: [question] });
  const signed = model.requests[1].body.messages[1].content[0];
  expect(signed).toMatchObject({ type: 'thinking', thinking: 'A secret plan', signature: expect.stringMatching(/./) });

  const messages = [question, ...run.messages, question];
  await api.chat({ model: 'anthropic/m', messages });
  expect(model.requests[2].body.messages[1].content[0]).toEqual(signed);
  for (const other of ['chat/m', 'responses/m']) {
    await api.chat({ model: other, messages });
    expect(model.sent(-1)).not.toMatch(/secret plan/);
  }
});

test('the iteration cap ends with an error, and a history that can be posted again', async () => {
  const again = spyTool('again');
  const { api, model } = await world([{ calls: [call('again')] }], { tools: [again.tool] });
  const run = await api.chat({ max_iterations: 2 }, 'error');
  expect([run.code, run.retryable, again.calls.length]).toEqual(['max_iterations', false, 1]);
  expect(resultsIn(run.steps).map(({ code }) => code)).toEqual([undefined, 'not_run']);
  expect(run.messages.map(({ role }) => role)).toEqual(['assistant', 'tool', 'assistant', 'tool']);
  expect(model.requests).toHaveLength(2);
});

test('a call that the output limit cut before its first argument does not run', async () => {
  const wipe = spyTool('wipe');
  const { api } = await world([{ calls: [call('wipe', '')], finish: 'length' }, { text: 'ok' }], {
    tools: [wipe.tool],
  });
  expect(resultsIn((await api.chat()).steps)[0].code).toBe('invalid_arguments');
  expect(wipe.calls).toEqual([]);
});

test('whatever goes wrong with a tool is a result, and the run goes on', async () => {
  const hangs = spyTool('hangs', { behave: never, timeoutMs: 20 });
  const circular = {};
  circular.self = circular;
  const tools = [
    hangs.tool,
    spyTool('throws', { behave: () => Promise.reject('out of paper') }).tool,
    spyTool('binary', { behave: () => Buffer.alloc(9) }).tool,
    spyTool('circular', { behave: () => circular }).tool,
    spyTool('typed', { parameters: z.object({ count: z.int() }) }).tool,
    spyTool('plain', { parameters: { type: 'object', required: ['id'] } }).tool,
  ];
  const names = tools.map(({ name }) => name);
  const calls = [...names.map((name) => call(name)), call('calculator', { expression: '1' }), call('plain', '[1]')];
  const { api } = await world([{ calls }, { text: 'ok' }], { tools });
  const run = await api.chat({ tools: names });
  expect(resultsIn(run.steps).map(({ code, content, may_have_run }) => [code, content, may_have_run])).toEqual([
    ['timeout', expect.stringContaining('20 ms'), true],
    ['failed', 'out of paper', undefined],
    ['failed', expect.stringContaining('9 bytes'), undefined],
    ['failed', expect.stringContaining('JSON'), undefined],
    ['invalid_arguments', expect.stringContaining('count'), undefined],
    ['invalid_arguments', expect.stringContaining("'id'"), undefined],
    ['unknown_tool', expect.stringContaining('calculator'), undefined],
    ['invalid_arguments', expect.stringContaining('object'), undefined],
  ]);
  expect(hangs.calls[0].context.signal.aborted).toBe(true);
  expect(run.content).toBe('ok');
});

test.each(['returned', 'thrown'])('huge results are cut for the model, each and in all (%s)', async (how) => {
  const huge = 'x'.repeat(250_000);
  const big = spyTool('big', { behave: () => (how === 'thrown' ? Promise.reject(new Error(huge)) : huge) });
  const calls = (count) => ({ calls: Array.from({ length: count }, () => call('big')) });
  const { api, model } = await world([calls(1), calls(8), { text: 'ok' }], { tools: [big.tool] });
  const run = await api.chat();
  const read = model.requests[2].body.messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
  expect(read.map((content) => /x{100,}/.exec(content)[0].length)).toEqual([50_000, ...Array(8).fill(25_000)]);
  expect(read[0]).toMatch(/\[Cut: .* 250000 characters\.\]$/);
  expect(resultsIn(run.steps)[0].content).toBe(huge);
});

test('no more tools run at once than MAX_PARALLEL_TOOLS, each with its own key', async () => {
  const mayEnd = gate();
  const wait = spyTool('wait', { behave: () => mayEnd.opened });
  const calls = Array.from({ length: 5 }, () => call('wait'));
  const { api } = await world([{ calls }, { text: 'ok' }], { tools: [wait.tool], env: { MAX_PARALLEL_TOOLS: '2' } });
  const stream = await api.open();
  await until(() => wait.calls.length >= 2);
  await api.get('/health');
  expect(wait.calls).toHaveLength(2);
  mayEnd.open();
  await stream.end();
  expect(new Set(wait.calls.map(({ context }) => context.idempotencyKey)).size).toBe(5);
});

test("a secret is blanked in a tool's progress, also where the report is cut", async () => {
  const secret = 'secret-CANARY-0123456789';
  const { tool } = spyTool('work', { behave: (_, { progress }) => progress(`${'.'.repeat(985)}${secret}`) });
  const { api } = await world([{ calls: [call('work')] }, { text: 'ok' }], {
    tools: [tool],
    env: { A_SECRET: secret },
  });
  expect((await api.chat()).steps[0].progress.message).toBe(`${'.'.repeat(985)}[secret]`);
});

test.each([
  ['returns', (text) => text],
  ['throws', (text) => Promise.reject(new Error(text))],
])('a secret is blanked where the text that a tool %s is cut', async (_, give) => {
  const secret = 'secret-CANARY-0123456789';
  const { tool } = spyTool('work', { behave: () => give(`${'.'.repeat(1_999_985)}${secret}${'.'.repeat(99)}`) });
  const { api } = await world([{ calls: [call('work')] }, { text: 'ok' }], {
    tools: [tool],
    env: { A_SECRET: secret },
  });
  expect(resultsIn((await api.chat()).steps)[0].content.slice(1_999_985)).toMatch(/^\[secret\]\.{7}\n\[Cut: /);
});

test("a tool's progress shows on its call, and a flood of it is thinned", async () => {
  const behave = (_, { progress }) => {
    for (let done = 1; done <= 1000; done++) progress({ progress: done, total: 1000 });
  };
  const { api } = await world([{ calls: [call('count')] }, { text: 'ok' }], {
    tools: [spyTool('count', { behave }).tool],
  });
  const { events } = await api.chat();
  expect(events.flatMap(({ data }) => data.step?.progress?.progress ?? [])).toEqual([1, 1000]);
});

test('empty and repeated call ids are replaced', async () => {
  const calls = ['same', 'same', ''].map((id) => call('current_time', {}, id));
  const { api } = await world([{ calls }, { calls }, { text: 'ok' }]);
  const ids = visible((await api.chat({ model: 'anthropic/m' })).steps, 'tool_call').map((step) => step.tool_call_id);
  expect([ids[0], new Set(ids.filter(Boolean)).size]).toEqual(['same', 6]);
});

test('a forced tool choice holds for the first call only, and "none" is enforced', async () => {
  const { api, model } = await world((_, n) => (n % 2 ? { text: 'ok' } : { calls: [call('current_time')] }));
  await api.chat({ tool_choice: { name: 'current_time' } });
  expect(model.requests.map(({ body }) => body.tool_choice?.function?.name)).toEqual(['current_time', undefined]);
  expect(resultsIn((await api.chat({ tool_choice: 'none' })).steps)[0].code).toBe('not_run');
});

test('a setting that the API cannot take is reported once', async () => {
  const { api } = await world([{ calls: [call('current_time')] }, { text: 'ok' }]);
  const { steps } = await api.chat({ model: 'anthropic/m', temperature: 0.2 });
  expect(visible(steps, 'notice')).toMatchObject([
    { code: 'setting_ignored', content: expect.stringContaining('temperature') },
  ]);
});

test.each([
  [{ text: 'Half a', finish: 'length' }, 'length'],
  [{ text: 'No.', finish: 'refusal' }, 'refusal'],
  [{ text: '' }, 'empty'],
])('%o stops with %s', async (turn, reason) => {
  const { api } = await world([turn]);
  const run = await api.chat();
  expect([run.stop_reason, textIn(run.steps)]).toEqual([reason, turn.text]);
});
