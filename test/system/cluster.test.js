import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { query } from '../helpers/database.js';
import { effectsIn, WITH_EFFECT_TOOLS } from '../helpers/effects.js';
import { startPostgres } from '../helpers/postgres-server.js';
import { installation, launch } from '../helpers/process.js';
import { resultsIn, stepsAfter, textIn, until, visible } from '../helpers/stream.js';
import { call, gate } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres.stop());

// `held` runs until its test lets it go, so that nothing here depends on how long things take.
const TOOLS = {
  prelude: `${WITH_EFFECT_TOOLS.prelude}
    import { existsSync } from 'node:fs';
    import { setTimeout as sleep } from 'node:timers/promises';
    const tools = effectTools('effects.log');
    const held = { ...tools[0], name: 'held', async execute(...given) {
      const result = await tools[0].execute(...given);
      while (!existsSync('release')) await sleep(10);
      return result;
    } };
    const asker = { name: 'asker', parameters: { type: 'object' }, execute: (_, { ask }) => ask({ kind: 'input', message: 'Sure?', schema: {} }) };
    const echo = { name: 'echo', parameters: { type: 'object' }, execute: (args) => args.text ?? args };`,
  config: 'tools: [...tools, held, echo, asker]',
};
/** For tests in which no lease may run out. */
const LONG_LEASE = { LEASE_MS: '600000' };

/** Node processes, started together on an empty database. */
async function cluster(script, env = {}, size = 2) {
  const model = await scriptedModel(script);
  const url = await postgres.createDatabase();
  const place = installation(model, { ...TOOLS, env: { DATABASE_URL: url, LEASE_MS: '2000', ...env } });
  return {
    model,
    nodes: await Promise.all(Array.from({ length: size }, () => place.start())),
    effects: () => effectsIn(join(place.path, 'effects.log')).map(({ label }) => label),
    release: () => writeFileSync(join(place.path, 'release'), ''),
    query: (statement) => query(url, statement),
  };
}

const HELD_THEN_OK = [{ calls: [call('held', { label: 'once' })] }, { text: 'ok' }];
const noticesIn = (steps) => visible(steps, 'notice').map(({ code }) => code);
const statusesOf = (responses) => responses.map(({ status }) => status).sort();
const readiness = async (node) => (await node.request('GET', '/ready')).status;

test('nodes that start together migrate an empty database safely', async () => {
  const { nodes, query } = await cluster([{ text: 'ok' }], {}, 5);
  for (const node of nodes) await node.chat({ conversation_id: 'c' });
  expect((await nodes[0].get('/conversations/c/messages')).data).toHaveLength(10);
  expect(await query('SELECT id FROM nodes')).toHaveLength(5);
});

describe('any node', () => {
  test('joins a step that another is streaming, and gets the rest as deltas', async () => {
    const words = Array.from({ length: 5000 }, (_, n) => `${n}🌍 `);
    const { nodes } = await cluster([{ text: words, gapMs: 10 }], LONG_LEASE);
    const first = await nodes[0].open();
    await first.untilText('10🌍');
    const joined = await nodes[1].follow(first.runId);
    await joined.untilText('10🌍');
    await joined.untilText(words[textIn(first.steps).split(' ').length + 20]);
    expect(joined.steps[0].status).toBe('streaming');
    expect(joined.events.filter(({ data }) => data.step.delta).length).toBeGreaterThan(1);
    expect(words.join('').startsWith(textIn(joined.steps))).toBe(true);
  });

  test('stops a run whose client has left, and every reader sees one ending', async () => {
    const { nodes, model } = await cluster([{ text: 'Endless', end: 'hang' }], LONG_LEASE);
    const left = await nodes[0].open();
    await left.untilText('Endless');
    await left.hangUp();
    const readers = await Promise.all(nodes.map((node) => node.follow(left.runId, left.lastId)));
    expect(statusesOf([await nodes[1].cancel(left.runId), await nodes[1].cancel(left.runId)])).toEqual([200, 200]);
    for (const reader of readers)
      expect(await reader.end()).toMatchObject({ stop_reason: 'cancelled', content: 'Endless' });
    await until(() => model.openSockets === 0);
  });

  test('resumes a run, and an approval given to all of them at once runs the tool once', async () => {
    const { nodes, effects } = await cluster([{ calls: [call('gated', { label: 'once' })] }, { text: 'ok' }], {}, 3);
    const { run_id, pending } = await nodes[0].chat();
    await nodes[0].process.kill();
    const answers = [{ step_id: pending[0].step_id, approve: true }];
    const endings = await Promise.all(nodes.slice(1).map((node) => node.resume(run_id, { answers })));
    expect([endings.map(({ content }) => content), effects()]).toEqual([['ok', 'ok'], ['once']]);
  });

  test('reads back NUL, its escape and a lone surrogate', async () => {
    const odd = 'a\0b \\u0000 c';
    const calls = [call('echo', { [odd]: `${odd}\ud800` }), call('echo', { text: odd })];
    const { nodes } = await cluster([{ calls }, { text: odd }]);
    const metadata = { [odd]: '\ud800' };
    const { run_id, steps } = await nodes[0].chat({ message: odd, conversation_id: 'c', metadata });
    const stored = await nodes[1].get(`/runs/${run_id}`);
    expect(stored).toMatchObject({ steps, metadata, content: odd });
    const [asJson, asText] = resultsIn(stored.steps);
    expect([JSON.parse(asJson.content), asText.content]).toEqual([calls[0].args, odd]);
    const { data } = await nodes[1].get('/conversations/c/messages');
    expect([data[0].content, data.at(-1).content]).toEqual([odd, odd]);
  });
});

