import { describe, expect, onTestFinished, test } from 'vitest';
import { createEngine } from '../../../app/index.ts';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { as, bearing, JWT, KEYS, sign } from '../../helpers/credentials.js';
import { emptyDatabase } from '../../helpers/database.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { textIn, until } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { BASE_ENV, scriptedModel, serve, world } from '../../helpers/world.js';

const approve = { answers: [{ step_id: 'step-0', approve: true }] };
const refund = (behave) => spyTool('refund', { approval: { role: 'staff' }, behave }).tool;
const endingsOf = ({ events }) => events.filter(({ event }) => event !== 'process_step');

async function engineFor(model, { env, ...config }) {
  const settings = { ...BASE_ENV, LOG_LEVEL: 'silent', DATABASE_URL: await emptyDatabase(), ...env };
  const engine = await createEngine({ providers: { chat: model.providers.chat }, env: settings, ...config });
  onTestFinished(() => engine.close());
  return engine;
}

async function drain(stream, events = []) {
  for await (const event of stream) events.push(event);
  return events;
}

describe("an approver's stream", () => {
  const script = [{ calls: [call('refund')] }, { text: 'PRIVATE answer' }];

  async function awaitingStaff(behave) {
    const roles = { staff: { owners: ['bob', 'sue'] } };
    const { api } = await world(script, { env: KEYS, tools: [refund(behave)], roles });
    const [ann, bob, sue] = ['ann', 'bob', 'sue'].map((owner) => as(api, owner));
    const { run_id } = await ann.chat({ step_mode: true });
    return { ann, bob, sue, run_id, watching: await sue.follow(run_id, undefined, '?wait=true') };
  }

  test('waits while the run waits for them, and ends at the pause after their reply', async () => {
    const { sue, run_id, watching } = await awaitingStaff();
    await sue.resume(run_id, approve);
    expect(await watching.end()).toMatchObject({ stop_reason: 'paused', steps: [{}, { type: 'tool_result' }] });
  });

  test('closes when someone else has replied, and the run leaves their list', async () => {
    const mayEnd = gate();
    const { bob, sue, run_id, watching } = await awaitingStaff(() => mayEnd.opened);
    const resumed = bob.resume(run_id, approve);
    await watching.closed;
    expect([watching.steps, endingsOf(watching)]).toMatchObject([[{ status: 'waiting' }], []]);
    expect((await sue.get('/runs')).data).toEqual([]);
    mayEnd.open();
    await resumed;
  });

  test('closes when the owner takes the call back', async () => {
    const { ann, run_id, watching } = await awaitingStaff();
    await ann.post(`/runs/${run_id}/undo`);
    await ann.resume(run_id, { message: 'PRIVATE message' });
    await watching.closed;
    expect(JSON.stringify(watching.events)).not.toContain('PRIVATE');
  });

  test('gets its ending when another approver gives the same reply at once', async () => {
    const engine = await engineFor(await scriptedModel(script), { tools: [refund()] });
    const first = await engine.chat({ message: 'Go', step_mode: true });
    await drain(first);
    const reply = (owner) => engine.resume(first.runId, approve, { owner, roles: ['staff'] }).then(drain);
    for (const events of await Promise.all(['bob', 'sue'].map(reply))) expect(events.at(-1).event).toBe('done');
  });

  test('cannot be left unread until the owner has gone on', async () => {
    const engine = await engineFor(await scriptedModel(script), { tools: [refund()] });
    const first = await engine.chat({ message: 'Go', step_mode: true });
    await drain(first);
    const slow = await engine.resume(first.runId, approve, { owner: 'sue', roles: ['staff'] });
    await drain(await engine.follow(first.runId));
    await drain(await engine.resume(first.runId, { message: 'PRIVATE message' }));
    const events = [];
    await expect(drain(slow, events)).rejects.toMatchObject({ code: 'not_found' });
    expect(events).toEqual([]);
  });
});

test('a stream that follows a run ends with its token, and the response that started the run does not', async () => {
  const clock = testClock();
  const mayEnd = gate();
  const env = { ...JWT, STALL_TIMEOUT_MS: `${60 * MINUTE}`, LEASE_MS: `${60 * MINUTE}`, HEARTBEAT_MS: `${MINUTE}` };
  const { api } = await world([{ text: 'So far', hold: mayEnd.opened }], { env });
  const jo = bearing(api, await sign());
  const messages = [{ id: 'm', role: 'user', parts: [{ type: 'text', text: 'Hello' }] }];
  const own = jo.post('/ai-sdk/chat', { id: 'c', messages });
  const { id } = await until(async () => (await jo.get('/runs')).data[0]);
  const following = await jo.follow(id);
  await following.untilText('So far');
  const reconnecting = jo.with({ 'last-event-id': following.lastId });
  const streams = [
    following,
    await reconnecting.stream('/chat', { message: 'Hello' }),
    await reconnecting.stream(`/runs/${id}/resume`, {}),
  ];
  const resumed = await fetch(`${api.url}/ai-sdk/chat/c/stream`, { headers: jo.headers });
  const lent = await api.follow(id, undefined, `?token=${(await jo.post(`/runs/${id}/token`)).body.token}`);

  clock.advance(11 * MINUTE);
  await Promise.all(streams.map(({ closed }) => closed));
  expect(streams.flatMap(endingsOf)).toEqual([]);
  expect(await resumed.text()).toContain('The token has expired');

  const heard = lent.comments;
  clock.advance(MINUTE);
  await until(() => lent.comments > heard);
  clock.advance(4 * MINUTE);
  await lent.closed;
  expect([textIn(lent.steps), endingsOf(lent)]).toEqual(['So far', []]);
  mayEnd.open();
  expect((await own).body).toContain('"finishReason":"stop"');
});

test('a reader that is behind gets no more of a run that another node has deleted', async () => {
  const model = await scriptedModel([{ thinking: 'Hm', text: 'PRIVATE' }]);
  const env = { DATABASE_URL: await lastingDatabase(), LEASE_MS: '1000' };
  const api = await serve(model, { env });
  const { run_id } = await api.chat();
  const engine = await engineFor(model, { env });
  const readers = await Promise.all(Array.from({ length: 1000 }, () => engine.follow(run_id)));
  await api.request('DELETE', `/runs/${run_id}`);
  // The other node learns of it at its next poll. Each try uses up a reader.
  const refused = () =>
    drain(readers.pop()).then(
      () => false,
      ({ code }) => code,
    );
  await expect.poll(refused, { timeout: 20_000 }).toBe('not_found');
});
