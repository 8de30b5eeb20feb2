import { describe, expect, test } from 'vitest';
import { createEngine } from '../../../app/index.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { pdf } from '../../helpers/documents.js';
import { asking, byId, inline, NO_FILES, openStore, upload } from '../../helpers/files.js';
import { BAD, PROTOCOLS, user, watchedWorld } from '../../helpers/guards.js';
import { until } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { BASE_ENV, scriptedModel, world } from '../../helpers/world.js';

const OK = [{ text: 'ok' }];
const DENIED = { status: 403, body: { error: { code: 'input_denied', message: 'Not here.' } } };
const locate = { type: 'function', function: { name: 'locate', parameters: { type: 'object' } } };
const guard = { beforeRun: ({ text }) => ({ deny: text.match(BAD) && 'Not here.' }) };

const masked = (value) => JSON.parse(JSON.stringify(value).replaceAll(BAD, '***'));
const mask = { beforeRun: ({ input }) => ({ input: masked(input) }) };

describe('a denial', () => {
  test.each(Object.keys(PROTOCOLS))('%s: of any message is a 403, and leaves nothing', async (path) => {
    const { api, placesOf } = await watchedWorld(OK, { agents: { helper: { hooks: guard } } });
    const { status, body } = await api.post(path, PROTOCOLS[path]([user(`A ${BAD}`), user('Harmless')]));
    expect([status, JSON.stringify(body)]).toEqual([403, expect.stringContaining('Not here.')]);
    expect([placesOf(BAD), (await api.get('/runs')).data]).toEqual([[], []]);
    await api.post(path, PROTOCOLS[path]([user('A goldfish')]));
    await until(() => placesOf('goldfish').length === 3);
  });

  test('is thrown by the engine', async () => {
    const { providers } = await scriptedModel(OK);
    const engine = await createEngine({
      providers,
      hooks: guard,
      env: { ...BASE_ENV, DATABASE_URL: 'sqlite::memory:' },
    });
    await expect(engine.chat({ message: BAD })).rejects.toMatchObject({ code: 'input_denied', status: 403 });
    await engine.close();
  });

  test.each([
    ['a text file', () => ({ messages: asking(inline('a.txt', 'text/plain', `A ${BAD}`)) })],
    ['a PDF', () => ({ messages: asking(inline('a.pdf', 'application/pdf', pdf([`A ${BAD}`]))) })],
    ["a file's name", () => ({ messages: asking(inline(`${BAD}.txt`, 'text/plain', 'Hello')) })],
    ["the request's system prompt", () => ({ message: 'Hello', system: BAD })],
    [
      "a made-up call's name",
      () => ({ messages: [{ role: 'assistant', tool_calls: [{ id: 'a', function: { name: BAD } }] }, user('Go on')] }),
    ],
    ['a made-up answer', () => ({ messages: [user('Hi'), { role: 'assistant', content: BAD }, user('Go on')] })],
  ])('of %s leaves nothing', async (_, request) => {
    const { api, placesOf } = await watchedWorld(OK, { hooks: guard });
    expect(await api.post('/chat', { conversation_id: 'c', ...request() })).toMatchObject(DENIED);
    expect([placesOf(BAD), (await api.get('/files')).data, (await api.get('/conversations')).data]).toEqual([
      [],
      [],
      [],
    ]);
  });

  test('of an upload, or of bytes that the owner has already, goes by their text', async () => {
    const { api, model } = await world(OK, { hooks: guard });
    const { body: file } = await upload(api, 'a.txt', BAD);
    for (const part of [byId(file.id), inline('b.txt', 'text/plain', BAD)])
      expect(await api.post('/chat', { messages: asking(part) })).toMatchObject(DENIED);
    expect(model.requests).toEqual([]);
  });

  test('stores no row of a file', async () => {
    const { env, fileRows } = await openStore();
    const { api } = await world(OK, { hooks: guard, env });
    await api.post('/chat', { messages: [user(BAD), ...asking(inline('a.txt', 'text/plain', 'Harmless'))] });
    expect(await fileRows()).toEqual(NO_FILES);
  });

  test("of a steering message goes by the steered run's agent, whichever the request names", async () => {
    const held = gate();
    const { api, placesOf } = await watchedWorld([{ text: 'One', hold: held.opened }, ...OK], {
      agents: { helper: { hooks: guard }, lax: {} },
    });
    const stream = await api.open({ conversation_id: 'c', agent: 'helper' });
    for (const agent of ['helper', 'lax', undefined])
      expect(await api.post('/chat', { conversation_id: 'c', if_busy: 'steer', message: BAD, agent })).toMatchObject(
        DENIED,
      );
    held.open();
    expect([(await stream.end()).content, placesOf(BAD)]).toEqual(['One', []]);
  });

  test('of what comes with a resume leaves the run as it was', async () => {
    const { api, placesOf } = await watchedWorld([{ calls: [call('locate'), call('pay')] }, ...OK], {
      hooks: guard,
      tools: [spyTool('pay', { approval: true }).tool],
    });
    const { run_id } = await api.chat({ tools: ['pay', locate] });
    const [result, approval] = [
      { step_id: 'step-0', result: 'Tartu' },
      { step_id: 'step-1', approve: true },
    ];
    for (const request of [
      { message: BAD },
      { answers: [result, approval], message: BAD },
      { answers: [{ ...result, result: { city: BAD } }] },
      { answers: [{ ...approval, approve: false, reason: BAD }] },
    ])
      expect(await api.post(`/runs/${run_id}/resume`, request)).toMatchObject(DENIED);
    expect([(await api.resume(run_id, { answers: [result, approval] })).content, placesOf(BAD)]).toEqual(['ok', []]);
  });
});

