import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { createClient } from '../../client/index.ts';
import { badNetwork } from '../helpers/bad-network.js';
import { stepsAfter, until } from '../helpers/stream.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const message = 'Hello';
const TWO_ROUNDS = [
  { thinking: [...'ь北🌍'], calls: [call('calculator', { expression: '6*7' })], gapMs: 2 },
  { text: [...'Forty-two'], gapMs: 2 },
];
const declare = (name) => ({ type: 'function', function: { name } });

async function withClient(script, options) {
  const { api, model } = await world(script, options);
  return { api, model, client: createClient({ baseUrl: `${api.url}/` }) };
}

test('events, folded steps and the result agree with the server', async () => {
  const { client } = await withClient(TWO_ROUNDS);
  const run = client.chat({ message });
  const states = [];
  run.subscribe((state) => states.push(state));
  const events = [];
  for await (const event of run) events.push(event);
  const { steps } = await client.runs.get(run.state.runId);
  expect([stepsAfter(events), run.state.steps, events.at(-1).data]).toEqual([steps, steps, await run.result()]);
  expect([...new Set(states.map(({ connection }) => connection))]).toEqual(['connecting', 'open', 'closed']);
  expect(states.find((state) => state.steps.length === 3).steps[0]).toBe(run.state.steps[0]);
});

test.each(['cut', 'half', 'freeze'])(
  'a connection that is %s again and again, from the first reply on, starts one run and loses nothing',
  async (verdict) => {
    const { api, model } = await world(TWO_ROUNDS.map((turn) => ({ ...turn, gapMs: 60 })));
    let pieces = 0;
    const baseUrl = await badNetwork(api.url, () => [1, 4, 7].includes(++pieces) && verdict);
    const run = createClient({ baseUrl, idleTimeoutMs: 400 }).chat({ message });
    const { run_id } = await run.result();
    expect([run.state.steps, model.requests.length, pieces > 1]).toEqual([
      (await api.get(`/runs/${run_id}`)).steps,
      2,
      true,
    ]);
    expect((await api.get('/runs')).data).toHaveLength(1);
  },
);

test('a stop works before the id has come, and at a pause', async () => {
  const { client, model } = await withClient([{ text: 'a', end: 'hang' }], {
    tools: [spyTool('pay', { approval: true }).tool],
  });
  const early = client.chat({ message });
  await early.stop();
  expect((await early.result()).stop_reason).toBe('cancelled');
  model.script = [{ calls: [call('pay')] }];
  const paused = client.chat({ message });
  await paused.result();
  await paused.stop();
  expect((await paused.result()).stop_reason).toBe('cancelled');
});

test('client tools run by themselves, once, and an approval is left to the user', async () => {
  const { api, model } = await world(
    [{ calls: [call('locate', { of: 'me' }), call('broken'), call('pay')] }, { text: 'ok' }],
    { tools: [spyTool('pay', { approval: true }).tool] },
  );
  const located = [];
  let replies = 0;
  const baseUrl = await badNetwork(api.url, (text) => text.startsWith('HTTP') && ++replies === 2 && 'cut');
  const tools = {
    locate: (args) => located.push(args) && { city: 'Tartu' },
    broken: () => Promise.reject(new Error('No signal')),
  };
  const run = createClient({ baseUrl }).chat(
    { message, tools: ['pay', declare('locate'), declare('broken')] },
    { tools },
  );
  const { pending } = await run.result();
  expect([pending, located]).toMatchObject([[{ kind: 'approval' }], [{ of: 'me' }]]);
  expect((await run.resume({ answers: [{ step_id: pending[0].step_id, approve: true }] })).content).toBe('ok');
  expect(model.sent(1)).toMatch(/Tartu.*No signal.*pay got/);
});

test('steps that someone else set off meanwhile are not missed, and an undo shows', async () => {
  const { api, client } = await withClient([{ calls: [call('current_time')] }]);
  const run = client.chat({ message, step_mode: true });
  const { run_id } = await run.result();
  await api.resume(run_id);
  expect([(await run.resume()).iterations, await run.undo()]).toMatchObject([3, [{ name: 'current_time' }]]);
  expect([run.state.done.iterations, run.state.steps]).toEqual([2, (await client.runs.get(run_id)).steps]);
});

test('refusals, failed runs and a server that stays away are errors with codes', async () => {
  const { api } = await world([{ status: 401 }], { env: { API_KEYS: 'ann:a' } });
  const resultOf = (options, request) =>
    createClient({ baseUrl: api.url, ...options })
      .chat({ message, ...request })
      .result();
  await expect(resultOf({})).rejects.toMatchObject({ code: 'unauthorized', status: 401 });
  await expect(resultOf({ apiKey: 'a' }, { tools: ['nope'] })).rejects.toMatchObject({
    code: 'unknown_tool',
    status: 400,
  });
  await expect(resultOf({ apiKey: async () => 'a' })).rejects.toMatchObject({
    code: 'provider_auth',
    details: { retryable: false },
  });
  await expect(resultOf({ baseUrl: await badNetwork(api.url, () => 'cut'), giveUpAfterMs: 100 })).rejects.toMatchObject(
    { code: 'connection_lost' },
  );
});

