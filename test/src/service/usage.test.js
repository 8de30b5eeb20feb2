import { describe, expect, onTestFinished, test } from 'vitest';
import { createEngine } from '../../../app/index.ts';
import { createClient } from '../../../client/index.ts';
import { testClock } from '../../helpers/clock.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { openStore } from '../../helpers/files.js';
import { storeOfAnotherNode } from '../../helpers/other-node.js';
import { encoders } from '../../helpers/provider-frames.js';
import { call, spyTool } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { MODELS, scriptedModel, serve, world } from '../../helpers/world.js';

const DAY = 86_400_000;
const price = { input: 2, cachedInput: 0.2, cacheWrite: 2.5, output: 10 };
const models = { '*': { price } };
const withAdmin = {
  env: KEYS,
  roles: { ops: { owners: ['sue'], admin: true }, default: { tools: ['*'], models: ['*'] } },
};

const rowsOf = async (api, query = '') => (await api.get(`/admin/usage?${query}`)).data;
const totalOf = async (api) => (await rowsOf(api))[0];

describe('cached tokens', () => {
  const details = { cached_tokens: 10_000, cache_write_tokens: 1000 };
  const claude = { input_tokens: 100, cache_creation_input_tokens: 1000, cache_read_input_tokens: 10_000 };
  const PROMPTS = {
    chat: { prompt_tokens: 11_100, prompt_tokens_details: details },
    responses: { input_tokens: 11_100, input_tokens_details: details },
    anthropic: claude,
  };
  const answering =
    (prompts) =>
    ({ dialect, body }) => {
      const turn = { thinking: [], text: ['ok'], calls: [], usage: { prompt: 11_100, completion: 50 } };
      const { content, ending } = encoders[dialect](turn, body);
      const counts = JSON.stringify(prompts[dialect]).slice(1, -1);
      return { raw: [...content, ending].join('').replace(/"(prompt|input)_tokens":11100/, counts) };
    };

  test('are counted and priced once, and alike in every dialect', async () => {
    const { api } = await world(answering(PROMPTS), { models });
    for (const model of MODELS) await api.chat({ model });
    expect(await rowsOf(api, 'group_by=model')).toMatchObject(
      MODELS.toSorted().map((model) => ({
        model,
        fresh_tokens: 100,
        short_cache_write_tokens: 1000,
        long_cache_write_tokens: 0,
        cached_tokens: 10_000,
        completion_tokens: 50,
        prompt_tokens: 11_100,
        total_tokens: 11_150,
        cost: 0.0052,
      })),
    );
  });

  test('cost more where they are kept for an hour', async () => {
    const cache_creation = { ephemeral_5m_input_tokens: 400, ephemeral_1h_input_tokens: 600 };
    const { api } = await world(answering({ anthropic: { ...claude, cache_creation } }), { models });
    await api.chat({ model: 'anthropic/m' });
    expect(await totalOf(api)).toMatchObject({
      short_cache_write_tokens: 400,
      long_cache_write_tokens: 600,
      cache_write_tokens: 1000,
      cost: 0.0061,
    });
  });
});

test('a call keeps the price of its day, and one without a price is named', async () => {
  const { env } = await openStore();
  const model = await scriptedModel();
  let api;
  for (const models of [{ '*': { price } }, { '*': { price: { input: 100, output: 200 } } }, {}]) {
    await api?.close();
    api = await serve(model, { env, models });
    await api.chat();
  }
  expect(await totalOf(api)).toMatchObject({ runs: 3, total_tokens: 45, cost: 0.00207, unpriced_tokens: 15 });
});