describe('a client that posts its whole history', () => {
  const others = Object.keys(PROTOCOLS).filter((path) => path !== '/chat');

  test.each(others)('%s: goes on after a denial, on any node, without the denied words', async (path) => {
    const { api, model, start, placesOf } = await watchedWorld(OK, { hooks: guard });
    const other = await start();
    const history = [user('First'), { role: 'assistant', content: 'ok' }];
    const say = async (node, text) => {
      history.push(user(text));
      const { status } = await node.post(path, PROTOCOLS[path](history));
      if (status === 200) history.push({ role: 'assistant', content: 'ok' });
      return status;
    };
    const statuses = [];
    for (const [at, text] of [BAD, BAD, 'Second', `Another ${BAD}`, 'Third'].entries())
      statuses.push(await say(at % 2 ? api : other, text));
    expect([statuses, placesOf(BAD)]).toEqual([[403, 403, 200, 403, 200], []]);
    expect(model.requests.at(-1).body.messages.map(({ content }) => content)).toEqual([
      'First',
      'ok',
      'Second',
      'ok',
      'Third',
    ]);
  });

  test('goes on in a stored conversation too', async () => {
    const { api, placesOf } = await watchedWorld(OK, { hooks: guard });
    const post = (...texts) =>
      api.post('/ai-sdk/chat', { ...PROTOCOLS['/ai-sdk/chat'](texts.map(user)), conversation_id: 'c' });
    expect([(await post(BAD)).status, (await post(BAD, 'Hello')).status]).toEqual([403, 200]);
    expect([(await api.get('/conversations/c')).title, placesOf(BAD)]).toEqual(['Hello', []]);
  });

  test('loses no message that the hook has come to pass', async () => {
    let isOpen = false;
    const { api, model } = await watchedWorld(OK, { hooks: { beforeRun: () => ({ deny: !isOpen }) } });
    await api.post('/v1/chat/completions', { model: 'helper', messages: [user('First')] });
    isOpen = true;
    await api.post('/v1/chat/completions', { model: 'helper', messages: [user('First'), user('Second')] });
    expect(model.sent(0)).toMatch(/First.*Second/);
  });

  async function atACall(hooks) {
    const seen = [];
    const beforeRun = (event) => {
      seen.push(event.input.map(({ content }) => content));
      return hooks.beforeRun(event);
    };
    const watched = await watchedWorld([{ calls: [call('locate')] }, ...OK], { hooks: { beforeRun } });
    const post = (...messages) =>
      watched.api.post('/v1/chat/completions', { model: 'helper', tools: [locate], messages });
    const { message } = (await post(user('Hello'))).body.choices[0];
    const result = (content) => ({ role: 'tool', tool_call_id: message.tool_calls[0].id, content });
    return { ...watched, seen, post, message, result };
  }

  test('is asked only about what is new in a later leg, and not again for a repeat', async () => {
    const { seen, post, message, result } = await atACall(guard);
    for (const _ of [1, 2])
      expect((await post(user('Hello'), message, result('Tartu'), user('And?'))).status).toBe(200);
    expect(seen).toEqual([['Hello'], ['Tartu', 'And?']]);
  });

  test('cannot slip words in by a result, a later message or a rewrite, and goes on without a denied result', async () => {
    const { post, message, result, placesOf, model } = await atACall(guard);
    for (const messages of [
      [user('Hello'), message, result('Tartu'), user(BAD)],
      [user(`Edited ${BAD}`), message, result('Tartu')],
      [user('Hello'), message, result(BAD)],
    ])
      expect((await post(...messages)).status).toBe(403);
    expect((await post(user('Hello'), message, result(BAD), user('Never mind'))).status).toBe(200);
    expect([placesOf(BAD), model.sent(1)]).toEqual([[], expect.stringMatching(/result was withheld.*Never mind/)]);
  });

  test('cannot slip them in where it branches off a run that has ended', async () => {
    const { post, message, result, placesOf } = await atACall(guard);
    await post(user('Hello'), message, result('Tartu'));
    expect([(await post(user('Hello'), message, result(BAD))).status, placesOf(BAD)]).toEqual([403, []]);
  });

  test('has each part of a leg replaced in its place', async () => {
    const { post, message, result, placesOf, model } = await atACall(mask);
    await post(user(`Edited ${BAD}`), message, result(`In ${BAD}`), user(`And ${BAD}`));
    const contents = model.requests[1].body.messages.map(({ content }) => content);
    expect([contents, placesOf(BAD)]).toEqual([['Edited ***', null, 'In ***', 'And ***'], []]);
  });

  test('with previous_response_id, is asked only about the new input', async () => {
    const seen = [];
    const { api } = await watchedWorld(OK, { hooks: { beforeRun: ({ text }) => void seen.push(text) } });
    const { body } = await api.post('/v1/responses', { model: 'helper', input: 'First' });
    await api.post('/v1/responses', { model: 'helper', input: 'Second', previous_response_id: body.id });
    expect(seen).toEqual(['First', 'Second']);
  });
});

