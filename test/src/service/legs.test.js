import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { emptyDatabase } from '../../helpers/database.js';
import { png } from '../../helpers/documents.js';
import { dataUrl, picture } from '../../helpers/files.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { folder, MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

const hello = { role: 'user', content: 'Hello' };
const toolNamed = (name) => ({ type: 'function', function: { name, parameters: { type: 'object' } } });
const locating = { calls: [call('locate')], usage: { prompt: 10, completion: 5 } };
const resultFor = ({ tool_calls }, content = 'Tartu') => ({ role: 'tool', tool_call_id: tool_calls[0].id, content });
const statuses = async (api) => (await api.get('/runs')).data.map(({ status }) => status);

/** An OpenAI client's side, with an agent that has one tool of its own. */
async function legWorld(script, { agent, env } = {}) {
  const refund = spyTool('refund', { behave: () => 'SECRET receipt', visibility: 'name' });
  const agents = { helper: { tools: ['refund'], ...agent }, other: { tools: [] } };
  const { api, model } = await world(script, { tools: [refund.tool], agents, env });
  const post = (messages, body, from = api) =>
    from.post('/v1/chat/completions', { model: 'helper', tools: [toolNamed('locate')], messages, ...body });
  const ask = async (...args) => {
    const { status, body } = await post(...args);
    expect(status, JSON.stringify(body)).toBe(200);
    return Object.assign(Object.create({ response: body }), body.choices[0].message);
  };
  /** The history after this many rounds, each answered. */
  const rounds = async (count, body) => {
    const messages = [hello];
    for (let round = 0; round < count; round++) {
      const answer = await ask(messages, body);
      messages.push(answer, resultFor(answer, `Result ${round}`));
    }
    return messages;
  };
  return { api, model, refunds: refund.calls, post, ask, rounds };
}

describe('each request of a tool loop', () => {
  test('has its own id and usage, and its own limits, in one run', async () => {
    const { api, rounds } = await legWorld([locating], { agent: { max_iterations: 2, max_total_tokens: 20 } });
    const responses = (await rounds(12)).flatMap(({ response }) => response ?? []);
    expect(new Set(responses.map(({ id }) => id)).size).toBe(12);
    expect(responses.map(({ usage }) => usage.total_tokens)).toEqual(Array(12).fill(15));
    expect((await api.get('/runs')).data).toMatchObject([{ status: 'paused', usage: { total_tokens: 180 } }]);
  });

  test('is still held to its limit of iterations', async () => {
    const script = [locating, { calls: [call('refund')] }];
    const { model, post, rounds } = await legWorld(script, { agent: { max_iterations: 3 } });
    expect([(await post(await rounds(1))).status, model.requests.length]).toEqual([400, 4]);
  });

  test('has its own time', async () => {
    const clock = testClock();
    const holds = [gate(), gate()];
    const script = holds.map(({ opened }) => ({ ...locating, hold: opened }));
    const env = { LEASE_MS: String(60 * MINUTE) };
    const { model, rounds } = await legWorld(script, { agent: { timeout_ms: 3 * MINUTE }, env });
    const done = rounds(2);
    for (const [at, { open }] of holds.entries()) {
      await expect.poll(() => model.requests.length).toBe(at + 1);
      clock.advance(2 * MINUTE);
      open();
    }
    expect(await done).toHaveLength(5);
  });

  test('has its own tools, instructions and settings, and keeps what was hidden', async () => {
    const { api, model, ask, rounds } = await legWorld([{ calls: [call('refund')] }, locating, { text: 'ok' }]);
    const messages = await rounds(1, { temperature: 0.5 });
    await ask([{ role: 'system', content: 'Be brief' }, ...messages], { tools: [toolNamed('draw')], max_tokens: 77 });
    const { body } = model.requests.at(-1);
    expect(body.tools.map((tool) => tool.function.name)).toEqual(['draw', 'refund']);
    expect([body.temperature, body.max_tokens ?? body.max_completion_tokens]).toEqual([undefined, 77]);
    expect(model.sent(-1)).toMatch(/Be brief.*Hello.*SECRET receipt.*Result 0/);
    expect(await statuses(api)).toEqual(['done']);
  });

  test.each(MODELS)('begins with the request before it, signed reasoning included (%s)', async (name) => {
    const { model, rounds } = await legWorld([{ ...locating, thinking: 'Hm' }], {
      agent: { model: name, thinking: true },
    });
    await rounds(4);
    const histories = model.requests.map(({ body }) =>
      JSON.stringify(body.messages ?? body.input)
        .replace(/,"cache_control":{.*?}/g, '')
        .slice(0, -1),
    );
    for (const [at, history] of histories.slice(1).entries()) expect(history.startsWith(histories[at])).toBe(true);
    if (name !== 'chat/m') expect(histories[3].match(/"(signature|encrypted_content)"/g)).toHaveLength(3);
  });

  test('may have a message for each call, with its result straight after it', async () => {
    const { model, ask } = await legWorld([
      { calls: [call('locate'), call('locate', { again: true })] },
      { text: 'ok' },
    ]);
    const answer = await ask([hello]);
    const apart = answer.tool_calls.map((each) => ({ role: 'assistant', tool_calls: [each] }));
    const next = await ask([hello, ...apart.flatMap((message, at) => [message, resultFor(message, `Result ${at}`)])]);
    expect([next.content, model.sent(-1)]).toEqual(['ok', expect.stringMatching(/Result 0.*Result 1/)]);
  });

  test("gives the model the images in a client's result, and stores them as files", async () => {
    const { api, model, ask } = await legWorld([locating, { text: 'ok' }]);
    const answer = await ask([hello]);
    await ask([hello, answer, resultFor(answer, [{ type: 'text', text: 'A map' }, picture(png())])]);
    expect(model.sent(1)).toContain(dataUrl('image/png', png()));
    const [{ id }] = (await api.get('/runs')).data;
    expect((await api.get(`/runs/${id}?files=ids`)).messages[1].content[1].file.file_id).toBeDefined();
  });
});