test('conversations can be listed, renamed, rejoined, stopped and deleted', async () => {
  const { client } = await withClient([{ text: 'Half', end: 'hang' }]);
  const { conversations } = client;
  const id = 'a/b?c';
  const left = client.chat({ message, conversation_id: id });
  await until(() => left.state.steps.length);
  left.close();
  const rejoined = client.follow((await conversations.update(id, { title: 'Mine' })).active_run_id);
  await conversations.cancel(id);
  expect((await rejoined.result()).stop_reason).toBe('cancelled');
  const pages = [
    await conversations.list(),
    await conversations.messages(id, { limit: 1, cursor: null }),
    await conversations.runs(id),
  ];
  expect(pages.map(({ data }) => data)).toMatchObject([
    [{ title: 'Mine' }],
    [{ content: message }],
    [{ status: 'cancelled' }],
  ]);
  await conversations.delete(id);
  await expect(conversations.get(id)).rejects.toMatchObject({ status: 404 });
});

test('it bundles for a browser from its own files alone, to under 5 KB gzipped', async () => {
  const entryPoints = [fileURLToPath(new URL('../../client/index.ts', import.meta.url))];
  const { outputFiles, metafile } = await build({
    entryPoints,
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
    metafile: true,
  });
  expect(Object.keys(metafile.inputs).filter((path) => !path.startsWith('client/'))).toEqual([]);
  expect(gzipSync(outputFiles[0].contents).length).toBeLessThan(5000);
});

test('a refused answer keeps the pause, and the slower of two tabs still gets the ending', async () => {
  const { client } = await withClient([{ calls: [call('locate')] }, { text: 'ok' }]);
  const first = client.chat({ message, tools: [declare('locate')] });
  const { run_id } = await first.result();
  await expect(first.resume({ answers: [{ step_id: 'step-9', result: 1 }] })).rejects.toMatchObject({ status: 400 });
  expect(first.state.done.pending).toHaveLength(1);
  const locate = async () => ({
    n: BigInt((await first.resume({ answers: [{ step_id: 'step-0', result: 1 }] })).iterations),
  });
  expect((await client.follow(run_id, { tools: { locate } }).result()).content).toBe('ok');
});

test('after giving up, it can still start the run, once', async () => {
  const { api } = await world([{ text: 'ok' }]);
  let fate = 'freeze';
  const run = createClient({
    baseUrl: await badNetwork(api.url, () => fate),
    idleTimeoutMs: 500,
    giveUpAfterMs: 1,
  }).chat({ message });
  await expect(run.result()).rejects.toMatchObject({ code: 'connection_lost' });
  fate = undefined;
  run.reconnect();
  expect([(await run.result()).content, (await api.get('/runs')).data.length]).toEqual(['ok', 1]);
});

test.each([
  ['an option', {}, { idempotencyKey: 'order-7' }],
  ['a header', { 'Idempotency-Key': 'order-7' }],
  ['a header in small letters', { 'idempotency-key': 'order-7' }],
])("the caller's own idempotency key, as %s, starts one run, which can still be resumed", async (_, headers, run) => {
  const { api } = await world([{ calls: [call('pay')] }, { text: 'Paid.' }], {
    tools: [spyTool('pay', { approval: true }).tool],
  });
  const client = createClient({ baseUrl: api.url, headers });
  const { run_id } = await client.chat({ message }, run).result();
  const again = client.chat({ message }, run);
  const paused = await again.result();
  expect(paused.run_id).toBe(run_id);
  expect((await again.resume({ answers: [{ step_id: paused.pending[0].step_id, approve: true }] })).content).toBe(
    'Paid.',
  );
  expect((await api.with({ 'idempotency-key': 'order-7' }).post('/chat', { message: 'Other' })).status).toBe(409);
});

test("deleting the owner's data may outlast the time that other requests have", async () => {
  const { api } = await world([{ text: 'ok' }]);
  await api.chat();
  // Every request is held back until the last one has run out of time.
  const timedOut = gate();
  const slowFetch = async (url, init) => {
    if (url.endsWith('/me')) init.signal.addEventListener('abort', () => timedOut.open());
    await timedOut.opened;
    return fetch(url, init);
  };
  const client = createClient({ baseUrl: api.url, idleTimeoutMs: 50, fetch: slowFetch });
  const [deleted, other] = await Promise.allSettled([client.deleteOwner(), client.me()]);
  expect([deleted.status, other.reason.code]).toEqual(['fulfilled', 'connection_lost']);
  expect((await api.get('/runs')).data).toEqual([]);
});
