import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { openStore } from '../../../src/store/store.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { emptyDatabase } from '../../helpers/database.js';
import { png } from '../../helpers/documents.js';
import { call, gate } from '../../helpers/tools.js';
import { folder, scriptedModel, serve } from '../../helpers/world.js';

const RETRY = { 'x-stainless-retry-count': '1' };
const SILENT_RETRIER = { 'user-agent': 'langchainjs-openai/1.0.0', 'x-stainless-retry-count': '0' };
const PATH = '/v1/chat/completions';
const BODY = { model: 'shop', messages: [{ role: 'user', content: 'Charge me' }] };

const chargeOnce = ({ body }) =>
  body.messages.at(-1).role === 'tool' ? { text: 'Done.' } : { calls: [call('charge')] };

/** An agent whose tool counts its starts, and then waits for `hold`. Each `node()` is a server on the same store. */
async function shop({ script = chargeOnce, hold, repeatable, env } = {}) {
  const model = await scriptedModel(script);
  const DATABASE_URL = inject('postgresUrl') ? await emptyDatabase() : `sqlite:${join(folder(), 'store.db')}`;
  const execute = async () => {
    place.charges++;
    await hold;
    return 'charged';
  };
  const node = () =>
    serve(model, {
      env: { DATABASE_URL, LEASE_MS: '2000', PROVIDER_RETRIES: '0', ...env },
      tools: [{ name: 'charge', repeatable, execute }],
      agents: { shop: { tools: ['charge'] } },
    });
  const place = { model, node, charges: 0, api: await node() };
  return place;
}

const ask = (api, headers, body = BODY) => api.with(headers).post(PATH, body);
const runOf = ({ headers }) => headers.get('x-run-id');

async function hangUpOnce({ url }, hasBegun, headers) {
  const connection = new AbortController();
  const sent = fetch(url + PATH, { method: 'POST', headers, body: JSON.stringify(BODY), signal: connection.signal });
  await expect.poll(hasBegun).toBeTruthy();
  connection.abort();
  await sent.catch(() => {});
}

const untilCancelled = (api) => expect.poll(async () => (await api.get('/runs')).data[0].status).toBe('cancelled');

test('a counted retry gets the answer that was lost on its way, and no other request does', async () => {
  const place = await shop({ env: { API_KEYS: 'ann:key-of-ann-0123456789,bob:key-of-bob-0123456789' } });
  const [ann, bob] = ['ann', 'bob'].map((name) =>
    place.api.with({ authorization: `Bearer key-of-${name}-0123456789` }),
  );
  const first = await ask(ann);
  expect([(await ask(ann, RETRY)).body, place.charges]).toEqual([first.body, 1]);

  await ask(bob, RETRY);
  await ask(ann, RETRY, { ...BODY, temperature: 0.5 });
  await ask(ann, { ...RETRY, 'idempotency-key': 'mine' });
  await ask(ann, SILENT_RETRIER);
  await ask(ann);
  expect(place.charges).toBe(6);
});

// PostgreSQL has a clock of its own.
test.skipIf(inject('postgresUrl'))('a request is forgotten in the end', async () => {
  const clock = testClock();
  const place = await shop({ env: { LEASE_MS: String(60 * MINUTE) } });
  await ask(place.api);
  const chargesAfter = async (ms) => {
    clock.advance(ms);
    await ask(place.api, RETRY);
    return place.charges;
  };
  expect(await chargesAfter(MINUTE)).toBe(1);
  await expect.poll(() => chargesAfter(3 * MINUTE)).toBe(2);
});

test("a dead node's request is kept from the moment that it is found, and a living node's for good", async () => {
  const store = await openStore(await emptyDatabase(), MINUTE);
  onTestFinished(() => store.close());
  await store.leases.take('living', MINUTE);
  for (const node of ['living', 'dead']) await store.requests.open({ hash: 'h', id: node, node }, 'key');
  const afterForgetting = async () => {
    await store.requests.forgetOlderThan(-MINUTE);
    return (await store.requests.twins('h')).map(({ id }) => id);
  };
  expect([await afterForgetting(), await afterForgetting()]).toEqual([['living', 'dead'], ['living']]);
});