describe('a tool that is not repeatable', () => {
  test('runs once though it outlasts the lease', async () => {
    const { nodes, effects } = await cluster([
      { calls: [call('charge', { label: 'once', ms: 5000 })] },
      { text: 'ok' },
    ]);
    const { steps } = await (await nodes[1].follow((await nodes[0].open()).runId)).end();
    expect([resultsIn(steps)[0].success, noticesIn(steps), effects()]).toEqual([true, [], ['once']]);
  });

  test('is not run again by the node that takes over from a dead one', async () => {
    const { nodes, effects } = await cluster(HELD_THEN_OK);
    const reader = await nodes[1].follow((await nodes[0].open()).runId);
    await until(() => effects().length > 0);
    await nodes[0].process.kill();
    const { steps, content } = await reader.end();
    expect(resultsIn(steps)[0]).toMatchObject({ code: 'outcome_unknown', may_have_run: true });
    expect([content, noticesIn(steps), effects()]).toEqual(['ok', ['recovered'], ['once']]);
  });
});

test('a frozen node that wakes writes nothing, starts no tool, and lets its reader go', async () => {
  const [staleEnds, freshEnds] = [gate(), gate()];
  const { nodes, effects, query } = await cluster([
    { text: 'Stale', calls: [call('charge', { label: 'stale' })], hold: staleEnds.opened },
    { text: 'Fresh', hold: freshEnds.opened },
  ]);
  const [frozen, other] = nodes;
  const before = await frozen.open();
  await before.untilStep(({ type }) => type === 'tool_call');
  frozen.process.child.kill('SIGSTOP');
  staleEnds.open();
  const after = await other.follow(before.runId);
  await after.untilText('Fresh');
  const log = () => query('SELECT * FROM log ORDER BY position');
  const written = await log();

  frozen.process.child.kill('SIGCONT');
  await before.closed;
  expect([await log(), effects()]).toEqual([written, []]);
  const rest = await frozen.follow(before.runId, before.lastId);
  freshEnds.open();
  await rest.end();
  const { steps } = await after.end();
  expect([textIn(steps), stepsAfter([...before.events, ...rest.events])]).toEqual(['Fresh', steps]);
});

test.each([
  ['off', {}],
  ['on', { DAILY_TOKENS_PER_OWNER: '1000000' }],
])('a database restart in mid-run loses nothing, with the token limit %s', async (_, env) => {
  const mayEnd = gate();
  const script = [HELD_THEN_OK[0], { text: 'Whole', hold: mayEnd.opened }, { text: 'ok' }];
  const { nodes, model, effects, release } = await cluster(script, { ...env, LEASE_MS: '10000' });
  const inTool = await nodes[0].open();
  await until(() => effects().length > 0);
  const inAnswer = await nodes[0].open();
  await inAnswer.untilText('Whole');
  const elsewhere = await nodes[1].follow(inAnswer.runId);

  // The tool and the answer end as the database goes down, so that their writes meet the outage.
  const witness = new pg.Client(postgres.url);
  await witness.connect();
  witness.on('error', release).on('error', mayEnd.open);
  await postgres.restart();
  const endings = await Promise.all([inTool, inAnswer, elsewhere].map((stream) => stream.end()));
  expect(endings.map(({ content }) => content)).toEqual(['ok', 'Whole', 'Whole']);
  expect(endings.flatMap(({ steps }) => noticesIn(steps))).toEqual([]);
  expect([resultsIn(endings[0].steps)[0].success, effects(), model.requests.length]).toEqual([true, ['once'], 3]);
});

