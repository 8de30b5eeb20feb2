import { join } from 'node:path';
import { describe, expect, inject, test } from 'vitest';
import { emptyDatabase } from '../../../helpers/database.js';
import { hostedTools, PAGE, SEARCHES } from '../../../helpers/hosted-turns.js';
import {
  allEventsOf,
  checkStream,
  deltasIn,
  eventsIn,
  locate,
  outputFor,
  responsesWorld,
  textsOf,
} from '../../../helpers/responses.js';
import { until } from '../../../helpers/stream.js';
import { call, gate, never, written } from '../../../helpers/tools.js';
import { folder, serve } from '../../../helpers/world.js';

const hasText = (stream, text) => until(() => deltasIn(eventsIn(stream)).includes(text));
const withoutDeltas = (events) => events.filter(({ delta }) => delta === undefined);

const resume = (api, events) =>
  api.stream(`/v1/responses/${events[0].response.id}?stream=true&starting_after=${events.at(-1).sequence_number}`);

const SCRIPT = [
  { thinking: ['H', 'm'], text: ['Let me ', 'look 👀', '.'], calls: [call('current_time')], gapMs: 2 },
  { text: ['Now ', 'you.'], calls: [call('locate', { a: 1 }), call('locate', { a: 2 })], gapMs: 2 },
];

test("every item opens and closes, and the SDK's helper agrees with a later read", async () => {
  const { client, api } = await responsesWorld(SCRIPT);
  const stream = client.responses.stream({ model: 'helper', input: 'Hello', tools: [locate] });
  const events = [];
  for await (const event of stream) events.push(event);
  const response = checkStream(events);
  expect(response.output.map(({ type }) => type).join()).toBe('reasoning,message,message,function_call,function_call');
  expect(await stream.finalResponse()).toMatchObject(response);
  expect(await api.get(`/v1/responses/${response.id}`)).toEqual(response);
});

test('a long answer comes whole, live and in a replay', async () => {
  const text = `a${'😀'.repeat(40_000)}`;
  const { open, api } = await responsesWorld([{ text }]);
  const live = await allEventsOf(open());
  const replayed = await allEventsOf(resume(api, live.slice(0, 1)));
  expect(replayed.filter(({ delta }) => delta?.isWellFormed() === false)).toEqual([]);
  for (const events of [live, [live[0], ...replayed]]) expect(textsOf(checkStream(events))).toEqual([text]);
});

test("a provider's own search is not shown, and its citations are", async () => {
  const agents = { helper: { model: 'anthropic/m', tools: ['web'] } };
  const { open } = await responsesWorld([SEARCHES.anthropic], { hostedTools, agents });
  const events = await allEventsOf(open());
  expect(textsOf(checkStream(events))).toEqual(['Let me see.', 'High tide is at noon.']);
  expect(events.flatMap(({ annotation }) => annotation ?? [])).toEqual([
    { type: 'url_citation', ...PAGE, start_index: 13, end_index: 20 },
  ]);
});

test('text that is mended after it was sent leaves the later numbers as they were', async () => {
  const { opened, open: release } = gate();
  const { open, api } = await responsesWorld([{ text: ['Wait.\n', written('locate', {})], hold: opened }]);
  const stream = await open({ model: 'chat/m', tools: [locate] });
  await hasText(stream, '</tool_call>');
  release();
  const live = await allEventsOf(stream);
  const replayed = [live[0], ...(await allEventsOf(resume(api, [live[0]])))];
  expect(checkStream(replayed).output).toMatchObject([{ content: [{ text: 'Wait.' }] }, { name: 'locate' }]);
  expect(withoutDeltas(replayed)).toEqual(withoutDeltas(live));
});

