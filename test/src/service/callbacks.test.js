import { request as send } from 'undici';
import { describe, expect, test } from 'vitest';
import { scriptedModel as kitModel, testEngine } from '../../../app/testing.ts';
import { createClient } from '../../../client/index.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve, world } from '../../helpers/world.js';

const script = (...calls) => [{ calls: calls.length > 0 ? calls : [call('render')] }, { text: 'Done.' }];
const endOf = async (api, id) => (await api.follow(id, undefined, '?wait=true')).end();
const refusalOf = ({ status, body }) => [status, body.error?.code];

async function deferred(fields, options) {
  const { tool, tokens } = deferringTool(fields);
  const { api, model } = await world(script(), { tools: [tool], ...options });
  const paused = await api.chat();
  return { api, model, paused, id: paused.run_id, token: tokens[0] };
}

test('a deferred call pauses its run, and a callback to another node gives its result', async () => {
  const { tool, tokens } = deferringTool();
  const model = await scriptedModel(script());
  const options = { tools: [tool], env: { DATABASE_URL: await lastingDatabase() } };
  const first = await serve(model, options);
  const paused = await first.chat();
  expect(paused.pending).toEqual([{ step_id: paused.steps[0].id, kind: 'callback', expires_at: expect.any(String) }]);
  expect(paused.steps[0].status).toBe('waiting');
  await first.close();

  const second = await serve(model, options);
  const { status, body } = await callBack(second, tokens[0], { result: { pages: 3 } });
  expect([status, body]).toEqual([200, { run_id: paused.run_id, repeated: false }]);
  const ended = await endOf(second, paused.run_id);
  expect(resultsIn(ended.steps)).toMatchObject([{ success: true, content: '{"pages":3}' }]);
  expect([ended.content, tokens.length]).toEqual(['Done.', 1]);
  expect(JSON.stringify([paused, ended, model.requests])).not.toContain(tokens[0]);
});

describe('a callback that comes before its tool has deferred', () => {
  test('is used once, without a pause', async () => {
    const statuses = [];
    const { tool } = deferringTool({ before: async (token) => statuses.push((await callBack(api, token)).status) });
    const { api } = await world(script(), { tools: [tool] });
    const { steps, stop_reason } = await api.chat();
    expect([statuses, stop_reason]).toEqual([[200], 'stop']);
    expect(steps.filter(({ type }) => type === 'tool_result')).toMatchObject([{ content: 'Rendered' }]);
  });

  test('stands if the tool then fails', async () => {
    const before = (token) => callBack(api, token).then(() => Promise.reject(new Error('socket hang up')));
    const { api } = await world(script(), { tools: [deferringTool({ before }).tool] });
    expect(resultsIn((await api.chat()).steps)).toMatchObject([{ success: true, content: 'Rendered' }]);
  });
});

test('a callback is taken up while another tool of its answer still runs', async () => {
  const { tool, tokens } = deferringTool();
  const slow = gate();
  const tools = [tool, spyTool('slow', { behave: () => slow.opened }).tool];
  const { api } = await world(script(call('render'), call('slow')), { tools });
  const stream = await api.open();
  await stream.untilStep(({ status }) => status === 'waiting');
  await callBack(api, tokens[0], { result: 'Out of paper', success: false });
  expect(await stream.untilStep(({ type }) => type === 'tool_result')).toMatchObject({
    name: 'render',
    code: 'failed',
  });
  slow.open();
  expect((await stream.end()).stop_reason).toBe('stop');
});

