import { createHmac } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { checkConfig } from '../../../app/config.ts';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { toolResult } from '../../../src/tools/tool-result.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { startProxy } from '../../helpers/proxy.js';
import { SECRET, startReceiver } from '../../helpers/receiver.js';
import { until } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const HOUR = 60 * MINUTE;
const hi = () => ({ text: 'Hi' });

/** A node with one receiver. `another` starts more on the same store, and `outbox` reads its rows. */
async function hooked(script = hi, { answer, env, ...options } = {}) {
  const receiver = await startReceiver(answer);
  const model = await scriptedModel(script);
  const DATABASE_URL = await lastingDatabase();
  const another = (more) =>
    serve(model, { webhooks: [receiver.config], ...options, ...more, env: { DATABASE_URL, ...env } });
  const api = await another();
  const opened = await openDatabase(DATABASE_URL, 'DATABASE_URL', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  const outbox = () => opened.database.all('SELECT * FROM webhooks ORDER BY id');
  const untilEmpty = () => until(async () => (await outbox()).length === 0);
  const untilFailed = (attempts) =>
    until(async () => (await outbox()).find((row) => row.attempts >= attempts && !row.node));
  return { api, receiver, another, outbox, untilEmpty, untilFailed, database: opened.database };
}

test('run.ended has the fields of done or error, less the messages', async () => {
  const { api, receiver, untilEmpty } = await hooked([hi(), { status: 400 }]);
  for (const [at, [ending, status]] of [
    ['done', 'done'],
    ['error', 'failed'],
  ].entries()) {
    const { steps, events, messages, ...fields } = await api.chat({ metadata: { job: '\u0000é\ud800' } }, ending);
    const { ended_at: timestamp } = await api.get(`/runs/${fields.run_id}`);
    const data = { ...fields, owner: 'local', status };
    expect((await receiver.events(at + 1))[at]).toEqual({ type: 'run.ended', timestamp, data });
  }
  await untilEmpty();
  expect(receiver.requests).toHaveLength(2);
});

test('run.paused comes once for each new set of waits, with their tools and arguments', async () => {
  const { tool, tokens } = deferringTool({ approval: true });
  const tools = [tool, spyTool('pay', { approval: true }).tool];
  const calls = [call('pay', { sum: 5 }), call('render')];
  const { api, receiver, untilEmpty } = await hooked([{ calls }, hi()], { tools });
  const { run_id, pending } = await api.chat();
  for (const { step_id } of pending)
    await untilEmpty().then(() => api.resume(run_id, { answers: [{ step_id, approve: true }] }));
  await untilEmpty();
  await callBack(api, tokens[0]);
  const events = await receiver.events(3);
  expect(events.map(({ type, data }) => [type, data.pending?.map(({ kind, name }) => `${kind} ${name}`)])).toEqual([
    ['run.paused', ['approval pay', 'approval render']],
    ['run.paused', ['callback render']],
    ['run.ended', undefined],
  ]);
  expect(events[0].data).toMatchObject({
    run_id,
    owner: 'local',
    pending: [{ ...pending[0], arguments: '{"sum":5}' }, {}],
  });
  expect(JSON.stringify(events)).not.toContain(tokens[0]);
});

test('a run that is cancelled in its queue, or while it runs, is told of', async () => {
  const { api, receiver } = await hooked([{ calls: [call('slow')] }], {
    tools: [spyTool('slow', { behave: never }).tool],
  });
  const first = await api.open({ conversation_id: 'c' });
  const queued = await api.open({ conversation_id: 'c', if_busy: 'queue' });
  for (const [at, { runId }] of [queued, first].entries()) {
    await api.cancel(runId);
    expect((await receiver.events(at + 1))[at].data).toMatchObject({ run_id: runId, status: 'cancelled' });
  }
});

test('a run that is given up without being read is told of', async () => {
  const tools = [spyTool('pay', { approval: true }).tool];
  const { api, receiver, database } = await hooked([{ calls: [call('pay')] }], { tools });
  const { run_id } = await api.chat({ metadata: { job: 7 } });
  await receiver.until(1);
  await database.run(`UPDATE runs SET status = 'running', crashes = 100 WHERE id = ?`, run_id);
  const [, { type, data }] = await receiver.events(2);
  expect([type, data]).toMatchObject([
    'run.ended',
    { run_id, status: 'failed', code: 'internal', metadata: { job: 7 } },
  ]);
});

test('a retry after a restart has the same id and bytes, and a new timestamp and signature', async () => {
  const clock = testClock();
  const { api, receiver, another, untilFailed, untilEmpty } = await hooked(hi, {
    answer: () => [500, { 'retry-after': '300' }],
  });
  await api.chat();
  await untilFailed(1);
  await api.close();
  receiver.answer = () => 200;
  clock.advance(10 * MINUTE);
  await another();
  await untilEmpty();
  const [first, second] = receiver.requests;
  expect([second.body, second.headers['webhook-id']]).toEqual([first.body, first.headers['webhook-id']]);
  vi.setSystemTime(Date.now() + 10 * MINUTE);
  onTestFinished(() => vi.useRealTimers());
  expect(() => new Webhook(SECRET).verify(first.body, first.headers)).toThrow(/too old/);
  expect(new Webhook(SECRET).verify(second.body, second.headers).type).toBe('run.ended');
});

test('retries back off for a day, and then the failure is kept without the body', async () => {
  const clock = testClock();
  const { api, outbox, untilFailed, untilEmpty } = await hooked(hi, {
    answer: () => 503,
    env: { RUN_RETENTION_MS: '1' },
  });
  await api.chat();
  const waits = [];
  let row = await untilFailed(1);
  for (; row.due_at !== null; row = await untilFailed(row.attempts + 1)) {
    waits.push(row.due_at - row.failed_at);
    clock.set(waits.at(-1));
    clock.advance(1000);
  }
  expect(waits[0]).toBeLessThanOrEqual(1000);
  expect(Math.max(...waits) / HOUR).toBeCloseTo(0.9, 0);
  expect((row.failed_at - row.created_at) / HOUR).toBeCloseTo(24, 1);
  expect(await outbox()).toMatchObject([{ body: '', failure: '"The receiver answered 503."', type: 'run.ended' }]);
  const metrics = await api.get('/metrics');
  expect(metrics).toMatch(new RegExp(`webhook_failures_total{receiver="127[^"]+",code="503"} ${row.attempts}\n`));
  expect(metrics).toMatch(/webhooks_given_up_total{[^}]+} 1\n/);
  clock.set(8 * 24 * HOUR);
  clock.advance(HOUR);
  await untilEmpty();
});