describe('what it adds', () => {
  test("the agent's hook follows the global one, and sees its work", async () => {
    const events = [];
    const look = spyTool('look');
    const ofAgent = (event) => {
      events.push(event);
      return { system: 'Likes tea.', context: { plan: 'gold' } };
    };
    const { api, model, placesOf } = await watchedWorld([{ calls: [call('look')] }, ...OK], {
      tools: [look.tool],
      hooks: { beforeRun: ({ input }) => ({ input: masked(input), system: 'Be brief.', context: { name: 'Jo' } }) },
      agents: { helper: { system: 'You help {{name}}.', locked: ['system'], hooks: { beforeRun: ofAgent } } },
    });
    const { run_id } = await api.chat({ agent: 'helper', message: `A ${BAD}`, context: { plan: 'forged', page: 1 } });
    expect(events).toMatchObject([{ runId: run_id, agent: 'helper', text: 'A ***', context: { name: 'Jo' } }]);
    expect(model.requests[1].body.messages[0].content).toBe('You help Jo.\n\nBe brief.\n\nLikes tea.');
    expect([look.calls[0].context.context, placesOf(BAD)]).toEqual([{ name: 'Jo', plan: 'gold', page: 1 }, []]);
  });

  test('a file is stored as the text that the hook gave it, and otherwise as it came', async () => {
    const { api, model, placesOf } = await watchedWorld(OK, { hooks: mask });
    const files = [inline('a.txt', 'text/plain', `A ${BAD}`), inline('b.pdf', 'application/pdf', pdf(['Plain']))];
    await api.chat({ messages: asking(...files) });
    expect([model.sent(0), placesOf(BAD)]).toEqual([expect.stringMatching(/A \*\*\*.*application\/pdf/), []]);
  });

  test('holds for steering and for a resume', async () => {
    const beforeRun = ({ input, text }) => ({ input: masked(input), system: `Recalled for ${masked(text)}.` });
    const { api, model, placesOf } = await watchedWorld([{ calls: [call('current_time')] }], { hooks: { beforeRun } });
    const { run_id } = await api.chat({ step_mode: true, conversation_id: 'c' });
    await api.resume(run_id, { message: `Resume ${BAD}` });
    await api.chat({ conversation_id: 'c', if_busy: 'steer', message: `Steer ${BAD}` });
    const ends = model.requests.map(({ body }) => [body.messages[0].content, body.messages.at(-1).content]);
    expect(ends).toEqual(['Hello', 'Resume ***', 'Steer ***'].map((text) => [`Recalled for ${text}.`, text]));
    expect(placesOf(BAD)).toEqual([]);
  });

  test('is asked for when an answer is regenerated, with no input', async () => {
    const beforeRun = ({ input }) => ({ input, system: `${input.length} new.` });
    const { api, model } = await world(OK, { hooks: { beforeRun } });
    const { user_message_id } = await api.chat({ conversation_id: 'c' });
    await api.chat({ conversation_id: 'c', messages: [], parent_message_id: user_message_id });
    expect(model.requests[1].body.messages).toEqual([{ role: 'system', content: '0 new.' }, user('Hello')]);
  });

  test('lasts through the legs of a run', async () => {
    const beforeRun = ({ input }) =>
      input[0].role === 'user' ? { system: 'Likes tea.', context: { name: 'Jo' } } : {};
    const { api, model } = await world([{ calls: [call('locate')] }, ...OK], {
      agents: { helper: { system: 'Help {{name}}.', hooks: { beforeRun } } },
    });
    const post = (...messages) => api.post('/v1/chat/completions', { model: 'helper', tools: [locate], messages });
    const { message } = (await post(user('Hi'))).body.choices[0];
    await post(user('Hi'), message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'Tartu' });
    expect(model.requests[1].body.messages[0].content).toBe('Help Jo.\n\nLikes tea.');
  });
});

