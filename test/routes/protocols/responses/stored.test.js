import { describe, expect, test } from 'vitest';
import { allEventsOf, checkStream, locate, outputFor, responsesWorld, textsOf } from '../../../helpers/responses.js';
import { until } from '../../../helpers/stream.js';
import { call, gate, never } from '../../../helpers/tools.js';

const pathOf = ({ id }) => `/v1/responses/${id}`;
const runIdOf = ({ id }) => id.split('_')[1];
const said = ({ body }) => body.messages.map(({ content }) => content);

describe('previous_response_id', () => {
  test('goes on from exactly that point, as a branch, and without its instructions', async () => {
    const { ask, model } = await responsesWorld((_, number) => ({ text: `answer ${number}` }));
    const follow = (previous, input) => ask({ model: 'chat/m', previous_response_id: previous.id, input });
    const first = await ask({ model: 'chat/m', input: 'a', instructions: 'Only once.' });
    const second = await follow(first, 'b');
    await follow(second, 'c');
    await follow(first, 'd');
    expect(second.previous_response_id).toBe(first.id);
    expect(model.requests.slice(2).map(said)).toEqual([
      ['a', 'answer 0', 'b', 'answer 1', 'c'],
      ['a', 'answer 0', 'd'],
    ]);
  });

  test.each(['system', 'assistant'])('brings an agent no %s message that it refuses', async (role) => {
    const agents = { helper: { refuseRoles: [role] } };
    const { ask, post, model } = await responsesWorld([{ text: 'ok' }], { agents });
    const elsewhere = await ask({ model: 'chat/m', input: [role, 'user'].map((role) => ({ role, content: 'Mine' })) });
    const { status, body } = await post({ previous_response_id: elsewhere.id });
    expect([status, body.error?.param, model.requests.length]).toEqual([403, 'previous_response_id', 1]);
    await ask({ previous_response_id: (await ask()).id });
  });

  test('refuses an output for a call that was never made, and still takes the right one', async () => {
    const { ask, post } = await responsesWorld([{ calls: [call('locate')] }, { text: 'ok' }]);
    const { id, output } = await ask({ tools: [locate] });
    const { status, body } = await post({ previous_response_id: id, input: [outputFor({ call_id: output[0].id })] });
    expect([status, body.error?.param]).toEqual([400, 'input']);
    expect(body.error.message).toContain(output[0].id);
    expect(runIdOf(await ask({ previous_response_id: id, input: [outputFor(output[0])] }))).toBe(runIdOf({ id }));
  });

  test('takes other results for calls that were answered already', async () => {
    const { ask, model } = await responsesWorld([{ calls: [call('locate')] }, { text: 'ok' }]);
    const first = await ask({ tools: [locate] });
    const answer = (city) =>
      ask({ tools: [locate], previous_response_id: first.id, input: [outputFor(first.output[0], city)] });
    const [one, other] = [await answer('Tartu'), await answer('Narva')];
    expect([one, other].map((each) => runIdOf(each) === runIdOf(first))).toEqual([true, false]);
    expect([model.sent(2).includes('Narva'), model.sent(2).includes('Tartu')]).toEqual([true, false]);
    await ask({ previous_response_id: first.id, input: [first.output[0], outputFor(first.output[0], 'Pärnu')] });
    expect(said(model.requests[3])).toEqual(['Hello', null, 'Pärnu']);
  });
});

test('a later read gives each response of a tool loop as it was first given', async () => {
  const script = [{ thinking: 'Hm', text: 'One.', calls: [call('locate')] }, { calls: [call('note', { input: 'x' })] }];
  const { ask, api } = await responsesWorld([...script, { text: '{}' }]);
  const first = await ask({ tools: [locate], metadata: { round: '1' }, instructions: 'A', temperature: 0.2 });
  const next = (previous, more) =>
    ask({ previous_response_id: previous.id, input: [outputFor(previous.output.at(-1))], ...more });
  const second = await next(first, { tools: [{ type: 'custom', name: 'note' }], metadata: { round: '2' } });
  const third = await next(second, { text: { format: { type: 'json_object' } } });
  expect(first).toMatchObject({ metadata: { round: '1' }, instructions: 'A', completed_at: expect.any(Number) });
  for (const response of [first, second, third]) {
    expect(await api.get(pathOf(response))).toEqual(response);
    expect(checkStream(await allEventsOf(api.stream(`${pathOf(response)}?stream=true`)))).toEqual(response);
  }
});