test('an answer that took no tool is not given twice', async () => {
  const { api } = await shop({ script: [{ text: 'Heads' }, { text: 'Tails' }] });
  await ask(api);
  expect((await ask(api, RETRY)).body.choices[0].message.content).toBe('Tails');
});

test('on another node, the same request is a run of its own, and a counted retry joins', async () => {
  const held = gate();
  const place = await shop({ hold: held.opened });
  const other = await place.node();
  const replies = [ask(place.api)];
  await expect.poll(() => place.charges).toBe(1);
  replies.push(ask(other, SILENT_RETRIER));
  await expect.poll(() => place.charges).toBe(2);
  replies.push(ask(other, RETRY));
  held.open();
  expect([new Set((await Promise.all(replies)).map(runOf)).size, place.charges]).toEqual([2, 2]);
});

test("the retry of a refused request does not take its twin's run", async () => {
  const held = gate();
  const place = await shop({ hold: held.opened, env: { MAX_RUNS_PER_OWNER: '1' } });
  const twin = ask(place.api);
  await expect.poll(() => place.charges).toBe(1);
  expect((await ask(place.api)).status).toBe(429);
  held.open();
  await twin;
  expect([(await ask(place.api, RETRY)).status, place.charges]).toEqual([200, 2]);
});

test.each([
  ['a counted retry', RETRY],
  ['a client that retries in silence', SILENT_RETRIER],
])('after a hang-up in a tool, %s is refused once', async (_, headers) => {
  const held = gate();
  const place = await shop({ hold: held.opened });
  await hangUpOnce(place.api, () => place.charges);
  await untilCancelled(place.api);
  held.open();
  const { status, body } = await ask(place.api, headers);
  expect([status, body.error.code, place.charges]).toEqual([400, 'not_repeated', 1]);
  expect([(await ask(place.api, SILENT_RETRIER)).status, place.charges]).toEqual([200, 2]);
});

test.each([
  ['a new request', {}, false],
  ['a retry, if the tool is repeatable,', RETRY, true],
])('after a hang-up in a tool, %s starts afresh', async (_, headers, repeatable) => {
  const held = gate();
  const place = await shop({ hold: held.opened, repeatable });
  await hangUpOnce(place.api, () => place.charges);
  await untilCancelled(place.api);
  held.open();
  expect([(await ask(place.api, headers)).status, place.charges]).toEqual([200, 2]);
});

test('a retry after a hang-up before any tool starts afresh', async () => {
  const place = await shop({ script: (request, number) => (number === 0 ? { end: 'hang' } : chargeOnce(request)) });
  await hangUpOnce(place.api, () => place.model.requests.length);
  await untilCancelled(place.api);
  expect([(await ask(place.api, RETRY)).status, place.charges]).toEqual([200, 1]);
});

test('the retry of a continuing request joins its leg, though no node has begun that yet', async () => {
  const busy = gate();
  const script = [{ calls: [call('confirm')] }, { hold: busy.opened, text: 'Other' }, { text: 'Done.' }];
  const { api, model } = await shop({ script, env: { MAX_RUNS_PER_NODE: '1', HEARTBEAT_MS: '100' } });
  const tools = [{ type: 'function', function: { name: 'confirm', parameters: { type: 'object' } } }];
  const first = await ask(api, {}, { ...BODY, tools });
  const { message } = first.body.choices[0];
  const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${png().toString('base64')}` } }];
  const result = { role: 'tool', tool_call_id: message.tool_calls[0].id, content };
  const next = { ...BODY, tools, stream: true, messages: [...BODY.messages, message, result] };
  // This takes the node's only place.
  await api.open();
  await expect.poll(() => model.requests).toHaveLength(2);

  const streams = [await api.stream(PATH, next), await api.with(RETRY).stream(PATH, next)];
  expect(streams.map(({ runId }) => runId)).toEqual([runOf(first), runOf(first)]);
  busy.open();
  await expect.poll(async () => (await api.get(`/runs/${runOf(first)}`)).status).toBe('done');
  expect(model.requests).toHaveLength(3);
});
