import OpenAI from 'openai';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { badPostgres } from '../helpers/bad-network.js';
import { MINUTE, testClock } from '../helpers/clock.js';
import { behindPgBouncer } from '../helpers/pgbouncer.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { until } from '../helpers/stream.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

/** A node whose way to its database can be broken. Its model calls the tool that the user names, and then answers. */
async function nodeBehindProxy(env, { pooled = false } = {}) {
  const url = await postgres.createDatabase();
  const [link, direct] = [
    await badPostgres(pooled ? await behindPgBouncer(url, { pool_mode: 'transaction' }) : url),
    new pg.Client(url),
  ];
  await direct.connect();
  onTestFinished(() => direct.end());
  const [work, gated] = [spyTool('work'), spyTool('gated', { approval: true })];
  const node = { link, started: [], ended: [], effects: () => work.calls.length + gated.calls.length, slow: gate() };
  const script = ({ body }) => {
    const { role, content } = body.messages.at(-1);
    if (role === 'user' && ['work', 'gated'].includes(content)) return { calls: [call(content)] };
    return { text: 'ok', hold: content === 'slow' ? node.slow.opened : undefined };
  };
  const hooks = {
    onRunStart: ({ runId }) => node.started.push(runId),
    onRunEnd: ({ runId }) => node.ended.push(runId),
  };
  const options = { tools: [work.tool, gated.tool], hooks, env: { DATABASE_URL: link.url, ...env } };
  return Object.assign(node, await world(script, options), { query: async (text) => (await direct.query(text)).rows });
}

/** Plays the scene again and again, and loses the reply to its first commit, then to its second, up to its last. */
async function atEveryCommit(link, scene) {
  for (let nth = 1; ; nth++) {
    let wasLost = false;
    link.loseReply(nth, () => {
      wasLost = true;
    });
    await scene(nth, `conversation-${nth}`);
    if (!wasLost) return expect(nth).toBeGreaterThan(4);
  }
}

const LIMITS = { DAILY_TOKENS_PER_OWNER: '1000000', RATE_LIMIT_PER_MINUTE: '600' };
const isWaitingForLock = async ({ query }) => (await query('SELECT 1 FROM pg_locks WHERE NOT granted')).length > 0;
const noticesIn = ({ steps }) => steps.filter(({ type }) => type === 'notice');

describe('whichever commit loses its reply', () => {
  test.each([
    ['without limits', {}, {}],
    ['with limits', LIMITS, {}],
    ['behind PgBouncer', LIMITS, { pooled: true }],
  ])('a run starts, works, is charged and ends once, %s', async (_, env, route) => {
    const { api, model, link, effects, ended } = await nodeBehindProxy(env, route);
    await atEveryCommit(link, async (times) => {
      const run = await api.chat({ message: 'work' });
      expect([run.content, noticesIn(run), ended.at(-1)]).toEqual(['ok', [], run.run_id]);
      expect([effects(), ended.length, model.requests.length]).toEqual([times, times, 2 * times]);
      expect(await api.get('/usage')).toMatchObject({ tokens_used: 30 * times, tokens_reserved: 0, active_runs: 0 });
    });
    const booked = { runs: ended.length, total_tokens: 30 * ended.length };
    expect((await api.get('/admin/usage')).data).toMatchObject([booked]);
  });

  test('a run pauses, and goes on once', async () => {
    const { api, link, effects, ended } = await nodeBehindProxy();
    await atEveryCommit(link, async (times, conversation_id) => {
      const { run_id, pending } = await api.chat({ message: 'gated', conversation_id });
      const answers = [{ step_id: pending[0].step_id, approve: true }];
      const run = await api.with({ 'idempotency-key': conversation_id }).resume(run_id, { answers, message: 'Thanks' });
      expect([run.content, noticesIn(run), effects(), ended.length]).toEqual(['ok', [], times, times]);
      const { data } = await api.get(`/conversations/${conversation_id}/messages`);
      expect(data.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'user', 'assistant']);
    });
  });

  test('a message steers once, and one that is queued gets its turn', async () => {
    const node = await nodeBehindProxy();
    const { api } = node;
    await atEveryCommit(node.link, async (_, conversation_id) => {
      node.slow = gate();
      const first = await api.open({ message: 'slow', conversation_id });
      await first.untilText('ok');
      const steering = await api.open({ message: 'steer', conversation_id, if_busy: 'steer' });
      const queued = await api.open({ message: 'queue', conversation_id, if_busy: 'queue' });
      node.slow.open();
      for (const stream of [first, steering, queued]) expect(noticesIn(await stream.end())).toEqual([]);
      expect(node.started.slice(-2)).toEqual([first.runId, queued.runId]);
      const { data } = await api.get(`/conversations/${conversation_id}/messages`);
      expect(data.map(({ content }) => content)).toEqual(['slow', 'ok', 'steer', 'ok', 'queue', 'ok']);
    });
  });

  test('a cancel, an update and a delete are confirmed', async () => {
    const { api, link, query } = await nodeBehindProxy();
    await atEveryCommit(link, async (_, conversation_id) => {
      const path = `/conversations/${conversation_id}`;
      const stream = await api.open({ message: 'slow', conversation_id });
      await stream.untilText('ok');
      expect((await api.cancel(stream.runId)).status).toBe(200);
      expect((await stream.end()).stop_reason).toBe('cancelled');
      expect((await api.request('PATCH', path, { settings: { seed: 1 } })).body.settings).toEqual({ seed: 1 });
      for (const each of [`/runs/${stream.runId}`, path]) expect((await api.request('DELETE', each)).status).toBe(204);
      expect(await query('SELECT id FROM runs UNION SELECT id FROM conversations')).toEqual([]);
    });
  });
});

