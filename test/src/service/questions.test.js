import { describe, expect, test } from 'vitest';
import { Suspension } from '../../../src/tools/question.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { WHERE } from '../../helpers/questions.js';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve, world } from '../../helpers/world.js';

const SIGN_IN = { kind: 'sign_in', url: 'https://crm.example/login', connection: 'crm' };
const TURNS = [{ calls: [call('book')] }, { text: 'ok' }];
const answer = (fields, step_id = 'step-0') => ({ answers: [{ step_id, ...fields }] });
const OSLO = answer({ result: { city: 'Oslo' } });

/** It ends its work to ask, and is run again. */
const suspending = (question, { options = { state: { cart: 7 } }, ...fields } = {}) =>
  spyTool('book', {
    behave: (_, { resumed }) => resumed ?? Promise.reject(new Suspension(question, options)),
    ...fields,
  });

/** It asks in the middle of its work. */
const holding = (fields) => spyTool('book', { behave: (_, { ask }) => ask(WHERE), ...fields });

const resultOf = async (api, id) => resultsIn((await api.get(`/runs/${id}`)).steps)[0];

test('a suspended tool runs again after a restart, with the answer, its defaults and the state', async () => {
  const { tool, calls } = suspending(WHERE);
  const model = await scriptedModel(TURNS);
  const options = { tools: [tool], env: { DATABASE_URL: await lastingDatabase() } };
  const before = await serve(model, options);
  const { run_id, pending } = await before.chat();
  expect(pending).toEqual([{ step_id: 'step-0', ...WHERE, question: 0, expires_at: expect.any(String) }]);
  expect(JSON.stringify(await before.get(`/runs/${run_id}`))).not.toContain('cart');
  await before.close();

  const api = await serve(model, options);
  for (const [wrong, why] of [
    [{ result: { city: 3 } }, '/city must be string'],
    [{ result: 'Oslo' }, 'needs an object'],
    [{ approve: true }, 'needs an object'],
    [{ result: { city: 'Oslo' }, question: 1 }, 'no question 1'],
  ]) {
    const { status, body } = await api.post(`/runs/${run_id}/resume`, answer(wrong));
    expect([status, body.error.message]).toEqual([400, expect.stringContaining(why)]);
  }
  for (const _ of ['once', 'again']) expect((await api.resume(run_id, OSLO)).stop_reason).toBe('stop');
  expect(JSON.parse((await resultOf(api, run_id)).content)).toEqual({
    answer: { action: 'accept', content: { city: 'Oslo', nights: 1 } },
    state: { cart: 7 },
  });
  expect(calls.map(({ context }) => context.idempotencyKey)).toEqual([`${run_id}-0`, `${run_id}-0`]);
});

test('an approval and its edit stand through questions, and an answer that comes again is not taken for the next', async () => {
  const { tool, calls } = spyTool('book', {
    approval: true,
    behave(_, { resumed: { state = [], answer: { content } = {} } = {} }) {
      const cities = content ? [...state, content.city] : state;
      if (cities.length < 2) throw new Suspension(WHERE, { state: cities });
      return cities.join();
    },
  });
  const { api } = await world(TURNS, { tools: [tool] });
  const { run_id } = await api.chat();
  for (const _ of ['once', 'again']) {
    const { pending } = await api.resume(run_id, answer({ approve: true, arguments: { seats: 2 } }));
    expect(pending).toMatchObject([{ kind: 'input', question: 1 }]);
  }
  for (const _ of ['once', 'again'])
    expect((await api.resume(run_id, answer({ result: { city: 'Oslo' }, question: 1 }))).pending).toMatchObject([
      { question: 2 },
    ]);
  expect((await api.post(`/runs/${run_id}/resume`, answer({ result: { city: 'Bern' }, question: 1 }))).status).toBe(
    409,
  );
  await api.resume(run_id, answer({ result: { city: 'Rome' } }));
  expect((await resultOf(api, run_id)).content).toBe('Oslo,Rome');
  expect(calls.map(({ args }) => args)).toEqual(Array(3).fill({ seats: 2 }));
});

test.each([
  [{ approve: false }, 'decline'],
  [{ cancel: true }, 'cancel'],
])('%j ends the call, unless the tool wants to hear of it', async (refusal, action) => {
  for (const hearsRefusal of [false, true]) {
    const { api } = await world(TURNS, { tools: [suspending(WHERE, { options: { hearsRefusal } }).tool] });
    const { run_id } = await api.chat();
    await api.resume(run_id, answer(refusal));
    expect(await resultOf(api, run_id)).toMatchObject(
      hearsRefusal ? { content: JSON.stringify({ answer: { action } }) } : { code: 'denied' },
    );
  }
});

test('a sign-in is ended by the caller, and a hidden call may ask for nothing else', async () => {
  const toolPolicy = { book: { visibility: 'name' } };
  const signIn = await world(TURNS, { tools: [suspending({ ...SIGN_IN, message: 'For order 7' }).tool], toolPolicy });
  const { run_id, pending } = await signIn.api.chat();
  expect(pending).toEqual([{ step_id: 'step-0', ...SIGN_IN, question: 0, expires_at: expect.any(String) }]);
  await signIn.api.resume(run_id, answer({ approve: true }));
  expect(signIn.model.sent(1)).toContain('accept');

  const input = await world(TURNS, { tools: [suspending(WHERE).tool], toolPolicy });
  const done = await input.api.chat();
  expect([done.stop_reason, resultsIn(done.steps)[0].code]).toEqual(['stop', 'denied']);
  expect(JSON.stringify(done)).not.toContain('Where to?');
});