test('bad callbacks, and answers from the owner, are refused and change nothing', async () => {
  const { api, id, token, paused } = await deferred();
  const before = await api.get(`/runs/${id}`);
  const otherStep = token.replace('_0_', '_1_');
  for (const wrong of ['', 'x', `${token}0`, token.slice(0, -1), otherStep, `${token}&token=${token}`])
    expect(refusalOf(await callBack(api, wrong)), wrong).toEqual([404, 'not_found']);
  for (const [body, ...refusal] of [
    [{}, 400, 'invalid_request'],
    [{ result: 1, sucess: false }, 400, 'unknown_field'],
    ['{"result": ', 400, 'invalid_json'],
    ['{"result": {"id": 12345678901234567891}}', 400, 'invalid_request'],
    ['{"result": [1e999]}', 400, 'invalid_request'],
    [{ result: 'x'.repeat(2_000_001) }, 413, 'body_too_large'],
  ])
    expect(refusalOf(await callBack(api, token, body))).toEqual(refusal);
  for (const answer of [{ result: 'Mine' }, { approve: true }, { approve: false }, { cancel: true }]) {
    const answers = [{ step_id: paused.pending[0].step_id, ...answer }];
    const { status, body } = await api.post(`/runs/${id}/resume`, { answers });
    expect([status, body.error.message]).toEqual([400, expect.stringContaining('waits for a callback')]);
  }
  expect(await api.get(`/runs/${id}`)).toEqual(before);
  expect((await callBack(api, `${token}%0A`, { result: null })).status).toBe(200);
});

test("another store's token is wrong here", async () => {
  const { api, token } = await deferred();
  const other = await deferred();
  const forged = other.token.replace(/[0-9a-f]+$/, token.split('_').at(-1));
  expect(refusalOf(await callBack(api, other.token))).toEqual([404, 'not_found']);
  expect(refusalOf(await callBack(other.api, forged))).toEqual([404, 'not_found']);
});

test('a repeat is acknowledged, and another result is refused', async () => {
  const { api, model, id, token } = await deferred();
  await callBack(api, token);
  await endOf(api, id);
  expect((await callBack(api, token)).body).toEqual({ run_id: id, repeated: true });
  expect(refusalOf(await callBack(api, token, { result: 'Other' }))).toEqual([409, 'already_answered']);
  expect(model.requests).toHaveLength(2);
});

test('a wait that expires tells the model that the work may have been done', async () => {
  const clock = testClock();
  const { api, id, token, paused } = await deferred({ timeoutMs: 3000 * MINUTE + 0.5 });
  expect((Date.parse(paused.pending[0].expires_at) - Date.now()) / MINUTE).toBeCloseTo(3000, 0);
  clock.advance(3001 * MINUTE);
  expect(refusalOf(await callBack(api, token))).toEqual([409, 'already_answered']);
  expect(resultsIn((await endOf(api, id)).steps)).toMatchObject([{ code: 'timeout', may_have_run: true }]);
  expect(refusalOf(await callBack(api, token))).toEqual([409, 'already_answered']);
});

test.each([0, -1, Number.NaN, Infinity, '5000'])('timeoutMs: %o fails the call', async (timeoutMs) => {
  const { paused } = await deferred({ timeoutMs });
  expect(resultsIn(paused.steps)).toMatchObject([{ code: 'failed', content: expect.stringContaining('timeoutMs') }]);
});

test.each([5000, { timeout: 5000 }, null])('defer(%o) fails the call, and does not wait a week', async (options) => {
  const { paused } = await deferred({ behave: (_, { defer }) => defer(options) });
  expect(resultsIn(paused.steps)).toMatchObject([{ code: 'failed', content: expect.stringContaining('timeoutMs') }]);
});

test('a call that was cancelled, undone or deleted takes no callback', async () => {
  for (const [method, path, ...refusal] of [
    ['POST', '/cancel', 409, 'already_answered'],
    ['POST', '/undo', 409, 'already_answered'],
    ['DELETE', '', 404, 'not_found'],
  ]) {
    const { api, id, token } = await deferred();
    const { body } = await api.request(method, `/runs/${id}${path}`);
    expect(refusalOf(await callBack(api, token))).toEqual(refusal);
    if (path === '/undo') expect(body.effects).toMatchObject([{ name: 'render' }]);
    if (path === '/cancel')
      expect(resultsIn((await api.get(`/runs/${id}`)).steps)).toMatchObject([
        { code: 'cancelled', may_have_run: true },
      ]);
  }
});