describe('in the background', () => {
  test('a response can be read at once, and ends by itself', async () => {
    const { opened, open } = gate();
    const { ask, post, api } = await responsesWorld([{ calls: [call('locate')] }, { text: 'Done.', hold: opened }]);
    const first = await ask({ tools: [locate] });
    const second = await ask({ background: true, previous_response_id: first.id, input: [outputFor(first.output[0])] });
    expect(await api.get(pathOf(second))).toMatchObject({ id: second.id, status: 'in_progress', background: true });
    expect((await post({ previous_response_id: second.id })).body.error.message).toMatch(/still in progress/);
    // The earlier response has ended, so cancelling it must not stop its run.
    expect((await api.post(`${pathOf(first)}/cancel`)).body).toEqual(first);
    open();
    await until(async () => (await api.get(pathOf(second))).status === 'completed');
    expect(textsOf(await api.get(pathOf(second)))).toEqual(['Done.']);
  });

  test('a cancel ends it, and its stream', async () => {
    const { open, api } = await responsesWorld([{ text: 'Half', hold: never() }]);
    const stream = await open({ background: true });
    await until(() => stream.events.some(({ data }) => data.delta));
    const cancel = () => api.post(`${pathOf(stream.events[0].data.response)}/cancel`);
    const { body } = await cancel();
    expect(body).toMatchObject({ status: 'cancelled', output: [{ status: 'incomplete' }] });
    expect([checkStream(await allEventsOf(stream)), (await cancel()).body]).toEqual([body, body]);
  });

  test('a failure is stored, and streamed', async () => {
    const { open, api } = await responsesWorld([{ status: 400 }]);
    const events = await allEventsOf(open({ background: true }));
    expect(events.slice(2)).toMatchObject([
      { type: 'error', error: { code: 'provider_rejected' } },
      { type: 'response.failed', response: { status: 'failed', error: { code: 'provider_rejected' } } },
    ]);
    expect(await api.get(pathOf(events[0].response))).toEqual(events.at(-1).response);
  });
});

test('a stranger gets the same reply as for an id that is unknown, deleted or not stored', async () => {
  const keys = { ann: 'a'.repeat(32), bob: 'b'.repeat(32) };
  const { api } = await responsesWorld(undefined, { env: { API_KEYS: `ann:${keys.ann},bob:${keys.bob}` } });
  const [ann, bob] = Object.values(keys).map((key) => api.with({ authorization: `Bearer ${key}` }));
  const create = async (more) => (await ann.post('/v1/responses', { model: 'helper', input: 'Hi', ...more })).body;
  const [kept, deleted, unstored] = [await create(), await create(), await create({ store: false })];
  expect((await ann.request('DELETE', pathOf(deleted))).body).toMatchObject({ id: deleted.id, deleted: true });

  async function repliesTo(caller, id) {
    const path = pathOf({ id });
    const replies = await Promise.all([
      caller.request('GET', path),
      caller.request('GET', `${path}?stream=true`),
      caller.post(`${path}/cancel`),
      caller.request('DELETE', path),
      caller.post('/v1/responses', { model: 'helper', input: 'Hi', previous_response_id: id }),
      caller.post('/v1/responses/compact', { model: 'helper', previous_response_id: id }),
    ]);
    return replies.map(({ status, body }) => `${status} ${JSON.stringify(body).replace(id, 'ID')}`);
  }
  const unknown = await repliesTo(ann, 'resp_unknown');
  expect(unknown).toEqual(Array(6).fill(expect.stringMatching(/^404 /)));
  expect(await repliesTo(bob, kept.id)).toEqual(unknown);
  for (const id of [deleted.id, unstored.id, `${kept.id}1`, kept.id.replace(/0$/, '1')])
    expect(await repliesTo(ann, id)).toEqual(unknown);
  const reference = await bob.post('/v1/responses', { model: 'helper', input: [{ id: kept.output[0].id }] });
  expect([reference.status, await ann.get(pathOf(kept))]).toEqual([404, kept]);
});