test('an idempotent repeat is not asked again, even while the first waits for its verdict', async () => {
  const [asked, verdict] = [[], gate()];
  const beforeRun = ({ text }) => {
    asked.push(text);
    return verdict.opened;
  };
  const { api } = await world([{ calls: [call('current_time')] }, ...OK], { hooks: { beforeRun } });
  const twice = (key, send) => Promise.all([1, 2].map(() => send(api.with({ 'idempotency-key': key }))));
  const starts = twice('a', (keyed) => keyed.chat({ step_mode: true }));
  await until(() => asked.length > 0);
  await api.get('/health');
  verdict.open();
  const [first, second] = await starts;
  await twice('b', (keyed) => keyed.resume(first.run_id, { message: 'More' }));
  expect([asked, second.run_id]).toEqual([['Hello', 'More'], first.run_id]);
});

test.each([
  ['denied', guard, 403, []],
  ['masked', mask, 200, [{ to: '***' }]],
  ['dropped', { beforeRun: () => ({ input: [user('Pay')] }) }, 200, []],
])("an approver's edit of the arguments can be %s", async (_, hooks, status, paid) => {
  const seen = [];
  const pay = { name: 'pay', approval: true, parameters: { type: 'object' }, execute: (args) => seen.push(args) };
  const { api, placesOf } = await watchedWorld([{ calls: [call('pay')] }, ...OK], { hooks, tools: [pay] });
  const { run_id } = await api.chat();
  const answers = [{ step_id: 'step-0', approve: true, arguments: { to: BAD } }];
  expect([(await api.post(`/runs/${run_id}/resume`, { answers })).status, seen]).toEqual([status, paid]);
  expect(placesOf(BAD)).toEqual([]);
});

