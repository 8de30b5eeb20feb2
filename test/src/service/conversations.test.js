import { describe, expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { MODELS, world } from '../../helpers/world.js';

const numbered = (_, n) => ({ text: `A${n}` });
const say = (api, message, more) => api.chat({ conversation_id: 'c', message, ...more });
const contents = ({ data }) => data.map(({ content }) => content);
const heard = (model) => model.requests.at(-1).body.messages.map(({ content }) => content);
const branchOf = async (api, query = '') => contents(await api.get(`/conversations/c/messages${query}`));

test('history is kept through every dialect, and signed thinking with it', async () => {
  const { api, model } = await world((_, n) =>
    n % 2 ? { text: `A${n}` } : { thinking: `T${n}`, calls: [call('current_time')] },
  );
  for (const name of [...MODELS, 'anthropic/m']) await say(api, `To ${name}`, { model: name });
  expect(model.sent(-1)).toMatch(/To chat.*A1.*To responses.*A3.*"thinking":"T4".*A5.*"thinking":"T6"/);
  expect((await api.get('/conversations/c/messages')).data).toHaveLength(16);
});

test('NUL, lone surrogates and their spellings come back whole, from any id', async () => {
  const odd = 'a\u0000b \\u0000 \ud83c';
  const id = 'a/b c?\u0000\'"é';
  const result = { [odd]: odd };
  const { api } = await world([{ calls: [call('odd')] }, { text: 'ok' }], {
    tools: [spyTool('odd', { behave: () => result }).tool],
  });
  const run = await api.chat({ conversation_id: id, message: odd, metadata: result });
  const path = `/conversations/${encodeURIComponent(id)}`;
  const [asked, , returned] = contents(await api.get(`${path}/messages`));
  expect([asked, JSON.parse(returned), (await api.get(`/runs/${run.run_id}`)).metadata]).toEqual([odd, result, result]);
  expect((await api.request('PATCH', path, { title: odd })).body).toMatchObject({ id, title: odd });
});

test('an edit and a regenerate make branches, and the others stay readable', async () => {
  const { api, model } = await world(numbered);
  const first = await say(api, 'Q1');
  const second = await say(api, 'Q2');
  const edited = await say(api, 'Q2 edited', { parent_message_id: first.message_id });
  expect(heard(model)).toEqual(['Q1', 'A0', 'Q2 edited']);
  const again = await say(api, undefined, { parent_message_id: edited.user_message_id });
  expect(heard(model)).toEqual(['Q1', 'A0', 'Q2 edited']);

  const { data } = await api.get('/conversations/c/messages');
  expect(data.slice(2)).toMatchObject([
    {
      content: 'Q2 edited',
      parent_id: first.message_id,
      sibling_ids: [second.user_message_id, edited.user_message_id],
    },
    { content: 'A3', run_id: again.run_id, sibling_ids: [edited.message_id, again.message_id] },
  ]);
  expect(await branchOf(api, `?leaf=${second.user_message_id}`)).toEqual(['Q1', 'A0', 'Q2', 'A1']);
  const turns = async (query) =>
    (await api.get(`/conversations/c/runs${query}`)).data.map(({ input, steps }) => [
      input[0].content,
      steps[0].content,
    ]);
  expect(await turns('')).toEqual([
    ['Q2 edited', 'A3'],
    ['Q1', 'A0'],
  ]);
  expect(await turns(`?leaf=${edited.message_id}`)).toEqual([
    ['Q2 edited', 'A2'],
    ['Q1', 'A0'],
  ]);

  await say(api, 'Afresh', { parent_message_id: 'root' });
  expect(await branchOf(api)).toEqual(['Afresh', 'A4']);
  expect(
    (await api.post('/chat', { conversation_id: 'other', message: 'Q', parent_message_id: first.message_id })).status,
  ).toBe(400);
});

test('a stop needs no run id, and keeps what the user saw', async () => {
  const { api, model } = await world([{ text: 'Hello wor', end: 'hang' }, { text: 'ok' }]);
  const stream = await api.open({ conversation_id: 'c' });
  await stream.untilText('Hello wor');
  const { active_run_id } = await api.get('/conversations/c');
  const reloaded = await api.follow(active_run_id);
  expect((await api.post('/conversations/c/cancel')).body).toEqual({ run_ids: [stream.runId] });
  await say(api, 'Go on');
  expect((await reloaded.end()).steps).toMatchObject([{ status: 'stopped', content: 'Hello wor' }]);
  expect(heard(model)).toEqual(['Hello', 'Hello wor', 'Go on']);
});

test('a repeat of a call that may have run gets its key, until the doubt is settled', async () => {
  const pay = spyTool('pay', { timeoutMs: 20, behave: () => (pay.calls.length === 1 ? never() : 'paid') });
  const asks = ['{"a":1,"b":2}', '{"a":9}', '{"b":2, "a":1}', '{"a":1,"b":2}'];
  const { api } = await world((_, n) => (n % 2 ? { text: 'ok' } : { calls: [call('pay', asks[n / 2])] }), {
    tools: [pay.tool],
  });
  for (const _ of asks) await say(api, 'Pay');
  const keys = pay.calls.map(({ context }) => context.idempotencyKey);
  expect(keys.map((key) => keys.indexOf(key))).toEqual([0, 1, 0, 3]);
});

test('hidden results stay hidden and cut ones stay whole, from turn to turn', async () => {
  const save = spyTool('save', { visibility: 'name', behave: () => 'saved' });
  const big = spyTool('big', { visibility: 'name', behave: () => 'SECRET'.repeat(10_000) });
  const script = [
    { calls: [call('big', { q: 'SECRET' }, 'r1')] },
    { text: 'ok' },
    { calls: [call('save', { text: '{{result:r1}}' })] },
    { text: 'ok' },
  ];
  const { api, model } = await world(script, { tools: [big.tool, save.tool] });
  for (const message of ['Fetch', 'Save']) await say(api, message, { references: true });
  expect([save.calls[0].args.text.length, model.sent(2).includes('SECRET')]).toEqual([60_000, true]);
  expect(
    JSON.stringify([await api.get('/conversations/c/messages'), await api.get('/conversations/c/runs')]),
  ).not.toMatch(/SECRET|private/);
});

describe('a busy conversation', () => {
  async function busy(first = {}) {
    const mayEnd = gate();
    const { api, model } = await world(
      (_, n) => (n ? { text: `A${n}` } : { text: 'A0', hold: mayEnd.opened, ...first }),
      { tools: [spyTool('gated', { approval: true }).tool] },
    );
    const active = await api.open({ conversation_id: 'c', message: 'Q0', max_iterations: first.calls ? 5 : 1 });
    await active.untilText('A0');
    return {
      api,
      model,
      active,
      finish: mayEnd.open,
      send: (message, if_busy) => api.open({ conversation_id: 'c', message, if_busy }),
    };
  }

  test('takes one of many requests at once, and tells the others which run is in the way', async () => {
    const { api } = await world([{ text: 'a', end: 'hang' }]);
    const attempts = await Promise.allSettled(Array.from({ length: 10 }, () => api.open({ conversation_id: 'c' })));
    const started = attempts.flatMap(({ value }) => value ?? []);
    expect(started).toHaveLength(1);
    const { status, body } = await api.post('/chat', { conversation_id: 'c', message: 'Hi' });
    expect([status, body.error.code, body.error.details.active_run_id]).toEqual([
      409,
      'conversation_busy',
      started[0].runId,
    ]);
  });

  test('joins a repeated request to its run', async () => {
    const { api } = await world([{ text: 'a', end: 'hang' }]);
    const twins = await Promise.all(
      [1, 2].map(() => api.with({ 'idempotency-key': 'k' }).open({ conversation_id: 'c' })),
    );
    expect([twins[0].runId, await branchOf(api)]).toEqual([twins[1].runId, ['Hello']]);
  });

  test('queues in order, each run taking its parent in its turn', async () => {
    const { api, model, finish, send } = await busy();
    const [one, dropped, two] = [
      await send('Q1', 'queue'),
      await send('Never mind', 'queue'),
      await send('Q2', 'queue'),
    ];
    expect((await api.get(`/runs/${one.runId}`)).status).toBe('queued');
    await api.cancel(dropped.runId);
    expect((await dropped.end()).stop_reason).toBe('cancelled');
    finish();
    await two.end();
    expect(heard(model)).toEqual(['Q0', 'A0', 'Q1', 'A1', 'Q2']);
  });

  test('is interrupted', async () => {
    const { api, active, send } = await busy();
    await (await send('Q1', 'interrupt')).end();
    expect([(await active.end()).stop_reason, await branchOf(api)]).toEqual(['cancelled', ['Q0', 'A0', 'Q1', 'A1']]);
  });

  test('is steered, with one more model call even at the cap', async () => {
    const { api, active, finish, send } = await busy();
    const steering = await send('Shorter', 'steer');
    finish();
    const run = await active.end();
    expect([run.content, visible(run.steps, 'user')[0].content, (await steering.end()).steps]).toEqual([
      'A1',
      'Shorter',
      run.steps,
    ]);
    expect(await branchOf(api)).toEqual(['Q0', 'A0', 'Shorter', 'A1']);
  });

  test('keeps a steering message through a pause and a cancel', async () => {
    const { api, active, finish, send } = await busy({ calls: [call('gated')] });
    finish();
    await active.end();
    expect((await (await send('Wait', 'steer')).end()).stop_reason).toBe('paused');
    await api.cancel(active.runId);
    expect((await branchOf(api)).at(-1)).toBe('Wait');
  });

  test('loses no steering message that races with the end of its run', async () => {
    const { api } = await world(numbered);
    const sent = Array.from({ length: 40 }, (_, n) => `Q${n}`);
    await Promise.all(
      [0, 1, 2, 3].map(async (lane) => {
        for (const message of sent.slice(lane * 10, lane * 10 + 10)) await say(api, message, { if_busy: 'steer' });
      }),
    );
    const stored = await branchOf(api);
    expect([stored.filter((text) => text.startsWith('Q')).sort(), stored.at(-1)[0]]).toEqual([sent.sort(), 'A']);
  });

  test('can be deleted, which ends its streams', async () => {
    const { api, model, active, send } = await busy();
    const queued = await send('Q1', 'queue');
    expect((await api.request('DELETE', '/conversations/c')).status).toBe(204);
    for (const stream of [active, queued]) {
      expect([(await stream.end()).stop_reason, (await api.request('GET', `/runs/${stream.runId}`)).status]).toEqual([
        'cancelled',
        404,
      ]);
    }
    await until(() => model.openSockets === 0);
    expect(model.requests).toHaveLength(1);
  });
});

test('a title comes from the first message, and settings apply until a request overrides them', async () => {
  const { api, model } = await world([{ calls: [call('calculator')] }, { text: 'ok' }]);
  await say(api, `  Plan my\ntrip ${'far away '.repeat(20)}`, { tools: [] });
  const patch = (settings) => api.request('PATCH', '/conversations/c', { settings });
  expect((await patch({ system: 'Be brief', temperature: 0.5 })).body.title).toMatch(
    /^Plan my trip (far away )+(far|far away)…$/,
  );
  expect([(await patch({ tools: ['nope'] })).status, (await patch({ sistem: 'x' })).status]).toEqual([400, 400]);
  await say(api, 'Q', { temperature: 1 });
  expect([heard(model)[0], model.requests.at(-1).body.temperature]).toEqual(['Be brief', 1]);
  expect((await patch({ system: null })).body.settings).toEqual({ temperature: 0.5 });
  expect(resultsIn((await api.get('/conversations/c/runs')).data[1].steps)[0].code).toBe('unknown_tool');
});

test('every list pages to its end', async () => {
  const { api } = await world(numbered);
  const runs = [];
  for (const id of ['a', 'b', 'c', 'c', 'c']) runs.unshift((await say(api, 'Q', { conversation_id: id })).run_id);
  const all = async (path, cursor) => {
    const { data, next_cursor } = await api.get(`${path}limit=2${cursor ? `&cursor=${cursor}` : ''}`);
    return [
      ...data.map((item) => (item.role ? item.content : item.id)),
      ...(next_cursor ? await all(path, next_cursor) : []),
    ];
  };
  expect(await all('/conversations?')).toEqual(['c', 'b', 'a']);
  expect(await all('/runs?')).toEqual(runs);
  expect(await all('/runs?conversation_id=c&status=done&')).toEqual(runs.slice(0, 3));
  expect(await all('/conversations/c/runs?')).toEqual(runs.slice(0, 3));
  expect(await all('/conversations/c/messages?')).toEqual(['Q', 'A2', 'Q', 'A3', 'Q', 'A4']);
});

test('deleting one run closes the gap in its conversation', async () => {
  const { api, model } = await world(numbered);
  const runs = [await say(api, 'Q0'), await say(api, 'Q1'), await say(api, 'Q2'), await say(api, 'Q3')];
  for (const { run_id } of [runs[1], runs[3]])
    expect((await api.request('DELETE', `/runs/${run_id}`)).status).toBe(204);
  await say(api, 'Q4');
  expect(heard(model)).toEqual(['Q0', 'A0', 'Q2', 'A2', 'Q4']);
});

test('old runs are deleted, and conversations only where the operator says so', async () => {
  const clock = testClock();
  for (const [env, statusOfConversation] of [
    [{}, 200],
    [{ CONVERSATION_RETENTION_MS: `${MINUTE}` }, 404],
  ]) {
    const { api } = await world(numbered, { env: { RUN_RETENTION_MS: `${MINUTE}`, ...env } });
    const [kept, loose] = [await say(api, 'Q'), await api.chat()];
    clock.advance(2 * MINUTE);
    const statusOf = async ({ run_id }) => (await api.request('GET', `/runs/${run_id}`)).status;
    await expect.poll(async () => [await statusOf(loose), await statusOf(kept)]).toEqual([404, statusOfConversation]);
  }
});

test('a regenerate that fails leaves the old answer in place', async () => {
  const { api } = await world([{ text: 'Good' }, { status: 401 }]);
  const { user_message_id } = await say(api, 'Q');
  await api.chat({ conversation_id: 'c', message: undefined, parent_message_id: user_message_id }, 'error');
  expect(await branchOf(api, '?leaf=&cursor=')).toEqual(['Q', 'Good']);
});

test('a delete that is refused cancels nothing, and a queued run can be deleted', async () => {
  const { api } = await world([{ text: 'a', end: 'hang' }]);
  const [active, queued] = [
    await api.open({ conversation_id: 'c' }),
    await api.open({ conversation_id: 'c', if_busy: 'queue' }),
  ];
  const remove = async ({ runId }) => (await api.request('DELETE', `/runs/${runId}`)).status;
  expect([await remove(active), (await api.get(`/runs/${active.runId}`)).status]).toEqual([409, 'running']);
  expect([await remove(queued), await remove(active)]).toEqual([204, 204]);
});

test('updates that come at once all hold, and none leaves settings that cannot run together', async () => {
  const { api } = await world([{ text: 'ok' }]);
  await api.chat({ conversation_id: 'c' });
  // With their connections open, the requests arrive together.
  await Promise.all(Array.from({ length: 8 }, () => api.get('/health')));
  const update = (settings) => api.request('PATCH', '/conversations/c', { settings });
  const changes = { temperature: 1, top_p: 0.5, seed: 7, max_tokens: 99, system: 'Be brief.', tools: ['calculator'] };
  await Promise.all(Object.entries(changes).map(([name, value]) => update({ [name]: value })));
  expect((await api.get('/conversations/c')).settings).toEqual(changes);

  const clashing = await Promise.all([update({ tools: [] }), update({ tool_choice: 'required' })]);
  expect(clashing.map(({ status }) => status).sort()).toEqual([200, 400]);
});
