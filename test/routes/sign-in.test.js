import { expect, test } from 'vitest';
import { call, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const failing = (fields) => () => Promise.reject(Object.assign(new Error('secret detail'), fields));

test('its owner, claims and roles reach tools and approvals', async () => {
  const pay = spyTool('pay', { approval: { role: 'staff' } });
  const users = { ann: { owner: 7, claims: { since: new Date(0) } }, bob: { owner: 'bob', roles: ['staff'] } };
  const { api } = await world([{ calls: [call('pay')] }, { text: 'Paid.' }], {
    tools: [pay.tool],
    authenticate: async ({ headers }) => users[headers['x-user']],
  });
  const { run_id, pending } = await api.with({ 'x-user': 'ann' }).chat();
  await api.with({ 'x-user': 'bob' }).resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  expect(pay.calls[0].context).toMatchObject({ owner: '7', claims: { since: '1970-01-01T00:00:00.000Z' } });
});

test.each([
  ['returns nothing', () => null, 401],
  ['returns a sign-in that has expired', () => ({ owner: 'ann', expiresAt: new Date(0) }), 401],
  ['throws a 401', failing({ statusCode: 401 }), 401],
  ['throws a 403', failing({ status: 403 }), 403],
  ['throws anything else', failing(), 503],
  ['returns true', () => true, 500],
  ['returns no owner', () => ({ owner: undefined }), 500],
  ['mistypes a field', () => ({ owner: 'ann', role: 'staff' }), 500],
])('one that %s lets nobody in', async (_, authenticate, status) => {
  const { api } = await world([], { authenticate });
  const reply = await api.post('/chat', { message: 'Hello' });
  expect(reply.status).toBe(status);
  expect(JSON.stringify(reply.body)).not.toContain('secret');
  expect((await api.request('GET', '/health')).status).toBe(200);
});

test('it stands in for keys and JWTs, whose settings may be the host’s own', async () => {
  const { api } = await world([], {
    env: { API_KEYS: 'ann:key-0123456789abcdef', JWT_ISSUER: 'the host' },
    authenticate: ({ headers }) => headers.cookie && { owner: 'bob' },
  });
  const status = async (headers, path) => (await api.with(headers).request('GET', path)).status;
  expect(await status({ authorization: 'Bearer key-0123456789abcdef' }, '/usage')).toBe(401);
  expect(await status({ cookie: 'a', 'x-on-behalf-of': 'ann' }, '/usage')).toBe(403);
  expect(await status({ cookie: 'a' }, '/metrics')).toBe(403);
});

test('a stream that follows a run closes when the sign-in expires', async () => {
  const { api } = await world([{ calls: [call('pay')] }], {
    tools: [spyTool('pay', { approval: true }).tool],
    authenticate: () => ({ owner: 'ann', expiresAt: new Date(Date.now() + 300) }),
  });
  const stream = await api.follow((await api.chat()).run_id, undefined, '?wait=true');
  await stream.closed;
  expect(stream.events.filter(({ event }) => event !== 'process_step')).toEqual([]);
});