describe('a run is booked once', () => {
  test('through its pauses', async () => {
    const tools = [spyTool('gated', { approval: true }).tool];
    const { api } = await world([{ calls: [call('gated')] }, { calls: [call('gated')] }, { text: 'ok' }], { tools });
    const approve = ({ run_id, pending }) =>
      api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
    const paused = await api.chat();
    expect(await totalOf(api)).toMatchObject({ runs: 1, model_calls: 1, total_tokens: 15 });
    await approve(await approve(paused));
    expect(await totalOf(api)).toMatchObject({ runs: 1, model_calls: 3, total_tokens: 45, failed_runs: 0 });
  });

  test("through the legs of another protocol's client", async () => {
    const { api } = await world([{ calls: [call('mine')] }, { text: 'ok' }]);
    const request = { model: 'chat/m', tools: [{ type: 'function', function: { name: 'mine' } }] };
    const messages = [{ role: 'user', content: 'Hi' }];
    const { message } = (await api.post('/v1/chat/completions', { ...request, messages })).body.choices[0];
    messages.push(message, { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'done' });
    await api.post('/v1/chat/completions', { ...request, messages });
    expect(await totalOf(api)).toMatchObject({ runs: 1, model_calls: 2, total_tokens: 30 });
  });

  test('where its response is not to be stored', async () => {
    const { api } = await world();
    await api.post('/v1/responses', { model: 'chat/m', input: 'Hi', store: false });
    expect(await totalOf(api)).toMatchObject({ runs: 1, total_tokens: 15 });
  });

  test('with each call under the model that made it, summaries too', async () => {
    const big = { calls: [call('current_time')], usage: { prompt: 900, completion: 1 } };
    const { api } = await world([big, { text: 'A summary' }, { status: 401 }, { text: 'ok' }]);
    const messages = ['user', 'assistant', 'user'].map((role) => ({ role, content: 'Words' }));
    const { usage } = await api.chat({ messages, fallback_models: ['responses/m'], compact_at_tokens: 800 });
    expect(await rowsOf(api, 'group_by=model')).toMatchObject([
      { model: 'chat/m', runs: 0, model_calls: 2, total_tokens: 916 },
      { model: 'responses/m', runs: 1, model_calls: 1, total_tokens: usage.total_tokens - 916 },
    ]);
  });

  test('with each call under the agent that made it, in a tree and after a handoff', async () => {
    const agents = named({ desk: { handoffs: ['lead'] }, lead: { delegates: ['aide'] }, aide: {} });
    const script = byAgent({
      desk: [{ calls: [call('handoff__lead')] }],
      lead: [undefined, { calls: [delegating('aide')] }],
    });
    const { api } = await world(script, { agents, models });
    const { usage } = await api.chat({ agent: 'desk' });
    expect(await rowsOf(api, 'group_by=agent')).toMatchObject([
      { agent: 'aide', runs: 1, total_tokens: 15 },
      { agent: 'desk', runs: 0, total_tokens: 15 },
      { agent: 'lead', runs: 1, total_tokens: 30 },
    ]);
    expect(await totalOf(api)).toMatchObject({ total_tokens: usage.total_tokens, cost: usage.cost });
  });

  test('with what it used before its node died', async () => {
    const { url, store, addRun } = await storeOfAnotherNode();
    const attempt = { model: 'chat/m', tokens: { prompt: 100, completion: 1 }, durationMs: 1, open: [] };
    const id = await addRun({
      entries: [
        { type: 'model.discarded', attempt },
        { type: 'text.opened', kind: 'text' },
      ],
    });
    await store.leases.resign('other');
    const { api } = await world(undefined, { env: { DATABASE_URL: url } });
    await (await api.follow(id)).end();
    expect(await totalOf(api)).toMatchObject({ runs: 1, model_calls: 2, total_tokens: 116 });
  });

  test('when it fails, and when it is cancelled', async () => {
    const { api } = await world([{ status: 400 }, { text: 'Half', end: 'hang' }]);
    await api.chat({}, 'error');
    const stream = await api.open();
    await stream.untilStep(({ delta, content }) => (delta ?? content) === 'Half');
    await api.cancel(stream.runId);
    const total = await totalOf(api);
    expect(total).toMatchObject({ runs: 2, failed_runs: 1, cancelled_runs: 1, first_token_ms: expect.any(Number) });
    expect(total.estimated_tokens).toBe((await stream.end()).usage.total_tokens);
  });
});

test('the ledger has no text, and outlives deletes and retention', async () => {
  const clock = testClock();
  const store = await openStore();
  const { api } = await world([{ text: 'CANARY' }], { env: { ...store.env, RUN_RETENTION_MS: String(DAY) }, models });
  const request = { message: 'CANARY', metadata: { note: 'CANARY' } };
  await api.request('DELETE', `/runs/${(await api.chat(request)).run_id}`);
  await api.chat({ ...request, conversation_id: 'CANARY' });
  await api.request('DELETE', '/conversations/CANARY');
  await api.chat(request);
  await api.request('DELETE', '/owner');
  await api.chat(request);
  clock.set(2 * DAY);
  await expect.poll(() => store.count('log')).toBe(0);
  expect(await rowsOf(api, 'group_by=owner')).toMatchObject([
    { owner: 'local', runs: 4, total_tokens: 60, cost: 0.00028 },
  ]);
  expect(JSON.stringify(await store.database.all('SELECT * FROM ledger'))).not.toContain('CANARY');
});