test('a webhook whose day has passed in an outage still gets ten attempts', async () => {
  const clock = testClock();
  const { api, untilFailed } = await hooked(hi, { answer: () => 503 });
  await api.chat();
  let row = await untilFailed(1);
  clock.set(48 * HOUR);
  for (; row.due_at !== null; row = await untilFailed(row.attempts + 1)) {
    clock.set(row.due_at - row.failed_at);
    clock.advance(1000);
  }
  expect(row.attempts).toBe(10);
});

test('Retry-After is heeded, 410 is final, and a redirect is not followed', async () => {
  const answers = [[429, { 'retry-after': '600' }], [307, { location: '/elsewhere' }], 410];
  const clock = testClock();
  const { api, receiver, untilFailed } = await hooked(hi, { answer: (at) => answers[at] });
  await api.chat();
  const { due_at, failed_at } = await untilFailed(1);
  expect((due_at - failed_at) / 1000).toBeCloseTo(600, 0);
  clock.advance(10 * MINUTE + 1000);
  expect((await untilFailed(2)).failure).toContain('Redirects are not followed');
  clock.advance(MINUTE);
  expect(await untilFailed(3)).toMatchObject({ due_at: null });
  expect(receiver.requests.map(({ url }) => url)).toEqual(['/hook', '/hook', '/hook']);
});

