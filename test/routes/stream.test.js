import { expect, test } from 'vitest';
import { stepsAfter, until } from '../helpers/stream.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

test('a step opens empty, streams deltas without ids, and ends whole', async () => {
  const { api } = await world([{ text: ['3', '9', '1'] }]);
  const { events, run_id } = await api.chat();
  const deltas = events.slice(1, -2);
  expect(events[0]).toMatchObject({
    id: `${run_id}:1`,
    data: { step: { id: 'step-0', status: 'streaming', content: '' } },
  });
  expect(deltas.map(({ data }) => data.step.delta).join('')).toBe('391');
  expect(deltas.map(({ id }) => id).filter(Boolean)).toEqual([]);
  expect(events.at(-2)).toMatchObject({ id: `${run_id}:2`, data: { step: { status: 'done', content: '391' } } });
});

test('snapshots and plain JSON end with the same steps as deltas', async () => {
  const { api } = await world([{ thinking: 'Hm', text: [...'abcdefgh'], gapMs: 20 }]);
  const essence = ({ steps }) => steps.map(({ created_at, ...step }) => step);
  const snapshots = await api.chat({ stream_mode: 'snapshot' });
  expect(snapshots.events.filter(({ data }) => data.step?.delta)).toEqual([]);
  expect(essence(snapshots)).toEqual(essence(await api.chat()));
  expect(essence((await api.post('/chat', { message: 'Hello', stream: false })).body)).toEqual(essence(snapshots));
});

test('wherever a client is cut off, live or afterwards, it ends with the same steps', async () => {
  const mayEnd = gate();
  const { api, model } = await world([
    { text: 'Lost', end: 'eof' },
    {
      thinking: ['a', 'b'],
      text: ['c', 'd'],
      calls: [call('current_time'), call('calculator', { expression: '1+1' })],
      gapMs: 1,
    },
    { text: ['The ', 'end'], hold: mayEnd.opened },
  ]);
  const original = await api.open();
  await original.untilText('The end');
  const cutEverywhere = (events) =>
    Promise.all(
      events.map(async ({ lastId }, at) => ({
        had: events.slice(0, at + 1),
        rest: await api.follow(original.runId, lastId),
      })),
    );
  const fresh = await api.follow(original.runId);
  await fresh.untilText('The end');
  const live = [...(await cutEverywhere([...original.events])), ...(await cutEverywhere([...fresh.events]))];
  mayEnd.open();
  const { steps, events } = await original.end();

  for (const { had, rest } of [...live, ...(await cutEverywhere(events.slice(0, -1)))]) {
    expect(stepsAfter([...had, ...(await rest.end()).events])).toEqual(steps);
  }
  const atTheEnd = api.with({ 'last-event-id': original.lastId });
  expect((await atTheEnd.request('GET', `/runs/${original.runId}/events`)).status).toBe(204);
  expect((await atTheEnd.chat()).run_id).toBe(original.runId);
  expect(model.requests).toHaveLength(3);
});

test('an Idempotency-Key joins repeats to one run, and refuses another body', async () => {
  const { api, model } = await world([{ text: 'ok' }]);
  const keyed = api.with({ 'idempotency-key': 'order-7' });
  const runs = await Promise.all([keyed.chat({ tools: [] }), keyed.chat({ tools: [] })]);
  const reordered = await keyed.stream('/chat', { tools: [], message: 'Hello' });
  expect([runs[1].run_id, reordered.runId, model.requests.length]).toEqual([runs[0].run_id, runs[0].run_id, 1]);
  expect(await keyed.post('/chat', { message: 'Other' })).toMatchObject({
    status: 409,
    body: { error: { code: 'idempotency_mismatch' } },
  });
});

test('a silent stream gets heartbeats', async () => {
  const mayEnd = gate();
  const tools = [spyTool('slow', { behave: () => mayEnd.opened }).tool];
  const { api } = await world([{ calls: [call('slow')] }, { text: 'ok' }], { tools, env: { HEARTBEAT_MS: '20' } });
  const stream = await api.open();
  await until(() => stream.comments >= 3);
  mayEnd.open();
  expect((await stream.end()).content).toBe('ok');
});

test('streams and errors carry the CORS and request-id headers of any other reply', async () => {
  const origin = 'https://app.example';
  const { api } = await world([{ text: 'ok' }], { env: { CORS_ORIGINS: `https://other.example, ${origin}/` } });
  const browser = api.with({ origin, 'x-request-id': 'req-1' });
  const stream = await browser.open();
  for (const { headers } of [await browser.request('GET', '/health'), stream, await browser.post('/chat', '{')]) {
    expect(Object.fromEntries(headers)).toMatchObject({
      'access-control-allow-origin': origin,
      vary: 'Origin',
      'x-request-id': 'req-1',
    });
  }
  expect(Object.fromEntries(stream.headers)).toMatchObject({
    'x-accel-buffering': 'no',
    'cache-control': 'no-cache, no-transform',
  });
  const preflight = await browser
    .with({ 'access-control-request-method': 'POST', 'access-control-request-headers': 'last-event-id' })
    .request('OPTIONS', '/chat');
  expect(preflight.headers.get('access-control-allow-headers')).toBe('last-event-id');
});

test('other sites are refused, and the own page is not, even behind a proxy', async () => {
  const { api } = await world([{ text: 'ok' }]);
  const statusFrom = async (headers) => (await api.with(headers).post('/chat', { message: 'Hello' })).status;
  expect(await statusFrom({ origin: 'https://evil.example' })).toBe(403);
  expect(await statusFrom({ origin: api.url })).toBe(200);
  expect(await statusFrom({ origin: 'https://chat.example', 'sec-fetch-site': 'same-origin' })).toBe(200);
});

test('a reader that joins a long open step gets all of it, once, in the stream and in other protocols', async () => {
  const mayEnd = gate();
  const pieces = Array.from({ length: 3000 }, (_, n) => `${n} "🌍"\n`.repeat(n % 500 ? 1 : 5000));
  const text = pieces.join('');
  const { api } = await world([{ text: pieces, hold: mayEnd.opened }]);
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }];
  const asked = await fetch(`${api.url}/ai-sdk/chat`, { method: 'POST', body: JSON.stringify({ id: 'c', messages }) });
  const runId = asked.headers.get('x-run-id');
  await (await api.follow(runId)).untilText(text);
  const late = await api.follow(runId);
  const resumed = await fetch(`${api.url}/ai-sdk/chat/c/stream`);
  mayEnd.open();
  expect((await late.end()).events.map(({ data }) => (data.step ?? data).content)).toEqual([text, text, text]);
  for (const response of [asked, resumed]) {
    const chunks = (await response.text()).match(/^data: \{.*/gm).map((line) => JSON.parse(line.slice(6)));
    expect(chunks.map(({ delta = '' }) => delta).join('')).toBe(text);
  }
});