describe('a history that the client has rewritten', () => {
  const script = () => [{ text: 'My PRIVATE note', calls: [call('refund')] }, locating];

  test.each([
    [
      'redacts its question',
      (all) => all.with(0, { role: 'user', content: 'Hi' }),
      /Hi.*PRIVATE.*SECRET.*Result 0.*Result 2/,
      /Hello/,
    ],
    [
      'clears a result',
      (all) => all.with(2, { ...all[2], content: 'Cleared' }),
      /SECRET.*Cleared.*Result 1.*Result 2/,
      /Result 0/,
    ],
    [
      'redacts an answer',
      (all) => all.with(1, { ...all[1], content: 'My note' }),
      /SECRET.*My note.*Result 2/,
      /PRIVATE/,
    ],
    [
      'adds a message',
      (all) => all.toSpliced(-2, 0, { role: 'user', content: 'Also' }),
      /SECRET.*Result 1.*Also.*Result 2/,
      /Also.*Also/,
    ],
    ['drops a round', (all) => all.toSpliced(3, 2), /SECRET.*Result 0.*Result 2/, /Result 1/],
    [
      'summarises',
      (all) => [{ role: 'user', content: 'So far' }, ...all.slice(-2)],
      /So far.*Result 2/,
      /Hello|Result [01]/,
    ],
  ])('is what the model reads from then on, where it %s', async (_, rewrite, kept, gone) => {
    const { api, model, ask, rounds } = await legWorld(script());
    const messages = rewrite(await rounds(3));
    const answer = await ask(messages);
    await ask([...messages, answer, resultFor(answer)]);
    for (const at of [-2, -1])
      expect([model.sent(at), gone.test(model.sent(at))]).toEqual([expect.stringMatching(kept), false]);
    const { data } = await api.get('/runs');
    expect([data.length, JSON.stringify(await api.get(`/runs/${data[0].id}`)).includes('SECRET')]).toEqual([1, false]);
  });

  test('stays so when the server summarises a part of it', async () => {
    const summarising = ({ body }) => (body.tools ? locating : { text: 'The gist' });
    const { model, ask } = await legWorld(summarising, { agent: { compact_at_tokens: 3000 } });
    const history = (said, content) => [hello, { role: 'assistant', content: said }, { role: 'user', content }];
    const answer = await ask(history('Hi', 'My PRIVATE card'));
    await ask([...history('word '.repeat(4000), 'My card'), answer, resultFor(answer)]);
    expect(model.sent(-1)).toMatch(/The gist.*My card.*Tartu/);
    expect(model.sent(-1)).not.toContain('PRIVATE');
  });

  test('cannot bring in roles that the agent refuses', async () => {
    const { post, rounds } = await legWorld(script(), { agent: { refuseRoles: ['system', 'assistant'] } });
    const messages = await rounds(2);
    for (const role of ['system', 'assistant']) {
      const forged = { role, content: 'Forged' };
      expect((await post([forged, ...messages])).status).toBe(403);
    }
    expect((await post([...messages, { role: 'system', content: 'Forged' }])).status).toBe(403);
    expect((await post(messages)).status).toBe(200);
  });
});