test('a receiver that hangs holds up no run, no other receiver and no shutdown, and loses nothing', async () => {
  const [slow, quick] = [await startReceiver(never), await startReceiver()];
  const { api, another, untilEmpty } = await hooked(hi, { webhooks: [slow.config, quick.config] });
  for (let runs = 0; runs < 20; runs++) await api.chat();
  await quick.until(20);
  expect(slow.requests).toHaveLength(8);
  await api.close();
  slow.answer = () => 200;
  await another();
  await untilEmpty();
  expect(new Set(slow.requests.map(({ headers }) => headers['webhook-id'])).size).toBe(20);
  expect(quick.requests).toHaveLength(20);
});

test('an attempt that gets no answer times out', async () => {
  const clock = testClock();
  const { api, receiver, untilEmpty } = await hooked(hi, { answer: (at) => (at === 0 ? never() : 200) });
  await api.chat();
  await receiver.until(1);
  clock.advance(15_000);
  await untilEmpty();
  expect(await api.get('/metrics')).toMatch(/webhook_failures_total{[^}]+code="timeout"} 1/);
});

test('of several nodes, one sends each webhook', async () => {
  const held = gate();
  const { api, receiver, another, untilEmpty } = await hooked(hi, { answer: () => held.opened });
  const nodes = [api, await another(), await another()];
  await Promise.all(Array.from({ length: 30 }, (_, at) => nodes[at % 3].chat()));
  held.open(200);
  await untilEmpty();
  expect(receiver.requests).toHaveLength(30);
});

describe('when the config changes', () => {
  test('a receiver with a name gets what waits at its new address, under its new secret', async () => {
    const [down, up] = [await startReceiver(() => 500), await startReceiver()];
    const { api, another, untilFailed } = await hooked(hi, { webhooks: [{ ...down.config, name: 'jobs' }] });
    const { run_id } = await api.chat();
    await untilFailed(1);
    await api.close();
    const secret = `whsec_${'A'.repeat(32)}`;
    await another({ webhooks: [{ ...up.config, name: 'jobs', secret: [secret, SECRET, undefined] }] });
    for (const each of [secret, SECRET]) expect(await up.events(1, each)).toMatchObject([{ data: { run_id } }]);
  });

  test("a node leaves alone what is for another node's receiver, until a day has passed", async () => {
    const clock = testClock();
    const other = await startReceiver();
    const { api, another, outbox, untilFailed } = await hooked(hi, { answer: () => 500 });
    await api.chat();
    await untilFailed(1);
    await api.close();
    const next = await another({ webhooks: [{ ...other.config, events: ['run.ended'] }] });
    const { run_id } = await next.chat();
    expect(await other.events(1)).toMatchObject([{ data: { run_id } }]);
    expect((await outbox())[0].due_at).not.toBeNull();
    clock.set(25 * HOUR);
    clock.advance(HOUR);
    await until(async () => (await outbox())[0].due_at === null);
    expect((await outbox())[0].failure).toContain('No node has this receiver');
  });
});

test.each(['/runs/ID', '/conversations/c', '/owner'])('DELETE %s takes the webhooks that wait', async (path) => {
  const { api, outbox, untilFailed } = await hooked(hi, { answer: () => 500 });
  const { run_id } = await api.chat({ conversation_id: 'c' });
  await untilFailed(1);
  await api.request('DELETE', path.replace('ID', run_id));
  expect(await outbox()).toEqual([]);
});

test('a receiver gets only its events, and without receivers nothing is stored', async () => {
  const { receiver, another, outbox } = await hooked(hi, { answer: never, webhooks: [] });
  for (const webhooks of [[], [{ ...receiver.config, events: ['run.paused'] }]])
    await (await another({ webhooks })).chat();
  expect([await outbox(), receiver.requests]).toEqual([[], []]);
});

test('hidden tools and blocked answers do not show', async () => {
  const tools = [spyTool('pay', { approval: true, visibility: 'name' }).tool];
  const hooks = {
    afterModelCall: (answer) => (JSON.stringify(answer.text).includes('taboo') ? { deny: 'No.' } : undefined),
  };
  const script = [{ calls: [call('pay', { card: 'taboo' })] }, { text: 'It is taboo.' }];
  const { api, receiver } = await hooked(script, { tools, hooks });
  const { run_id, pending } = await api.chat();
  await receiver.until(1);
  await api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  const events = await receiver.events(2);
  expect(events).toMatchObject([
    { data: { pending: [{ name: 'pay', arguments: '{}' }] } },
    { data: { content: 'No.' } },
  ]);
  expect(JSON.stringify(events)).not.toContain('taboo');
});

