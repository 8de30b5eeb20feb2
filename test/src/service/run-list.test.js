import { describe, expect, test } from 'vitest';
import { createClient } from '../../../client/index.ts';
import { testClock } from '../../helpers/clock.js';
import { as, KEYS } from '../../helpers/credentials.js';
import { call } from '../../helpers/tools.js';
import { byAgent, delegating, named } from '../../helpers/trees.js';
import { world } from '../../helpers/world.js';

const roles = { ops: { owners: ['sue'], admin: true }, default: { tools: ['*'], models: ['*'], agents: ['*'] } };
const clientOf = (api, owner) => createClient({ baseUrl: api.url, apiKey: `key-of-${owner}-000` });

test("an admin finds all owners' runs by any filters, newest first", async () => {
  const clock = testClock();
  const { api, model } = await world([], { env: KEYS, roles, agents: { helper: {} } });
  const [ann, bob] = [as(api, 'ann'), as(api, 'bob')];
  const ids = {};
  async function add(name, caller, turn, request) {
    model.script = [turn];
    clock.set(1000);
    const asked = model.requests.length;
    ids[name] = (await caller.post('/chat', { message: 'Hi', background: true, ...request })).body.run_id;
    if (name === 'queued') return;
    await expect.poll(() => model.requests.length).toBeGreaterThan(asked);
    if (name !== 'running')
      await expect.poll(async () => (await caller.get(`/runs/${ids[name]}`)).status).not.toBe('running');
  }
  await add('liked', ann, { text: 'ok' }, { agent: 'helper' });
  await add('failed', bob, { status: 400 }, { model: 'anthropic/m' });
  await add('running', ann, { end: 'hang' }, { agent: 'helper', conversation_id: 'c' });
  await add('queued', ann, {}, { conversation_id: 'c', if_busy: 'queue' });
  await add('paused', bob, { calls: [call('current_time')] }, { step_mode: true });
  await add('disliked', bob, { text: 'ok' }, { agent: 'helper', model: 'anthropic/m' });
  await ann.request('PUT', `/runs/${ids.liked}/feedback`, { score: 1 });
  await bob.request('PUT', `/runs/${ids.disliked}/feedback`, { score: -1, comment: 'No' });

  const { runs } = clientOf(api, 'sue').admin;
  const nameOf = ({ id }) => Object.keys(ids).find((name) => ids[name] === id);
  const all = (await runs.list()).data;
  const timeOf = (name) => all.find(({ id }) => id === ids[name]).created_at;
  expect(all[0]).toMatchObject({ owner: 'bob', status: 'done', feedback: { score: -1, comment: 'No' } });
  for (const [query, expected] of [
    [{}, 'disliked paused queued running failed liked'],
    [{ owner: 'ann' }, 'queued running liked'],
    [{ owner: 'nobody' }, ''],
    [{ agent: 'helper' }, 'disliked running liked'],
    [{ model: 'anthropic/m' }, 'disliked failed'],
    [{ owner: 'ann', agent: 'helper', model: 'chat/m', status: 'done' }, 'liked'],
    ...['queued', 'running', 'paused', 'failed'].map((status) => [{ status }, status]),
    [{ feedback: -1 }, 'disliked'],
    [{ feedback: 'any' }, 'disliked liked'],
    [{ feedback: 1, owner: 'bob' }, ''],
    [{ since: timeOf('running'), until: timeOf('paused') }, 'queued running'],
    [{ until: timeOf('running') }, 'failed liked'],
  ]) {
    const found = [];
    for (let cursor; cursor !== null; ) {
      const page = await runs.list({ ...query, limit: 2, cursor });
      found.push(...page.data.map(nameOf));
      cursor = page.next_cursor;
    }
    expect(found.join(' '), JSON.stringify(query)).toBe(expected);
  }
});

test('children are listed on request, and a parent that waits for one is running', async () => {
  const agents = named({ lead: { delegates: ['aide'] }, aide: {} });
  const { api, model } = await world(byAgent({ lead: [{ calls: [delegating('aide')] }], aide: [{ end: 'hang' }] }), {
    agents,
  });
  await api.open({ agent: 'lead' });
  await expect.poll(() => model.requests.length).toBe(2);
  const agentsOf = async (query) =>
    (await api.get(`/admin/runs?status=running${query}`)).data.map(({ agent }) => agent);
  expect([await agentsOf(''), (await agentsOf('&children=true')).sort()]).toEqual([['lead'], ['aide', 'lead']]);
});

test('a run is found under the model that it fell back to', async () => {
  const { api } = await world([{ status: 401 }, { text: 'ok' }]);
  await api.chat({ fallback_models: ['responses/m'] });
  const count = async (model) => (await api.get(`/admin/runs?model=${model}`)).data.length;
  expect([await count('chat/m'), await count('responses/m')]).toEqual([0, 1]);
});

describe('feedback', () => {
  test('is returned wherever its run is, until it is replaced or taken back', async () => {
    const { api } = await world([{ calls: [call('current_time')] }, { text: 'ok' }]);
    const { run_id: id } = await api.chat({ conversation_id: 'c', step_mode: true });
    const { runs, conversations, admin } = createClient({ baseUrl: api.url });
    const everywhere = async () =>
      [
        await runs.get(id),
        (await runs.list()).data[0],
        (await conversations.runs('c')).data[0],
        await admin.runs.get(id),
      ].map(({ feedback }) => feedback);
    const first = { score: -1, comment: '<b>\u0000\ud800' };
    expect(await runs.setFeedback(id, first)).toEqual(first);
    await api.cancel(id);
    expect(await everywhere()).toEqual(Array(4).fill(first));
    await runs.setFeedback(id, { score: 1, comment: null });
    expect(await everywhere()).toEqual(Array(4).fill({ score: 1 }));
    await runs.deleteFeedback(id);
    expect(await everywhere()).toEqual(Array(4).fill(undefined));
    expect((await api.get('/admin/runs?feedback=any')).data).toEqual([]);
  });

  test("is the owner's alone to give, and must have a score of 1 or -1", async () => {
    const { api } = await world(undefined, { env: KEYS, roles });
    const path = `/runs/${(await as(api, 'ann').chat()).run_id}/feedback`;
    expect((await as(api, 'sue').request('PUT', path, { score: 1 })).status).toBe(404);
    for (const [body, message] of [
      [{}, /^score: /],
      [{ score: 0 }, /^score: expected one of 1\|-1/],
      [{ score: 1, comment: 'x'.repeat(4001) }, /^comment: .*4000/],
      [{ score: 1, coment: 'x' }, /comment/],
    ]) {
      const { status, body: reply } = await as(api, 'ann').request('PUT', path, body);
      expect([status, reply.error.message]).toEqual([400, expect.stringMatching(message)]);
    }
  });

  test('may be sent by a page of another origin', async () => {
    const origin = 'https://app.example';
    const { api } = await world(undefined, { env: { CORS_ORIGINS: origin } });
    const { headers } = await api
      .with({ origin, 'access-control-request-method': 'PUT' })
      .request('OPTIONS', '/runs/x/feedback');
    expect(headers.get('access-control-allow-methods')).toContain('PUT');
  });
});
