import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { MEGABYTE } from '../../../src/support/memory.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve, world } from '../../helpers/world.js';

/** A request may bring a quarter of this, and a log may grow to half. */
const SMALL = { MAX_BYTES_PER_NODE: `${MEGABYTE}`, LEASE_MS: '2000' };
const text = (kilobytes, char = 'x') => char.repeat(kilobytes * 1024);
const HANGS = { text: 'Half', end: 'hang' };
const codeOf = ({ status, body }) => `${status} ${body.error?.code ?? 'ok'}`;
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, at) => make(at)));

async function usedBy(api) {
  return Number(/^stepstream_held_bytes (\d+)/m.exec(await api.get('/metrics'))[1]);
}

/** Starts large runs that never end, until one is refused. */
async function fill(api, kilobytes = 100) {
  const body = JSON.stringify({ message: text(kilobytes) });
  for (const held = []; held.length < 20; ) {
    const response = await fetch(`${api.url}/chat`, { method: 'POST', body });
    if (!response.ok) return { held, refused: response };
    held.push(response);
  }
  throw new Error('Nothing was refused.');
}

const hangsIfLarge = ({ text: sent }) => (sent.length > 50_000 ? HANGS : { text: 'ok' });

test('large requests are refused when the node is full, small ones are not, and all comes back', async () => {
  const { api } = await world(hangsIfLarge, { env: SMALL });
  const { held, refused } = await fill(api);
  expect([held.length, refused.status, refused.headers.get('retry-after')]).toEqual([4, 503, '1']);
  expect((await refused.json()).error.code).toBe('overloaded');
  expect((await api.chat()).content).toBe('ok');
  for (const response of held) {
    await api.cancel(response.headers.get('x-run-id'));
    await response.text();
  }
  await expect.poll(() => usedBy(api)).toBe(0);
});

test.each([
  ['long text', { message: text(300) }],
  ['text with one wide character', { message: `${text(150)}€` }],
  ['many small values', { message: 'Hi', context: { list: Array(10_000).fill(0) } }],
])('a request that can never fit is told so: %s', async (_, body) => {
  const { api, model } = await world(undefined, { env: SMALL });
  const reply = await api.post('/chat', body);
  expect([codeOf(reply), reply.body.error.message]).toEqual(['413 body_too_large', expect.stringContaining('0.3 MB')]);
  expect(model.requests).toEqual([]);
});

test('a body counts as it arrives, and not by the length that it announces', async () => {
  const { api } = await world(undefined, { env: SMALL });
  const uploads = await times(4, () => {
    const upload = request(`${api.url}/chat`, { method: 'POST', headers: { 'content-length': 250_000 } });
    onTestFinished(() => void upload.destroy());
    return upload.on('error', () => {});
  });
  const large = () => api.post('/chat', { message: text(120), stream: false });
  for (const upload of uploads) upload.write('{');
  await expect.poll(() => usedBy(api)).toBe(4);
  expect(codeOf(await large())).toBe('200 ok');
  for (const upload of uploads) upload.write(text(200, ' '));
  await expect.poll(() => usedBy(api)).toBe(4 * (200 * 1024 + 1));
  expect(codeOf(await large())).toBe('503 overloaded');
  for (const upload of uploads) upload.destroy();
  await expect.poll(() => usedBy(api)).toBe(0);
});

test('a request that waits behind another on its connection gives its memory back when the caller leaves', async () => {
  const { api, model } = await world([HANGS], { env: SMALL });
  const { hostname, port, host } = new URL(api.url);
  const body = JSON.stringify({ message: text(20), on_disconnect: 'cancel' });
  const socket = connect(port, hostname);
  socket.write(`POST /chat HTTP/1.1\r\nHost: ${host}\r\nContent-Length: ${body.length}\r\n\r\n${body}`.repeat(3));
  await until(() => model.requests.length === 3);
  socket.destroy();
  await expect.poll(() => usedBy(api)).toBe(0);
  expect((await api.get('/runs?status=cancelled')).data).toHaveLength(3);
});