test.each([
  [WHERE, 'cannot be asked for in this chat. It asked: Where to?'],
  [SIGN_IN, 'must first visit https://crm.example/login'],
  [{ ...SIGN_IN, url: 'javascript:alert(1)' }, 'no http:// or https:// address'],
])('the model is told where the caller cannot be asked: %j', async (question, told) => {
  const { api, model } = await world(TURNS, { tools: [suspending(question).tool], agents: { a: { tools: ['book'] } } });
  const { body } = await api.post('/v1/chat/completions', { model: 'a', messages: [{ role: 'user', content: 'Hi' }] });
  expect(body.choices[0].message.content).toBe('ok');
  expect(model.sent(1)).toContain(told);
});

describe.each([
  ['suspended', () => suspending(WHERE), undefined],
  ['held', holding, true],
])('a %s call', (_, make, mayHaveRun) => {
  const paused = async (env) => {
    const { tool, calls } = make();
    const { api } = await world(TURNS, { tools: [tool], env });
    const { run_id } = await api.chat();
    const isLetGo = () => calls.length === 1 && calls[0].context.signal.aborted === Boolean(mayHaveRun);
    return { api, run_id, isLetGo };
  };

  test('expires', async () => {
    const clock = testClock();
    const { api, run_id, isLetGo } = await paused({ WAIT_TIMEOUT_MS: String(5 * MINUTE) });
    clock.advance(5 * MINUTE + 2000);
    await until(async () => (await api.get(`/runs/${run_id}`)).status === 'done');
    const { code, may_have_run } = await resultOf(api, run_id);
    expect([code, may_have_run, isLetGo()]).toEqual(['timeout', mayHaveRun, true]);
  });

  test('is cancelled', async () => {
    const { api, run_id, isLetGo } = await paused();
    await api.cancel(run_id);
    const { code, may_have_run } = await resultOf(api, run_id);
    expect([code, may_have_run, isLetGo()]).toEqual(['cancelled', mayHaveRun, true]);
    expect((await api.post(`/runs/${run_id}/resume`, OSLO)).status).toBe(409);
  });

  test('is undone, and counts as an effect', async () => {
    const { api, run_id, isLetGo } = await paused();
    const { body } = await api.post(`/runs/${run_id}/undo`);
    expect(JSON.stringify(body)).toContain('"name":"book","arguments":"{}","success":false');
    await until(isLetGo);
    expect((await api.get(`/runs/${run_id}`)).pending).toEqual([]);
  });

  test('takes its answer while another tool still runs', async () => {
    const mayEnd = gate();
    const tools = [make().tool, spyTool('slow', { behave: () => mayEnd.opened }).tool];
    const { api } = await world([{ calls: [call('book'), call('slow')] }, { text: 'ok' }], { tools });
    const stream = await api.open();
    await stream.untilStep(({ status }) => status === 'waiting');
    const resumed = api.resume(stream.runId, OSLO);
    await stream.untilStep(({ type, content }) => type === 'tool_result' && content.includes('Oslo'));
    mayEnd.open();
    expect((await resumed).stop_reason).toBe('stop');
  });
});

describe('a tool that asks in the middle of its work', () => {
  test('is not timed while it waits', async () => {
    const clock = testClock();
    const { tool, calls } = holding({ timeoutMs: MINUTE });
    const { api } = await world(TURNS, { tools: [tool] });
    const { run_id } = await api.chat();
    clock.advance(2 * MINUTE);
    await api.resume(run_id, OSLO);
    const { content, duration_ms } = await resultOf(api, run_id);
    expect([JSON.parse(content).content.city, calls.length]).toEqual(['Oslo', 1]);
    expect(duration_ms).toBeLessThan(MINUTE);
  });

  test.each([
    [false, { code: 'outcome_unknown' }, 1],
    [true, undefined, 2],
  ])('after a restart, with repeatable %s', async (repeatable, result, starts) => {
    const { tool, calls } = holding({ repeatable });
    const model = await scriptedModel(TURNS);
    const options = { tools: [tool], env: { DATABASE_URL: await lastingDatabase() } };
    const before = await serve(model, options);
    const { run_id } = await before.chat();
    await before.close();
    const api = await serve(model, options);
    const { stop_reason } = await api.resume(run_id, OSLO);
    expect([stop_reason, await resultOf(api, run_id), calls.length]).toMatchObject([
      repeatable ? 'paused' : 'stop',
      result,
      starts,
    ]);
  });

  test('may take its question back', async () => {
    const withdrawn = new AbortController();
    const { tool } = holding({ behave: (_, { ask }) => ask(WHERE, withdrawn.signal) });
    const { api } = await world(TURNS, { tools: [tool] });
    const { run_id } = await api.chat();
    withdrawn.abort();
    await until(async () => (await api.get(`/runs/${run_id}`)).status === 'done');
    expect((await resultOf(api, run_id)).content).toBe('{"action":"cancel"}');
    expect((await api.post(`/runs/${run_id}/resume`, OSLO)).status).toBe(409);
  });
});