describe('limits hold across nodes', () => {
  const API_KEYS = 'acme:key-of-acme-0123456789,other:key-of-other-0123456789';
  const as = (owner, node) => node.with({ authorization: `Bearer key-of-${owner}-0123456789` });

  /** Ten requests at once, spread over the nodes. Their streams are left unread. */
  const burst = (nodes) =>
    Promise.all(
      Array.from({ length: 10 }, (_, n) => {
        const { url, headers } = as('acme', nodes[n % nodes.length]);
        return fetch(`${url}/chat`, { method: 'POST', headers, body: '{"message": "Hello"}' });
      }),
    );

  test.each([
    ['RATE_LIMIT_PER_MINUTE', 3, 3],
    ['MAX_RUNS_PER_OWNER', 3, 3],
    ['DAILY_TOKENS_PER_OWNER', 1000, 1],
  ])('%s=%i admits %i of ten', async (name, limit, admitted) => {
    const { nodes, model } = await cluster([{ text: 'Held', end: 'hang' }], { API_KEYS, [name]: `${limit}` });
    const responses = await burst(nodes);
    expect(statusesOf(responses)).toEqual(Array(10).fill(429).fill(200, 0, admitted));
    expect(responses.filter(({ headers }) => headers.has('retry-after'))).toHaveLength(10 - admitted);
    await (await as('other', nodes[0]).open()).untilText('Held');
    await expect.poll(() => model.requests.length).toBe(admitted + 1);
  });

  test('a cancel on one node frees the tokens that another had set aside', async () => {
    const env = { API_KEYS, DAILY_TOKENS_PER_OWNER: '1000' };
    const { nodes } = await cluster([{ text: 'Held', end: 'hang' }, { text: 'ok' }], env);
    const [one, two] = nodes.map((node) => as('acme', node));
    const held = await one.open();
    await held.untilText('Held');
    expect((await two.post('/chat', { message: 'Hello' })).status).toBe(429);
    await two.cancel(held.runId);
    await held.end();
    expect((await two.chat()).content).toBe('ok');
  });

  test('MAX_RUNS_PER_NODE counts each node by itself', async () => {
    const { nodes } = await cluster([{ text: 'Held', end: 'hang' }], { API_KEYS, MAX_RUNS_PER_NODE: '2' });
    expect(statusesOf(await burst(nodes))).toEqual(Array(10).fill(503).fill(200, 0, 4));
  });
});

describe('on SIGTERM', () => {
  test('a node refuses new runs, finishes the old, and exits 0', async () => {
    const { nodes, effects, release } = await cluster(HELD_THEN_OK, { SHUTDOWN_GRACE_MS: '600000' }, 1);
    const stream = await nodes[0].open();
    await until(() => effects().length > 0);
    const exited = nodes[0].process.kill('SIGTERM');
    await expect.poll(() => readiness(nodes[0])).toBe(503);
    expect((await nodes[0].post('/chat', { message: 'Hello' })).status).toBe(503);
    release();
    expect([(await stream.end()).content, await exited]).toEqual(['ok', 0]);
  });

  test('runs that outlast the grace period move on, with the results of their tools', async () => {
    const script = [HELD_THEN_OK[0], { text: 'Endless', end: 'hang' }, { text: 'ok' }];
    const { nodes, model, effects, release } = await cluster(script, { ...LONG_LEASE, SHUTDOWN_GRACE_MS: '3000' });
    const inTool = await nodes[0].open();
    await until(() => effects().length > 0);
    const inAnswer = await nodes[0].open();
    await inAnswer.untilText('Endless');
    const exited = nodes[0].process.kill('SIGTERM');
    // The answer is cut when the grace period is over, and only then does the tool end.
    await until(() => model.openSockets === 0);
    release();
    expect(await exited).toBe(0);

    const [withTool, withAnswer] = await Promise.all(
      [inTool, inAnswer].map(async (before) => {
        await before.closed;
        expect(before.events.filter(({ event }) => event !== 'process_step')).toEqual([]);
        const after = await (await nodes[1].follow(before.runId, before.lastId)).end();
        return stepsAfter([...before.events, ...after.events]);
      }),
    );
    expect([textIn(withTool), textIn(withAnswer)]).toEqual(['ok', 'ok']);
    expect([resultsIn(withTool)[0].success, effects()]).toEqual([true, ['once']]);
  });
});

test('copy-store takes a conversation and a paused run from one node to many', async () => {
  const model = await scriptedModel([{ calls: [call('gated', { label: 'once' })] }, { text: 'ok' }]);
  const place = installation(model, TOOLS);
  const single = await place.start({ env: { DATABASE_URL: 'sqlite:one.db' } });
  const { run_id, pending } = await single.chat({ conversation_id: 'c' });
  await single.process.kill('SIGTERM');

  const DATABASE_URL = await postgres.createDatabase();
  expect(await launch(place.path, { args: ['copy-store', 'sqlite:one.db', DATABASE_URL] }).exited).toBe(0);
  const [one, two] = await Promise.all([1, 2].map(() => place.start({ env: { DATABASE_URL } })));
  await one.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  const { data } = await two.get('/conversations/c/messages');
  expect(data.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
});

test('an answer reaches the node that holds the question open, unless that has died', async () => {
  const script = ({ body }) => (body.messages.at(-1).role === 'tool' ? { text: 'ok' } : { calls: [call('asker')] });
  const {
    nodes: [holder, other],
  } = await cluster(script);
  const runs = [await holder.chat(), await holder.chat()];
  const answer = async ({ run_id }) => {
    await other.resume(run_id, { answers: [{ step_id: 'step-0', result: { sure: true } }] });
    return resultsIn((await other.get(`/runs/${run_id}`)).steps)[0];
  };
  expect((await answer(runs[0])).content).toBe('{"action":"accept","content":{"sure":true}}');
  await holder.process.kill();
  expect((await answer(runs[1])).code).toBe('outcome_unknown');
});