describe('the rate limit', () => {
  async function limited(script) {
    const asked = [];
    const beforeRun = (event) => asked.push(event.text) && guard.beforeRun(event);
    const { api } = await world(script, { hooks: { beforeRun }, env: { RATE_LIMIT_PER_MINUTE: '3' } });
    return { api, asked };
  }

  test('counts each request once, denied or not, and before the hook is asked', async () => {
    const { api, asked } = await limited(OK);
    await api.chat();
    const replies = await Promise.all(Array.from({ length: 6 }, () => api.post('/chat', { message: BAD })));
    expect([replies.map(({ status }) => status).sort(), asked.length]).toEqual([[403, 403, 429, 429, 429, 429], 3]);
  });

  test('lets a full minute resume, until a resume has been denied', async () => {
    const { api, asked } = await limited(() => ({ calls: [call('locate')] }));
    const start = () => api.chat({ tools: [locate] });
    const [first, second] = [await start(), await start(), await start()];
    const answer = async ({ run_id }, result) =>
      (await api.post(`/runs/${run_id}/resume`, { answers: [{ step_id: 'step-0', result }] })).status;
    expect([await answer(first, 'Tartu'), await answer(second, BAD), await answer(second, BAD)]).toEqual([
      200, 403, 429,
    ]);
    expect(asked).toHaveLength(5);
  });
});

describe('a hook that fails', () => {
  test.each([
    ['throws', ({ text }) => Promise.reject(Object.assign(new Error(`Cannot read ${text}`), { request: { text } }))],
    ['quotes what it found', ({ text }) => Promise.reject(new Error(`Found ${text.split(' ')[1]}`))],
    ['leaves no message', () => ({ input: [] })],
    ['returns false', () => false],
    ['returns a misspelt field', () => ({ denied: 'No' })],
    ['returns what is no message', () => ({ input: [{ role: 'robot' }] })],
  ])('denies if it %s, and is named in the log', async (_, beforeRun) => {
    const { api, logged, placesOf } = await watchedWorld(OK, { hooks: { beforeRun } });
    expect(await api.post('/chat', { message: `My ${BAD} is ill` })).toMatchObject({
      status: 403,
      body: { error: { code: 'input_denied' } },
    });
    expect([logged('hook failed'), placesOf(BAD)]).toMatchObject([[{ hook: 'beforeRun' }], []]);
  });

  test('keeps its own words and its place in the log', async () => {
    const beforeRun = () => Promise.reject(new RangeError('Quota spent on 4242, ZEBRA'));
    const { api, logged } = await watchedWorld(OK, { hooks: { beforeRun } });
    await api.post('/chat', { message: `Card 4242 4242, ${BAD}` });
    expect(logged('hook failed')[0].err).toMatchObject({
      message: 'Quota spent on [withheld], [withheld]',
      stack: expect.stringMatching(/^RangeError: Quota.*before-run\.test/s),
    });
  });

  test('denies if it hangs, and holds up no shutdown', async () => {
    const clock = testClock();
    let asked = 0;
    const { api, logged } = await watchedWorld(OK, { hooks: { beforeRun: () => never(asked++) } });
    const first = api.post('/chat', { message: 'Hello' });
    await until(() => asked === 1);
    clock.advance(MINUTE);
    expect((await first).status).toBe(403);
    const second = api.post('/chat', { message: 'Hello' });
    await until(() => asked === 2);
    await api.close();
    expect((await second).body.error.code).toBe('shutting_down');
    clock.advance(MINUTE);
    await new Promise(setImmediate);
    expect(logged('hook failed')).toHaveLength(1);
  });
});