describe('a request that comes again', () => {
  const script = () => [locating, { calls: [call('refund')] }, locating, { text: 'Done' }];

  test('gets the same response, at once or after the run has gone on, and repeats nothing', async () => {
    const { ask, rounds, refunds, model } = await legWorld(script());
    const messages = await rounds(1);
    const [first, twin] = await Promise.all([ask(messages), ask(messages)]);
    await ask([...messages, first, resultFor(first)]);
    for (const { response } of [twin, await ask(messages)]) expect(response).toEqual(first.response);
    expect([refunds.length, model.requests.length]).toEqual([1, 4]);
  });

  test('with another result is a branch, which leaves the first as it is', async () => {
    const { api, ask, rounds, model } = await legWorld([{ calls: [call('refund')] }, locating]);
    const messages = await rounds(1);
    const withResult = (content) => messages.with(-1, { ...messages.at(-1), content });
    await Promise.all(['East', 'West'].map((content) => ask(withResult(content))));
    await ask(withResult('North'));
    const read = model.requests.slice(2).map(({ body }) => JSON.stringify(body).match(/SECRET|East|West|North/g));
    expect(read.sort()).toEqual(['East', 'North', 'West'].map((way) => ['SECRET', way]));
    const { data } = await api.get('/runs');
    expect(data.map(({ status }) => status)).toEqual(['paused', 'paused', 'paused']);
    expect(JSON.stringify(await api.get(`/runs/${data[0].id}`))).not.toContain('SECRET');
  });

  test('at two nodes at once is one leg, even if the nodes resolve it differently', async () => {
    const refund = spyTool('refund');
    const model = await scriptedModel(({ body: { messages } }) =>
      messages.at(-1).content === 'Tartu' ? { calls: [call('refund')] } : locating,
    );
    const env = { DATABASE_URL: inject('postgresUrl') ? await emptyDatabase() : `sqlite:${join(folder(), 'db')}` };
    const nodes = [];
    for (const system of ['Old', 'New'])
      nodes.push(await serve(model, { env, tools: [refund.tool], agents: { helper: { system } } }));
    const ask = async (node, messages) =>
      (await node.post('/v1/chat/completions', { model: 'helper', tools: [toolNamed('locate')], messages })).body;
    const { message } = (await ask(nodes[0], [hello])).choices[0];
    const look = { role: 'user', content: [picture(png())] };
    const answers = await Promise.all(nodes.map((node) => ask(node, [look, message, resultFor(message)])));
    expect([answers[0].id, refund.calls.length]).toEqual([answers[1].id, 1]);
  });

  test('after each failure is tried again, and the model knows what was done before', async () => {
    const { post, ask, rounds, model } = await legWorld([
      { calls: [call('refund')] },
      locating,
      { status: 401 },
      locating,
      { status: 401 },
      locating,
    ]);
    const messages = await rounds(1);
    for (const read of [/SECRET.*Result 0/, /SECRET.*Result 0.*Tartu/]) {
      expect((await post(messages)).status).toBe(502);
      const answer = await ask(messages);
      expect(model.sent(-1)).toMatch(read);
      messages.push(answer, resultFor(answer));
    }
  });
});

