import { describe, expect, test } from 'vitest';
import { FORMATS } from '../../../src/log/entries.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { noticesIn, openStore } from '../../helpers/files.js';
import { BAD, PROTOCOLS, user, watchedWorld } from '../../helpers/guards.js';
import { resultsIn, textIn, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool, written } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const OK = { text: 'ok' };
const SPLIT = [`A ${BAD.slice(0, 4)}`, BAD.slice(4)];
const BLOCKED = { thinking: BAD, text: SPLIT, calls: [call('look', { q: BAD })], gapMs: 2 };
const isBad = ({ text, thinking, calls, sources }) => JSON.stringify([text, thinking, calls, sources]).includes(BAD);
const guard = { afterModelCall: (answer) => ({ deny: isBad(answer) && 'I cannot say.' }) };
const offered = ({ body }) => (body.tools ?? []).map((tool) => tool.function.name);

describe('beforeModelCall', () => {
  test('chooses the model, the tools and the tool choice for one call', async () => {
    const events = [];
    const verdicts = [{ model: 'chat/cheap', tools: ['a', 'b', 'unselected'], toolChoice: { name: 'b' } }, undefined];
    const beforeModelCall = (event) => verdicts[events.push(event) - 1];
    const tools = ['a', 'b', 'c', 'unselected'].map((name) => spyTool(name));
    const { api, model } = await world([{ calls: [call('b'), call('c')] }, OK], {
      tools: tools.map(({ tool }) => tool),
      hooks: { beforeModelCall },
    });
    const { steps } = await api.chat({ tools: ['a', 'b', 'c'] });
    expect(
      model.requests.map((request) => [request.body.model, offered(request), request.body.tool_choice?.function]),
    ).toEqual([
      ['cheap', ['a', 'b'], { name: 'b' }],
      ['m', ['a', 'b', 'c'], undefined],
    ]);
    expect([resultsIn(steps).map(({ code }) => code), tools[2].calls]).toEqual([[undefined, 'not_run'], []]);
    expect(events).toMatchObject([
      { iteration: 1, model: 'chat/m', tools: ['a', 'b', 'c'], messages: [user('Hello')], usage: { total_tokens: 0 } },
      { iteration: 2, model: 'chat/m', messages: { length: 4 }, usage: { total_tokens: 15 } },
    ]);
  });

  test("an agent's hook can only narrow what the global one has left", async () => {
    const { api, model } = await world([OK], {
      tools: ['a', 'b', 'c'].map((name) => spyTool(name).tool),
      hooks: { beforeModelCall: () => ({ tools: ['a', 'b'] }) },
      agents: { helper: { hooks: { beforeModelCall: () => ({ tools: ['b', 'c'] }) } } },
    });
    await api.chat({ agent: 'helper' });
    await api.chat();
    expect(model.requests.map(offered)).toEqual([['b'], ['a', 'b']]);
  });

  test('narrows deferred tools by their own names', async () => {
    const use = (name) => call('use_tool', { name, arguments: {} });
    const beforeModelCall = ({ iteration, tools }) => ({
      tools: iteration > 1 ? [] : tools.filter((name) => name !== 'b'),
    });
    const { api, model } = await world([{ calls: [use('a'), use('b')] }, OK], {
      tools: ['a', 'b'].map((name) => spyTool(name, { deferred: true }).tool),
      hooks: { beforeModelCall },
    });
    const { steps } = await api.chat({ tools: ['a', 'b'] });
    expect(resultsIn(steps).map(({ code }) => code)).toEqual([undefined, 'not_run']);
    expect(model.requests.map(offered)).toEqual([['find_tools', 'use_tool'], []]);
  });

  test('is not asked again for a retry or a fallback', async () => {
    let asked = 0;
    const { api, model } = await world([{ status: 429, headers: { 'retry-after': '0' } }, { status: 400 }, OK], {
      hooks: { beforeModelCall: () => ({ model: `chat/chosen${++asked}`, tools: [] }) },
    });
    await api.chat({ fallback_models: ['chat/spare'] });
    expect(model.requests.map(({ body }) => [body.model, body.tools])).toEqual(
      ['chosen1', 'chosen1', 'm'].map((name) => [name, undefined]),
    );
  });

  test.each([
    ['denies', () => ({ deny: 'Out of credit.' }), 'Out of credit.', 0],
    ['throws', () => Promise.reject(new Error('bug')), 'No answer can be given to this.', 1],
    ['names no model', () => ({ model: 'chat/' }), 'No answer can be given to this.', 1],
    [
      'forces a tool that it has taken away',
      () => ({ tools: [], toolChoice: { name: 'calculator' } }),
      'No answer can be given to this.',
      1,
    ],
  ])('that %s ends the run before the model is called', async (_, beforeModelCall, content, failures) => {
    const { api, model, logged } = await watchedWorld([OK], { hooks: { beforeModelCall } });
    expect([await api.chat(), model.requests]).toMatchObject([{ stop_reason: 'refusal', content }, []]);
    expect(logged('hook failed').map(({ hook }) => hook)).toEqual(Array(failures).fill('beforeModelCall'));
  });
});

