import { expect, test } from 'vitest';
import { resultsIn, until } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { world } from '../../helpers/world.js';

const API_KEYS = 'ann:a,bob:b';
const as = (api, key) => api.with({ authorization: `Bearer ${key}` });
const ask = (api, more) => api.post('/chat', { message: 'Hi', stream: false, ...more });
const refusal = ({ status, body, headers }) => [status, body.error?.code, Number(headers.get('retry-after')) > 0];

/** Sends ten requests at once, and lets the model answer only when each has been taken or refused. */
async function tenAtOnce(env) {
  const mayEnd = gate();
  const { api, model } = await world([{ text: 'ok', hold: mayEnd.opened }], { env: { API_KEYS, ...env } });
  const replies = [];
  const all = Promise.all(Array.from({ length: 10 }, async () => replies.push(await ask(as(api, 'a')))));
  await until(() => replies.length + model.requests.length === 10);
  const usage = await as(api, 'a').get('/usage');
  const refused = replies.map(refusal);
  mayEnd.open();
  await all;
  return { api, refused, usage };
}

test('new runs per minute are counted for each owner, and a repeat is no new run', async () => {
  const { api, refused } = await tenAtOnce({ RATE_LIMIT_PER_MINUTE: '3' });
  expect(refused).toEqual(Array(7).fill([429, 'limit_reached', true]));
  const repeating = as(api, 'b').with({ 'idempotency-key': 'k' });
  for (let times = 0; times < 5; times++) expect((await ask(repeating)).status).toBe(200);
});

test.each([
  ['MAX_RUNS_PER_OWNER', [429, 'limit_reached', true]],
  ['MAX_RUNS_PER_NODE', [503, 'overloaded', true]],
])('%s refuses new work, and finishes the old', async (name, expected) => {
  const { api, refused, usage } = await tenAtOnce({ [name]: '2' });
  expect([refused, usage.active_runs]).toEqual([Array(8).fill(expected), 2]);
  expect((await ask(as(api, 'a'))).status).toBe(200);
});

test('with tokens for one call, one of ten gets it, and is charged what it really used', async () => {
  const { api, refused, usage } = await tenAtOnce({ DAILY_TOKENS_PER_OWNER: '20' });
  expect([refused, usage.tokens_used, usage.tokens_reserved > 4096]).toEqual([
    Array(9).fill([429, 'limit_reached', true]),
    0,
    true,
  ]);
  expect(await as(api, 'a').get('/usage')).toMatchObject({
    tokens_used: 15,
    tokens_reserved: 0,
    limits: { tokens_per_day: 20 },
  });
  expect([
    (await ask(as(api, 'a'))).status,
    (await ask(as(api, 'a'))).status,
    (await ask(as(api, 'b'))).status,
  ]).toEqual([200, 429, 200]);
});

test("a run stops when the day's tokens are spent", async () => {
  const { api } = await world([{ calls: [call('current_time')] }], { env: { DAILY_TOKENS_PER_OWNER: '40' } });
  const run = await api.chat();
  expect([run.stop_reason, run.iterations, run.steps.at(-1).code, (await api.get('/usage')).tokens_used]).toEqual([
    'budget',
    3,
    'limit_reached',
    45,
  ]);
});

test.each([
  ['without max_tokens go three at once', {}, 3],
  ['with max_tokens go as many at once as fit', { max_tokens: 40_000 }, 3],
  ['with a vast max_tokens are no exception', { max_tokens: Number.MAX_SAFE_INTEGER }, 1],
])('long answers %s, and overshoot the day by less than one', async (_, settings, atOnce) => {
  const mayEnd = gate();
  const { api, model } = await world(
    [{ text: 'Long', hold: mayEnd.opened, usage: { prompt: 1, completion: 39_999 } }],
    {
      env: { DAILY_TOKENS_PER_OWNER: '100000' },
    },
  );
  const streams = await Promise.all(Array.from({ length: 10 }, () => api.open(settings)));
  const waiting = () => streams.filter(({ steps }) => steps[0]?.code === 'waiting');
  await until(() => waiting().length + model.requests.length === 10);
  expect(model.requests).toHaveLength(atOnce);
  await api.cancel(waiting().at(-1).runId);
  mayEnd.open();
  const reasons = await Promise.all(streams.map(async (stream) => (await stream.end()).stop_reason));
  expect(reasons.sort()).toEqual([...Array(6).fill('budget'), 'cancelled', 'stop', 'stop', 'stop']);
  expect(await api.get('/usage')).toMatchObject({ tokens_used: 120_000, tokens_reserved: 0 });
});

test('a failed try is charged before the next may start', async () => {
  const { api, model } = await world([{ text: 'word '.repeat(100), end: 'eof' }], {
    env: { DAILY_TOKENS_PER_OWNER: '100' },
  });
  expect([(await api.chat()).stop_reason, model.requests.length]).toEqual(['budget', 1]);
});

test('a run waits while another holds what is left, and a cancel frees it and is charged', async () => {
  const mayEnd = gate();
  const work = spyTool('work', { behave: () => mayEnd.opened });
  const { api, model } = await world([{ calls: [call('work')] }, { text: 'Endless', end: 'hang' }, { text: 'ok' }], {
    tools: [work.tool],
    env: { DAILY_TOKENS_PER_OWNER: '3000' },
  });
  const first = await api.open();
  await until(() => work.calls.length === 1);
  const second = await api.open();
  await second.untilText('Endless');
  mayEnd.open();
  await until(() => resultsIn(first.steps)[0]);
  expect([(await api.get('/usage')).tokens_used, model.requests.length]).toEqual([15, 2]);
  await api.cancel(second.runId);
  const spent = (await first.end()).usage.total_tokens + (await second.end()).usage.total_tokens;
  expect(await api.get('/usage')).toMatchObject({ tokens_used: spent, tokens_reserved: 0 });
});

test('neither undoing nor interrupting a pause gets round a limit', async () => {
  const { api, model } = await world([{ calls: [call('current_time')] }], { env: { MAX_RUNS_PER_OWNER: '1' } });
  const { run_id } = await api.chat({ step_mode: true, max_iterations: 2 });
  await api.post(`/runs/${run_id}/undo`);
  expect((await api.resume(run_id, {}, 'error')).code).toBe('max_iterations');

  await api.chat({ step_mode: true, conversation_id: 'c' });
  model.script = [{ text: 'a', end: 'hang' }];
  await api.open();
  expect((await ask(api, { conversation_id: 'c', if_busy: 'interrupt' })).status).toBe(429);
});