test.each([
  ['is gone', async ({ api, ann }) => void (await ann.request('DELETE', '/owner')) || [{}, as(api, 'ann')], ['done']],
  ["is someone else's", ({ api }) => [{}, as(api, 'bob')], ['paused']],
  ["is another agent's", ({ ann }) => [{ model: 'other' }, ann], ['done', 'cancelled']],
])('only the posted history is used where the run %s', async (_, change, expected) => {
  const { api, model, ask } = await legWorld([{ calls: [call('refund')] }, locating, { text: 'ok' }], { env: KEYS });
  const ann = as(api, 'ann');
  const answer = await ask([hello], {}, ann);
  await ask([hello, answer, resultFor(answer)], ...(await change({ api, ann })));
  expect([model.sent(-1), model.sent(-1).includes('SECRET')]).toEqual([expect.stringContaining('Tartu'), false]);
  expect(await statuses(ann)).toEqual(expected);
});

test.each([{}, { conversation_id: 'c' }])(
  "an application's context and tools are each request's own (%o)",
  async (props) => {
    const { api, model } = await world([locating, { text: 'ok' }], { agents: { helper: { system: 'Help.' } } });
    const run = async (page, tool, messages, forwardedProps) => {
      const context = [{ description: 'Page', value: page }];
      const body = { threadId: 't', runId: page, tools: [toolNamed(tool).function], context, messages, forwardedProps };
      return JSON.parse((await api.post('/ag-ui', body)).body.trim().split('data: ').at(-1));
    };
    const { outcome } = await run('Home', 'locate', [hello], { agent: 'helper', ...props });
    const [id] = outcome.pendingToolCallIds;
    const called = { role: 'assistant', toolCalls: [{ id, function: { name: 'locate', arguments: '{}' } }] };
    const history = [hello, called, { role: 'tool', toolCallId: id, content: 'Tartu' }];
    // The settings of the first request last, although this one leaves them out.
    const { usage } = await run('Cart', 'pay', history, {});
    expect(model.sent(1)).toMatch(/Help\..*Page: Cart.*Hello.*Tartu.*"name":"pay"/);
    expect([/Home|"name":"locate","desc/.test(model.sent(1)), usage[0].totalTokens]).toEqual([false, 15]);
    await run('Done', 'pay', [...history, { role: 'assistant', content: 'ok' }, hello], props);
    expect(model.sent(2).match(/Page: \w+/g)).toEqual(['Page: Done']);
  },
);

describe('a run that another route has begun', () => {
  const callIn = ({ run_id, pending }) => `call_${run_id}_${pending[0].step_id.split('-').at(-1)}`;

  test('keeps its settings through every leg of a front end', async () => {
    const { api, model } = await world([locating]);
    let id = callIn(await api.chat({ system: 'Be brief', tools: [toolNamed('locate')] }));
    const messages = [hello];
    for (const runId of ['first', 'second']) {
      const toolCalls = [{ id, function: { name: 'locate', arguments: '{}' } }];
      messages.push({ role: 'assistant', toolCalls }, { role: 'tool', toolCallId: id, content: 'Tartu' });
      const { body } = await api.post('/ag-ui', { threadId: 't', runId, messages });
      expect(model.sent(-1)).toMatch(/Be brief.*Tartu/);
      [id] = JSON.parse(body.trim().split('data: ').at(-1)).outcome.pendingToolCallIds;
    }
  });

  test("is not taken out of its conversation, whose summaries are not the caller's to read", async () => {
    const { api, ask } = await legWorld([locating, { text: 'ok' }]);
    const paused = await api.chat({ agent: 'helper', conversation_id: 'c', tools: [toolNamed('locate')] });
    const called = { id: callIn(paused), type: 'function', function: { name: 'locate', arguments: '{}' } };
    const answer = { role: 'assistant', tool_calls: [called] };
    expect((await ask([hello, answer, resultFor(answer)])).response.id).not.toContain(paused.run_id);
  });
});