describe('afterModelCall', () => {
  test.each(MODELS)('%s: an answer that passes is the same as without the hook', async (name) => {
    const script = [
      { thinking: 'Hm', text: ['A', 'B'], calls: [call('look', { q: 1 }, 'c1'), call('margin', { of: 2 }, 'c2')] },
      OK,
    ];
    const tools = [spyTool('look').tool, spyTool('margin', { visibility: 'name' }).tool];
    const events = [];
    const outcomes = [];
    for (const hooks of [{}, { afterModelCall: (event) => void events.push(event) }]) {
      const { api, model } = await world(script, { tools, hooks });
      const { steps, messages, usage } = await api.chat({ model: name });
      outcomes.push([steps.map(({ created_at, duration_ms, ...step }) => step), messages, usage, model.sent(1)]);
    }
    expect(outcomes[1]).toEqual(outcomes[0]);
    expect(events).toMatchObject([
      {
        iteration: 1,
        model: name,
        text: 'AB',
        thinking: 'Hm',
        calls: [{ name: 'look', args: { q: 1 } }, { arguments: '{"of":2}' }],
      },
      { iteration: 2, text: 'ok', calls: [] },
    ]);
  });

  test.each(Object.keys(PROTOCOLS))('%s: a blocked answer reaches nobody, and its tokens count', async (path) => {
    const look = spyTool('look');
    const { api, placesOf } = await watchedWorld([BLOCKED], {
      tools: [look.tool],
      agents: { helper: { hooks: guard } },
    });
    const { status, body } = await api.post(path, PROTOCOLS[path]([user('Hello')]));
    expect([status, body]).toEqual([200, expect.stringContaining('I cannot say.')]);
    const [{ id }] = (await api.get('/runs')).data;
    const run = await api.get(`/runs/${id}`);
    expect(run).toMatchObject({ stop_reason: 'refusal', content: 'I cannot say.', usage: { total_tokens: 15 } });
    expect([JSON.stringify([body, run]).includes(SPLIT[0]), placesOf(BAD), look.calls]).toEqual([false, [], []]);
  });

  test('nothing shows while the model writes or the hook thinks, on any node, and a cancel waits for neither', async () => {
    const asked = gate();
    const { api, start, placesOf } = await watchedWorld([BLOCKED], {
      hooks: { afterModelCall: () => never(asked.open()) },
    });
    const other = await start();
    const stream = await api.open();
    const followers = [await api.follow(stream.runId), await other.follow(stream.runId)];
    await asked.opened;
    expect((await other.get(`/runs/${stream.runId}`)).steps).toEqual([]);
    await api.cancel(stream.runId);
    for (const reader of [stream, ...followers])
      expect(await reader.end()).toMatchObject({ stop_reason: 'cancelled', steps: [], usage: { total_tokens: 15 } });
    expect(placesOf(BAD)).toEqual([]);
  });

  test.each([
    ['breaks off', { ...BLOCKED, end: 'eof' }, {}],
    ['is cut for its size', { text: Array(400).fill(BAD) }, { MAX_ANSWER_CHARS: '1000' }],
    [
      "is quoted in the provider's error",
      { status: 400, body: { error: { code: 'tool_use_failed', message: BAD } } },
      {},
    ],
  ])('an answer that %s is not shown', async (_, turn, env) => {
    const { api, placesOf } = await watchedWorld([turn], { hooks: guard, env: { PROVIDER_RETRIES: '0', ...env } });
    const { body } = await api.post('/chat', { message: 'Hello' });
    expect([body.includes(BAD), placesOf(BAD)]).toEqual([false, []]);
  });

  test.each([
    ['denies', guard.afterModelCall, 'compaction_failed', undefined],
    ['sends back', (answer) => (isBad(answer) ? { retry: 'Again.' } : undefined), 'compaction_failed', undefined],
    ['masks', ({ text, isSummary }) => isSummary && { text: text.replace(BAD, '***') }, 'compacted', 'About a ***'],
  ])('a summary for the caller that it %s reaches nobody as it was', async (_, afterModelCall, notice, summary) => {
    const { api, placesOf } = await watchedWorld([{ text: `About a ${BAD}` }, OK], { hooks: { afterModelCall } });
    const messages = [user('long '.repeat(2000)), { role: 'assistant', content: 'Yes' }, user('Go on')];
    const run = await api.chat({ messages, compact_at_tokens: 1000 });
    expect([run.content, run.steps[0].code, placesOf(BAD)]).toEqual(['ok', notice, []]);
    expect(JSON.stringify(run.history)?.match(/About a [\w*]+/)[0]).toBe(summary);
  });

  test('the next turn and a summary have the refund, and not the blocked text', async () => {
    const refund = spyTool('refund', { behave: () => 'Refunded order 7' });
    const { api, start, model, placesOf } = await watchedWorld([{ calls: [call('refund')] }, { text: SPLIT }, OK], {
      tools: [refund.tool],
      hooks: guard,
    });
    await api.chat({ conversation_id: 'c', message: 'Refund it' });
    await api.close();
    const restarted = await start();
    await restarted.chat({ conversation_id: 'c' });
    await restarted.post('/conversations/c/compact');
    expect([model.sent(2), model.sent(3)]).toEqual(
      Array(2).fill(expect.stringMatching(/Refund it.*Refunded order 7.*I cannot say/)),
    );
    expect([placesOf(BAD), refund.calls.length]).toEqual([[], 1]);
  });

  test.each(MODELS)('%s: replaced text takes the thinking with it, and leaves the calls', async (name) => {
    const look = spyTool('look');
    const { api, model, placesOf } = await watchedWorld([{ ...BLOCKED, calls: [call('look', { q: 1 })] }, OK], {
      tools: [look.tool],
      hooks: { afterModelCall: ({ text }) => ({ text: text.replace(BAD, '***') }) },
    });
    const { steps } = await api.chat({ model: name });
    expect([textIn(steps), visible(steps, 'thinking'), look.calls[0].args]).toEqual(['A ***ok', [], { q: 1 }]);
    expect([placesOf(BAD), model.sent(1)]).toEqual([[], expect.stringContaining('A ***')]);
  });

  test('it sees the real tool of a deferred call, and of one that was written as text', async () => {
    const seen = [];
    const afterModelCall = ({ calls }) => ({ text: `${seen.push(...calls.map(({ name, args }) => [name, args]))}` });
    const script = [
      { calls: [call('use_tool', { name: 'far', arguments: { n: 1 } })] },
      { text: written('near', { n: 2 }) },
      OK,
    ];
    const tools = [spyTool('far', { deferred: true }), spyTool('near')];
    const { api, model } = await world(script, { tools: tools.map(({ tool }) => tool), hooks: { afterModelCall } });
    await api.chat();
    expect(seen).toEqual([
      ['far', { n: 1 }],
      ['near', { n: 2 }],
    ]);
    expect(tools.map(({ calls }) => calls[0].args)).toEqual([{ n: 1 }, { n: 2 }]);
    expect(model.requests[1].body.messages.at(-2).tool_calls[0].function.name).toBe('use_tool');
  });

  test('a retry gives the model the feedback alone, and only until an answer is kept', async () => {
    const { api, model, placesOf } = await watchedWorld([BLOCKED, OK], {
      hooks: { afterModelCall: (answer) => (isBad(answer) ? { retry: 'Name no fish.' } : undefined) },
    });
    const done = await api.chat({ conversation_id: 'c' });
    await api.chat({ conversation_id: 'c' });
    expect(done).toMatchObject({ content: 'ok', iterations: 1, usage: { total_tokens: 30 } });
    expect(noticesIn(done.steps)).toEqual(['Trying again: the answer did not pass a check.']);
    expect([[0, 1, 2].map((n) => model.sent(n).includes('Name no fish.')), placesOf(BAD)]).toEqual([
      [false, true, false],
      [],
    ]);
  });

  test('retries are bounded', async () => {
    const { api, model } = await world([BLOCKED], { hooks: { afterModelCall: () => ({ retry: 'Again' }) } });
    expect([await api.chat(), model.requests.length]).toMatchObject([
      { stop_reason: 'refusal', usage: { total_tokens: 45 } },
      3,
    ]);
  });

  test('replaced text is what response_schema checks, and what onRunEnd gets as output', async () => {
    const { api, observed } = await watchedWorld([{ text: '{"n":1}' }], {
      hooks: { afterModelCall: () => ({ text: '{"n":2}' }) },
    });
    expect((await api.chat({ response_schema: { type: 'object' } })).output).toEqual({ n: 2 });
    expect(observed.at(-1)).toMatchObject({ hook: 'onRunEnd', output: { n: 2 } });
  });

  test.each([
    ['throws', ({ text }) => Promise.reject(new Error(`Cannot check ${text}`))],
    ['returns nonsense', ({ text }) => text],
    ['hangs', never],
  ])('a hook that %s denies, and is named in the log', async (_, fail) => {
    const clock = testClock();
    const asked = gate();
    const afterModelCall = (answer) => {
      asked.open();
      return fail(answer);
    };
    const { api, logged, placesOf } = await watchedWorld([BLOCKED], { hooks: { afterModelCall } });
    const stream = await api.open();
    await asked.opened;
    if (fail === never) clock.advance(MINUTE);
    expect((await stream.end()).stop_reason).toBe('refusal');
    expect([logged('hook failed'), placesOf(BAD)]).toMatchObject([
      [{ hook: 'afterModelCall', run_id: stream.runId }],
      [],
    ]);
  });

  test('a shutdown does not wait for it, and the next node asks the model again', async () => {
    const asked = gate();
    const { api, start, placesOf } = await watchedWorld([BLOCKED, OK], {
      hooks: { afterModelCall: () => never(asked.open()) },
    });
    const { runId } = await api.open();
    await asked.opened;
    await api.close();
    const done = await (await (await start({ hooks: guard })).follow(runId)).end();
    expect([done, placesOf(BAD)]).toMatchObject([{ content: 'ok', usage: { total_tokens: 30 } }, []]);
  });
});

test('only a run with one of the hooks is stored so that an older node leaves it alone', async () => {
  const { env, database } = await openStore();
  const names = ['beforeRun', 'beforeModelCall', 'afterModelCall', 'afterToolCall'];
  const agents = Object.fromEntries(names.map((name) => [name, { hooks: { [name]() {} } }]));
  const { api } = await world([OK], { env, agents });
  const formats = [];
  for (const agent of [...names, undefined]) {
    const { run_id } = await api.chat({ agent });
    const [{ entries }] = await database.all('SELECT entries FROM log WHERE run_id = ? AND position = 0', run_id);
    formats.push(JSON.parse(entries)[0].format);
  }
  expect(formats).toEqual([...names.map(() => FORMATS.guarded), 1]);
});