describe('a reconnect', () => {
  test('after any event misses and repeats nothing', async () => {
    const { open, api, client } = await responsesWorld(SCRIPT);
    const live = await allEventsOf(open({ tools: [locate] }));
    for (let count = 1; count <= live.length; count++) {
      const had = live.slice(0, count);
      const whole = [...had, ...(await allEventsOf(resume(api, had)))];
      checkStream(whole);
      expect(withoutDeltas(whole)).toEqual(withoutDeltas(live));

      const helped = [];
      const place = { response_id: live[0].response.id, starting_after: had.at(-1).sequence_number };
      for await (const event of client.responses.stream(place)) helped.push(event);
      expect(deltasIn(helped)).toBe(deltasIn(live.slice(count)));
    }
  });

  test('in the middle of an answer goes on with it', async () => {
    const { opened, open: release } = gate();
    const { open, api } = await responsesWorld([{ text: ['One ', 'two ', 'three'], gapMs: 2, hold: opened }]);
    const first = await open({ background: true });
    await hasText(first, 'three');
    first.controller.abort();
    const had = eventsIn(first).slice(0, 5);
    const second = await resume(api, had);
    await until(() => deltasIn([...had, ...eventsIn(second)]).includes('three'));
    release();
    expect(textsOf(checkStream([...had, ...(await allEventsOf(second))]))).toEqual(['One two three']);
  });

  test('to another node goes on with a later response of a tool loop', async () => {
    const DATABASE_URL = inject('postgresUrl') ? await emptyDatabase() : `sqlite:${join(folder(), 'store.db')}`;
    const { opened, open: release } = gate();
    const script = [
      { text: 'Where?', calls: [call('locate')] },
      { text: ['One ', 'two'], gapMs: 2, hold: opened },
    ];
    const { ask, open, model } = await responsesWorld(script, { env: { DATABASE_URL } });
    const other = await serve(model, { env: { DATABASE_URL } });
    const { id, output } = await ask({ tools: [locate] });
    const first = await open({ background: true, previous_response_id: id, input: [outputFor(output[1])] });
    await hasText(first, 'One');
    first.controller.abort();
    const had = eventsIn(first).slice(0, 5);
    const second = await resume(other, had);
    release();
    expect(textsOf(checkStream([...had, ...(await allEventsOf(second))]))).toEqual(['One two']);
  });
});

describe('a retry', () => {
  async function brokenOff(body) {
    const { opened, open: release } = gate();
    const again = body.background ? { text: 'Again.' } : { hold: never() };
    const made = await responsesWorld([{ thinking: 'Hm', text: 'Half', hold: opened, end: 'eof' }, again]);
    const stream = await made.open(body);
    await hasText(stream, 'Half');
    const had = eventsIn(stream);
    release();
    const response = checkStream(await allEventsOf(stream));
    expect(response).toMatchObject({ status: 'failed', error: { code: 'answer_withdrawn' } });
    expect(response.output[1].status).toBe('incomplete');
    const path = `/v1/responses/${response.id}`;
    await until(async () => (await made.api.get(path)).status !== 'in_progress');
    return { ...made, had, path };
  }

  test('before any text goes unseen', async () => {
    const { open } = await responsesWorld([{ end: 'eof' }, { text: 'Whole.' }]);
    expect(textsOf(checkStream(await allEventsOf(open())))).toEqual(['Whole.']);
  });

  test('in mid-answer fails the stream, and cancels the run', async () => {
    const { api, path } = await brokenOff({});
    expect(await api.get(path)).toMatchObject({ status: 'cancelled', output: [] });
  });

  test('in the background fails only the streams that had the withdrawn text', async () => {
    const { api, path, had } = await brokenOff({ background: true });
    const response = checkStream(await allEventsOf(api.stream(`${path}?stream=true`)));
    expect([textsOf(response), await api.get(path)]).toEqual([['Again.'], response]);
    expect(textsOf(checkStream([had[0], ...(await allEventsOf(resume(api, [had[0]])))]))).toEqual(['Again.']);
    for (let count = 3; count <= had.length; count++)
      expect(await allEventsOf(resume(api, had.slice(0, count)))).toMatchObject([
        { type: 'error', code: 'answer_withdrawn' },
        { type: 'response.failed' },
      ]);
  });
});

test("a shutdown ends a stream with an error that does not move the client's place", async () => {
  const { open, api } = await responsesWorld([{ text: 'Half', hold: never() }]);
  const stream = await open({ background: true });
  await hasText(stream, 'Half');
  await api.close();
  const [last, error] = (await allEventsOf(stream)).slice(-2);
  expect(error).toMatchObject({ type: 'error', sequence_number: last.sequence_number });
});

test('a disconnect cancels a response that is not in the background', async () => {
  const { open, api } = await responsesWorld([{ text: 'Half', hold: never() }]);
  const stream = await open();
  await hasText(stream, 'Half');
  stream.controller.abort();
  await until(async () => (await api.get(`/runs/${stream.runId}`)).status === 'cancelled');
  expect(textsOf(await api.get(`/v1/responses/${eventsIn(stream)[0].response.id}`))).toEqual(['Half']);
});

test.each([
  ["after the agent's tool is final", { calls: [call('current_time')] }, 'invalid_prompt'],
  ['with no tool before it may be retried', { end: 'eof' }, 'answer_withdrawn'],
])('for Codex, a failure %s', async (_, first, code) => {
  const { opened, open } = gate();
  const { api } = await responsesWorld([{ text: 'Half', hold: opened, ...first }, { status: 401 }]);
  const codex = api.with({ 'user-agent': 'codex_exec/0.1.0' });
  const stream = await codex.stream('/v1/responses', { model: 'helper', input: 'Hello', stream: true });
  await hasText(stream, 'Half');
  open();
  expect(checkStream(await allEventsOf(stream))).toMatchObject({ status: 'failed', error: { code } });
});