test("a result passes redaction, afterToolCall and the tool's limit", async () => {
  const seen = [];
  const afterToolCall = ({ result }) => {
    seen.push(result);
    return { result: `Checked: ${result}` };
  };
  const options = { hooks: { afterToolCall }, env: { RENDER_API_KEY: 'a-secret-of-the-server' } };
  const { api, model, id, token } = await deferred({ maxResultChars: 30 }, options);
  await callBack(api, token, { result: `a-secret-of-the-server ${token} and a long tail` });
  const [{ content }] = resultsIn((await endOf(api, id)).steps);
  expect([seen, content]).toEqual([['[secret] [secret] and a long tail'], `Checked: ${seen[0]}`]);
  expect(model.sent(1)).toContain('Cut: this is the first 30');
});

test("a token in a tool's progress or error is blanked, and a copy of its context has none", async () => {
  const { tool, calls } = spyTool('render', {
    behave(_, context) {
      context.progress(`Sending ${context.callbackToken}`);
      throw new Error(`Refused: ${encodeURIComponent(`/callbacks?token=${context.callbackToken}`)}`);
    },
  });
  const { api } = await world(script(), { tools: [tool] });
  const { events } = await api.chat();
  const [{ context }] = calls;
  expect(JSON.stringify(events)).toMatch(/Sending \[secret\].*Refused: .*\[secret\]/);
  expect(JSON.stringify([events, { ...context }])).not.toContain(context.callbackToken.slice(-20));
});

test('an approved call can defer, and its approval can be sent again', async () => {
  const { tool, tokens } = deferringTool({ approval: true });
  const { api } = await world(script(), { tools: [tool] });
  const { run_id, pending } = await api.chat();
  const approval = { answers: [{ step_id: pending[0].step_id, approve: true }] };
  for (const _ of [1, 2]) expect((await api.resume(run_id, approval)).pending).toMatchObject([{ kind: 'callback' }]);
  await callBack(api, tokens[0]);
  expect((await endOf(api, run_id)).steps).toMatchObject([{ answered_by: 'local' }, { content: 'Rendered' }, {}]);
  expect(tokens).toHaveLength(1);
});

test('the token is the only credential, also behind authenticate, and for the typed client', async () => {
  const { tool, tokens } = deferringTool();
  const authenticate = ({ headers }) => headers.cookie && { owner: headers.cookie };
  const { api } = await world(script(), { tools: [tool], authenticate });
  const ann = api.with({ cookie: 'ann' });
  const { run_id } = await ann.chat();
  expect(await createClient({ baseUrl: api.url }).callback(tokens[0], { result: 1 })).toEqual({
    run_id,
    repeated: false,
  });
  expect((await endOf(ann, run_id)).content).toBe('Done.');
});

test('with no auth set up, a callback may come through a tunnel, and nothing else may', async () => {
  const { api, token } = await deferred();
  const statusOf = async (path, body) =>
    (await send(api.url + path, { method: 'POST', headers: { host: 'tunnel.example' }, body })).statusCode;
  expect(await statusOf('/chat', '{"message": "Hi"}')).toBe(403);
  expect(await statusOf(`/callbacks?token=${token}`, '{"result": 1}')).toBe(200);
});

test('the test kit answers a deferred call', async () => {
  const { tool, tokens } = deferringTool();
  const engine = await testEngine({
    model: kitModel([{ calls: [{ name: 'render' }] }, { text: 'Done.' }]),
    tools: [tool],
  });
  const run = await engine.chat({ message: 'Hi' });
  expect((await run.result()).pending).toMatchObject([{ kind: 'callback' }]);
  await expect(engine.callback('wrong', { result: 1 })).rejects.toMatchObject({ code: 'not_found' });
  await engine.callback(tokens[0], { result: 1 });
  expect((await (await engine.follow(run.runId)).result()).content).toBe('Done.');
  await engine.close();
});