test("a conversation's history counts before its run is stored", async () => {
  const { api, model } = await world(undefined, { env: SMALL });
  await api.chat({ conversation_id: 'long', message: text(200) });
  model.script = hangsIfLarge;
  await fill(api);
  const turn = async (conversation_id) =>
    codeOf(await api.post('/chat', { conversation_id, message: 'Hi', stream: false }));
  expect([await turn('long'), await turn('new')]).toEqual(['503 overloaded', '200 ok']);
  expect((await api.get('/runs?conversation_id=long&status=running')).data).toEqual([]);
});

test('a history that is too large is read from its end, with a notice', async () => {
  const { api, model } = await world(undefined, { env: SMALL });
  for (const char of 'abc') await api.chat({ conversation_id: 'c', message: text(100, char) });
  const { steps } = await api.chat({ conversation_id: 'c' });
  expect([...'abc'].map((char) => model.sent(-1).includes(text(1, char)))).toEqual([false, true, true]);
  expect(visible(steps, 'notice').map(({ code }) => code)).toEqual(['prompt_cut']);
});

test('a stored run is loaded for a reader or a resume only when there is room', async () => {
  const { tool } = spyTool('gated', { approval: true });
  const { api, model } = await world([{ calls: [call('gated')] }], { env: SMALL, tools: [tool] });
  const { run_id: id, pending } = await api.chat({ message: text(150) });
  model.script = ({ body }) => (body.messages.length > 1 ? { text: 'ok' } : HANGS);
  const { held } = await fill(api);
  const resume = () =>
    api.post(`/runs/${id}/resume`, { stream: false, answers: [{ step_id: pending[0].step_id, approve: true }] });
  const replies = [
    await api.request('GET', `/runs/${id}`),
    await api.request('GET', `/runs/${id}/events`),
    await resume(),
  ];
  expect(replies.map(codeOf)).toEqual(Array(3).fill('503 overloaded'));
  for (const response of held) await api.cancel(response.headers.get('x-run-id'));
  await expect.poll(async () => (await resume()).body.content).toBe('ok');
});

test('queued runs whose readers fill the node still get their turns', async () => {
  const mayEnd = gate();
  const { api } = await world([{ text: 'ok', hold: mayEnd.opened }], { env: SMALL });
  const body = JSON.stringify({ conversation_id: 'c', if_busy: 'queue', message: text(40) });
  const held = [];
  do held.push(await fetch(`${api.url}/chat`, { method: 'POST', body }));
  while (held.at(-1).ok);
  expect(held.pop().status).toBe(503);
  mayEnd.open();
  for (const response of held) expect(await response.text()).toContain('event: done');
});

test('runs whose requests fill the node still get to read their files', async () => {
  const { api } = await world(undefined, { env: SMALL });
  const file = { filename: 'a.txt', file_data: `data:text/plain;base64,${btoa(text(120))}` };
  const body = { stream: false, messages: [{ role: 'user', content: [{ type: 'file', file }] }] };
  const replies = await times(8, () => api.post('/chat', body));
  expect(new Set(replies.map(codeOf))).toEqual(new Set(['200 ok', '503 overloaded']));
});

test('a caller that has stopped reading is cut off when memory is short', async () => {
  const clock = testClock();
  const { tool } = spyTool('read', { behave: () => text(1900) });
  const script = [{ calls: await times(12, (page) => call('read', { page })) }, { text: 'ok' }];
  const { api } = await world(script, { tools: [tool], env: { MAX_BYTES_PER_NODE: `${80 * MEGABYTE}` } });
  const [response] = await once(request(`${api.url}/chat`, { method: 'POST' }).end('{"message":"Hi"}'), 'response');
  response.on('error', () => {});
  await expect.poll(async () => (await api.get('/runs')).data[0].status).toBe('done');
  expect(await usedBy(api)).toBeGreaterThan(20 * MEGABYTE);
  const usedLater = () => {
    clock.advance(5000);
    return usedBy(api);
  };
  await expect.poll(usedLater).toBe(0);
});

test('long results are cut to what the model reads before they fill the node', async () => {
  const { tool } = spyTool('read', { behave: () => text(200) });
  const script = [{ calls: [1, 2, 3].map((page) => call('read', { page })) }, { text: 'ok' }];
  const { steps } = await (await world(script, { env: SMALL, tools: [tool] })).api.chat();
  const [first, ...others] = resultsIn(steps).map(({ content }) => content);
  expect(first).toBe(text(200));
  for (const content of others) expect(content).toMatch(/^x{49800}\n\[Cut: .* of 204800 characters\.\]$/);
  expect(visible(steps, 'notice').map(({ code }) => code)).toEqual(['limit_reached']);
});