test('everyone can read their own usage in a period, and nobody else’s', async () => {
  const { api } = await world(undefined, withAdmin);
  for (const owner of ['ann', 'ann', 'bob']) await as(api, owner).chat();
  const ann = createClient({ baseUrl: api.url, apiKey: 'key-of-ann-000' });
  expect(await ann.usage()).not.toHaveProperty('data');
  expect(await ann.usage({ from: '2020-01', owner: 'bob', group_by: ['owner', 'model'] })).toMatchObject({
    owner: 'ann',
    limits: {},
    data: [{ owner: 'ann', model: 'chat/m', runs: 2, total_tokens: 30 }],
  });
  for (const nothing of [{ to: '2020-01' }, { model: 'chat/other' }, { agent: 'helper' }])
    expect((await ann.usage(nothing)).data).toEqual([]);
  const { admin } = createClient({ baseUrl: api.url, apiKey: 'key-of-sue-000' });
  expect((await admin.usage({ owner: 'bob' })).data).toMatchObject([{ runs: 1 }]);
  const overview = await admin.overview({ split_by: 'owner' });
  expect([overview.interval, overview.total.runs, overview.series.map(({ name }) => name)]).toEqual([
    'hour',
    3,
    ['ann', 'bob'],
  ]);
});

test('the engine has the same reports', async () => {
  const { providers } = await scriptedModel();
  const engine = await createEngine({ env: { DATABASE_URL: 'sqlite::memory:', DEFAULT_MODEL: 'chat/m' }, providers });
  onTestFinished(() => engine.close());
  const { run_id } = await (await engine.chat({ message: 'Hi' }, { owner: 'ann' })).result();
  await engine.runs.setFeedback(run_id, { score: -1 }, { owner: 'ann' });
  expect((await engine.usage({ owner: 'ann', group_by: 'agent' })).data).toMatchObject([{ agent: null, runs: 1 }]);
  expect((await engine.admin.usage({ group_by: ['owner'] })).data).toMatchObject([{ owner: 'ann' }]);
  expect((await engine.admin.overview({ owner: 'ann' })).total.total_tokens).toBe(15);
  expect((await engine.admin.runs.list({ feedback: -1 })).data).toMatchObject([{ id: run_id }]);
  await expect(engine.admin.usage({}, { owner: 'ann' })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(engine.usage({ from: 'May' })).rejects.toMatchObject({ code: 'invalid_request' });
});

test('a malformed filter is a 400 that names it', async () => {
  const { api } = await world();
  for (const [path, message] of [
    ['/admin/usage?from=yesterday', /^from: expected a month, a day or a time/],
    ['/admin/usage?to=2026-02-30', /^to: expected/],
    ['/admin/usage?from=2026-03-02&to=2026-03-01', /^to: must be after from/],
    ['/admin/usage?group_by=owner,week', /^group_by\[1\]: expected one of "owner"/],
    ['/admin/usage?groupby=owner', /The nearest is "group_by/],
    ['/admin/usage?cursor=abcd', /^cursor: /],
    ['/admin/usage?owner=a&owner=b', /^owner: /],
    ['/admin/overview?split_by=day', /^split_by: /],
    ['/admin/overview?from=2026-01&to=2026-02&interval=hour', /1416 hours, and an overview may have 750/],
    ['/admin/runs?status=ok', /^status: /],
    ['/admin/runs?feedback=5', /^feedback: /],
    ['/admin/runs?since=1700000000', /^since: /],
    ['/admin/runs?since=2026-03&until=2026-01', /^until: must be after since/],
    ['/admin/runs?cursor=x', /^cursor: /],
    ['/usage?from=soon', /^from: /],
  ]) {
    const { status, body } = await api.request('GET', path);
    expect([status, body.error?.message], path).toEqual([400, expect.stringMatching(message)]);
  }
});