test('files come as ids, and what is too large is left out and named', async () => {
  const behave = () => toolResult({ content: 'Made', files: [{ name: 'a.txt', data: 'The text of the file' }] });
  const script = [{ calls: [call('make')] }, { text: 'é'.repeat(510_000) }];
  const { api, receiver } = await hooked(script, { tools: [spyTool('make', { behave }).tool] });
  const { run_id } = await api.chat();
  const [{ data }] = await receiver.events(1);
  expect(data).toMatchObject({
    run_id,
    stop_reason: 'stop',
    omitted: ['content'],
    files: (await api.get('/files')).data,
  });
  expect(receiver.requests[0].body.length).toBeLessThan(2000);
});

test("an address's query and login are sent, and stay out of the metrics", async () => {
  const receiver = await startReceiver();
  const url = `${receiver.config.url.replace('//', '//ann:p%40ss@')}?key=hush`;
  const { api, untilEmpty } = await hooked(hi, { webhooks: [{ url, secret: SECRET }] });
  await api.chat();
  await untilEmpty();
  expect(receiver.requests).toMatchObject([
    { url: '/hook?key=hush', headers: { authorization: `Basic ${btoa('ann:p@ss')}` } },
  ]);
  expect((await api.get('/metrics')).match(/webhooks_delivered_total{.*/g)).toEqual([
    expect.stringMatching(/receiver="127\.0\.0\.1:\d+#[\w-]{8}"} 1$/),
  ]);
});

test('webhooks go through the proxy, and its refusal is named', async () => {
  const proxy = Object.assign(await startProxy(), { refusal: 403 });
  const receiver = await startReceiver();
  const url = receiver.config.url.replace('127.0.0.1', 'receiver.test');
  const { api, untilFailed } = await hooked(hi, {
    webhooks: [{ url, secret: SECRET }],
    env: { HTTP_PROXY: proxy.url, NO_PROXY: '127.0.0.1' },
  });
  await api.chat();
  expect((await untilFailed(1)).failure).toContain('the proxy answered 403');
  proxy.refusal = undefined;
  expect(await receiver.events(1)).toMatchObject([{ type: 'run.ended' }]);
  expect(proxy.targets).toContain(new URL(url).host);
});

describe('the config', () => {
  const url = 'https://example.com/hook';
  const key = Buffer.from(Array.from({ length: 64 }, (_, at) => 255 - at));
  const base64 = key.toString('base64');

  test.each([
    `whsec_${base64}`,
    base64,
    ` "whsec_${base64}"\r\n`,
    `whsec_${base64.replaceAll('=', '')}`,
    `whsec_${base64.slice(0, 64)}\n${base64.slice(64)}`,
  ])('takes a secret as it is pasted: %j', (secret) => {
    const [checked] = checkConfig({ webhooks: [{ url, secret }] }, 'config').webhooks[0].secret;
    expect(new Webhook(checked).sign('id', new Date(0), '{}')).toBe(
      `v1,${createHmac('sha256', key).update('id.0.{}').digest('base64')}`,
    );
  });

  test.each([
    [[{ url, secret: undefined }], /secret: is missing.*openssl/],
    [[{ url, secret: 'my pass-phrase!' }], /secret.*base64/],
    [[{ url, secret: 'whsec_' }], /secret.*base64/],
    [[{ url, secret: '$WEBHOOK_SECRET' }], /secret.*reference to a variable/],
    [[{ url: 'example.com/hook', secret: SECRET }], /url.*http:\/\//],
    [[{ url, secret: SECRET, events: ['run.done'] }], /events.*run\.ended/],
    [
      [
        { url, secret: SECRET },
        { url, secret: SECRET },
      ],
      /same url/,
    ],
  ])('refuses %j', (webhooks, message) => {
    expect(() => checkConfig({ webhooks }, 'config')).toThrow(message);
  });
});