describe.each([
  ['by itself', {}, {}],
  ['with a key', { 'idempotency-key': 'k' }, {}],
  ["under its owner's lock", {}, { RATE_LIMIT_PER_MINUTE: '1' }],
])('a run that starts %s', (_, headers, env) => {
  test.each(['deliver', 'drop'])('runs once if its commit is still on its way at the look (%s)', async (fate) => {
    const node = await nodeBehindProxy({ ...env, LEASE_MS: '600000' });
    const held = node.link.holdCommit();
    const answered = node.api.with(headers).chat({ message: 'work' });
    await until(() => isWaitingForLock(node));
    (await held)[fate]();
    const run = await answered;
    expect([run.content, noticesIn(run), node.effects()]).toEqual(['ok', [], 1]);
    expect(await node.query('SELECT id FROM runs')).toEqual([{ id: run.run_id }]);
  });
});

describe('while the database stays away', () => {
  /** Lets time pass until the server has given up. */
  async function outcomeOf(request, clock) {
    let outcome;
    request.then((settled) => {
      outcome = settled;
    });
    return until(() => outcome ?? clock.advance(MINUTE / 60));
  }

  test('a request that reached nothing is told to try again, and never runs', async () => {
    const { api, link, query } = await nodeBehindProxy();
    link.cut();
    const { status, body } = await api.post('/chat', { message: 'work' });
    link.mend();
    expect([status, body.error.code, body.error.message]).toEqual([
      503,
      'store_unavailable',
      expect.stringContaining('Try again'),
    ]);
    expect(await query('SELECT id FROM runs')).toEqual([]);
  });

  test('one that was queued, and cannot be read back, is told to follow its run', async () => {
    const clock = testClock();
    const { api, link, effects } = await nodeBehindProxy();
    await api.chat({ message: 'gated', conversation_id: 'c' });
    // This sums the pause into the ledger, so that the next commit is the request's.
    await api.get('/admin/usage');
    link.cutAfterCommit();
    const request = api.post('/chat', { message: 'work', conversation_id: 'c', if_busy: 'interrupt' });
    const { status, body } = await outcomeOf(request, clock);
    link.mend();
    expect([status, body.error.code]).toEqual([503, 'handed_over']);
    expect([(await (await api.follow(body.error.details.run_id)).end()).content, effects()]).toEqual(['ok', 1]);
  });

  test("one that may have been stored names its run, and OpenAI's SDK does not repeat it", async () => {
    const clock = testClock();
    const { api, link, effects, query, started } = await nodeBehindProxy();
    const openai = new OpenAI({ baseURL: `${api.url}/v1`, apiKey: 'none' });
    // The first commit only notes the request, for its retries.
    link.loseReply(2, link.cut);
    const request = openai.chat.completions.create({ model: 'chat/m', messages: [{ role: 'user', content: 'Hello' }] });
    const { status, code, message, headers } = await outcomeOf(
      request.catch((error) => error),
      clock,
    );
    link.mend();
    const id = headers.get('x-run-id');
    expect([status, code, message.includes(id), /try again/i.test(message)]).toEqual([
      503,
      'outcome_unknown',
      true,
      false,
    ]);
    await expect.poll(async () => (await api.get(`/runs/${id}`)).status).toBe('done');
    expect([await query('SELECT id FROM runs'), effects(), started]).toEqual([[{ id }], 0, [id]]);
  });
});