describe('to a client of another protocol, the tool is merely slow', () => {
  const messages = [{ id: 'm', role: 'user', content: 'Hi', parts: [{ type: 'text', text: 'Hi' }] }];
  const openAi = { model: 'helper', messages: [{ role: 'user', content: 'Hi' }] };
  const untilPaused = (api) => until(async () => (await api.get('/runs?status=paused')).data[0]);

  test.each([
    ['/v1/chat/completions', openAi],
    ['/v1/chat/completions', { ...openAi, stream: true }],
    ['/v1/responses', { model: 'helper', input: 'Hi' }],
    ['/v1/responses', { model: 'helper', input: 'Hi', stream: true }],
    ['/ai-sdk/chat', { id: 'chat', messages }],
    ['/ag-ui', { threadId: 't', runId: 'r', messages }],
  ])('%s %o', async (path, request) => {
    const { tool, tokens } = deferringTool();
    const { api } = await world(script(), { tools: [tool], agents: { helper: { tools: ['render'] } } });
    const response = api.post(path, request);
    await untilPaused(api);
    await callBack(api, tokens[0]);
    const { status, body } = await response;
    expect([status, JSON.stringify(body)]).toEqual([200, expect.stringContaining('Done.')]);
    expect(JSON.stringify(body)).not.toMatch(/approval|interrupt/);
  });

  test('also when the wait expires', async () => {
    const clock = testClock();
    const tools = [deferringTool({ timeoutMs: MINUTE }).tool];
    const { api, model } = await world(script(), { tools, agents: { helper: { tools: ['render'] } } });
    const response = api.post('/v1/chat/completions', openAi);
    await untilPaused(api);
    clock.advance(2 * MINUTE);
    expect((await response).body.choices[0].message.content).toBe('Done.');
    expect(model.sent(1)).toContain('no result came in time');
  });

  test("the client's own tool is handed out once the callback has come", async () => {
    const { tool, tokens } = deferringTool();
    const options = { tools: [tool], agents: { helper: { tools: ['render'] } } };
    const { api, model } = await world(script(call('render'), call('mine')), options);
    const request = { ...openAi, tools: [{ type: 'function', function: { name: 'mine' } }] };
    let isAnswered = false;
    const first = api.post('/v1/chat/completions', request).finally(() => {
      isAnswered = true;
    });
    expect([(await untilPaused(api)).pending.length, isAnswered]).toEqual([2, false]);
    await callBack(api, tokens[0]);
    const { message } = (await first).body.choices[0];
    expect(message.tool_calls).toMatchObject([{ function: { name: 'mine' } }]);
    const result = { role: 'tool', tool_call_id: message.tool_calls[0].id, content: 'Ok' };
    const next = await api.post('/v1/chat/completions', {
      ...request,
      messages: [...openAi.messages, message, result],
    });
    expect(next.body.choices[0].message.content).toBe('Done.');
    expect(model.sent(1)).toMatch(/Rendered.*Ok/);
  });

  test('an AI SDK chat that has lost its stream resumes, and gets the rest', async () => {
    const { tool, tokens } = deferringTool();
    const { api } = await world(script(), { tools: [tool] });
    const lost = new AbortController();
    await fetch(`${api.url}/ai-sdk/chat`, {
      method: 'POST',
      body: JSON.stringify({ id: 'chat', messages }),
      signal: lost.signal,
    });
    await untilPaused(api);
    lost.abort();
    const resumed = await fetch(`${api.url}/ai-sdk/chat/chat/stream`);
    await callBack(api, tokens[0]);
    expect(await resumed.text()).toMatch(/Rendered.*Done\./s);
  });

  test('a background response stays in progress', async () => {
    const { tool, tokens } = deferringTool();
    const { api } = await world(script(), { tools: [tool], agents: { helper: { tools: ['render'] } } });
    const { id } = (await api.post('/v1/responses', { model: 'helper', input: 'Hi', background: true })).body;
    await untilPaused(api);
    expect((await api.get(`/v1/responses/${id}`)).status).toBe('in_progress');
    await callBack(api, tokens[0]);
    await until(async () => (await api.get(`/v1/responses/${id}`)).status === 'completed');
    expect(JSON.stringify((await api.get(`/v1/responses/${id}`)).output)).toContain('Done.');
  });
});