test('a run that outgrows its share fails by itself, and can still be read', async () => {
  const { tool } = spyTool('read', { behave: () => text(40) });
  const script = [{ calls: await times(50, (page) => call('read', { page })) }, { text: 'ok' }];
  const { api } = await world(script, { env: SMALL, tools: [tool] });
  const { code, run_id } = await api.chat({}, 'error');
  expect([code, (await api.get(`/runs/${run_id}`)).status, (await api.chat()).content]).toEqual([
    'too_large',
    'failed',
    'ok',
  ]);
});

test('runs that outgrow the node together take turns, and no tool runs twice', async () => {
  const allBegun = gate();
  const { tool, calls } = spyTool('read', { behave: () => allBegun.opened.then(() => text(45)) });
  const script = ({ body }) =>
    body.messages.length > 1 ? { text: 'ok' } : { calls: [1, 2, 3, 4].map((page) => call('read', { page })) };
  const { api } = await world(script, { env: SMALL, tools: [tool] });
  const streams = await times(10, () => api.open());
  await until(() => calls.length === 40);
  allBegun.open();
  await expect.poll(async () => (await api.get('/runs?status=done')).data?.length).toBe(10);
  const moved = streams.filter(({ events }) => events.at(-1).event !== 'done');
  expect([moved.length > 0, calls.length]).toEqual([true, 40]);
});

test('the text of answers that are still open counts', async () => {
  const { api } = await world([{ text: text(300), end: 'hang' }], { env: SMALL });
  await times(3, () => api.open());
  await expect.poll(() => usedBy(api)).toBeGreaterThan(900 * 1024);
  expect(codeOf(await api.post('/chat', { message: text(50) }))).toBe('503 overloaded');
});

test.each([
  ['bytes', SMALL, 3],
  ['runs', { MAX_RUNS_PER_NODE: '2' }, 2],
])('a node takes over as many %s as it has room for, and the rest as those end', async (_, limit, expected) => {
  const model = await scriptedModel([HANGS]);
  const env = { DATABASE_URL: await lastingDatabase() };
  const large = await serve(model, { env });
  const streams = await times(7, () => large.open({ message: text(200) }));
  await until(() => model.requests.length === 7);
  await large.close();

  const mayEnd = gate();
  let most = 0;
  model.script = () => {
    most = Math.max(most, model.openSockets);
    return { text: 'ok', hold: mayEnd.opened };
  };
  await until(() => model.openSockets === 0);
  const api = await serve(model, { env: { ...env, ...limit } });
  await until(() => model.openSockets === expected);
  mayEnd.open();
  await until(() => model.requests.length === 14);
  for (const { runId } of streams) await expect.poll(async () => (await api.get(`/runs/${runId}`)).status).toBe('done');
  expect(most).toBe(expected);
});

test('a run that is too large for the node holds up no other, and is given up without being loaded', async () => {
  const clock = testClock();
  const model = await scriptedModel([HANGS]);
  const env = { DATABASE_URL: await lastingDatabase(), LEASE_MS: `${MINUTE}` };
  const large = await serve(model, { env });
  const [huge, small] = [await large.open({ conversation_id: 'c', message: text(2000) }), await large.open()];
  await until(() => model.requests.length === 2);
  await large.close();

  model.script = [{ text: 'ok' }];
  const api = await serve(model, { env: { ...SMALL, ...env } });
  expect((await (await api.follow(small.runId)).end()).content).toBe('ok');
  expect((await api.get(`/runs/${huge.runId}`)).error.message).toContain('more than this server has memory for');
  const queued = await api.open({ conversation_id: 'c', if_busy: 'queue' });
  clock.advance(7 * MINUTE);
  expect((await queued.end()).content).toBe('ok');
  expect((await api.get('/admin/usage')).data).toMatchObject([{ runs: 3, failed_runs: 1 }]);
  expect(await api.get('/admin/runs')).toMatchObject({ data: [{}, {}], unreadable: [{ id: huge.runId }] });
  const roomy = await serve(model, { env });
  expect((await roomy.get(`/runs/${huge.runId}`)).error.code).toBe('too_large');
});
