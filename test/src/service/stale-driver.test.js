import { describe, expect, onTestFinished, test } from 'vitest';
import { closeDatabase, openDatabase } from '../../../src/store/open.ts';
import { callBack, deferringTool } from '../../helpers/callbacks.js';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { lastingDatabase } from '../../helpers/other-node.js';
import { until } from '../../helpers/stream.js';
import { call, gate, never, spyTool } from '../../helpers/tools.js';
import { scriptedModel, serve } from '../../helpers/world.js';

const HANGS = { text: 'Wait', end: 'hang' };

/** A node with a run, and the database behind its back. */
async function setUp(script, { tools, env } = {}) {
  const url = await lastingDatabase();
  const model = await scriptedModel(script);
  const options = { tools, env: { DATABASE_URL: url, ...env } };
  const stale = await serve(model, options);
  const opened = await openDatabase(url, 'DATABASE_URL', { leaseMs: 10_000 });
  onTestFinished(() => closeDatabase(opened));
  const stream = await stale.open();
  const { database } = opened;
  /** As if the node had been frozen. Returns the run's ending on the one that takes over. */
  async function moveRun() {
    await stream.untilStep(({ type }) => type === 'text');
    await database.run(`UPDATE runs SET node = 'left', epoch = epoch + 1`);
    const moved = await (await serve(model, options)).follow(stream.runId);
    return { ...(await moved.end()), lastId: moved.lastId };
  }
  return { stale, stream, runId: stream.runId, database, moveRun };
}

describe('a node that has lost a run unawares', () => {
  test('refuses a reader who is ahead of the run, but not one who is only ahead of that node', async () => {
    const { stale, runId, moveRun } = await setUp([HANGS, { text: 'ok' }]);
    const { status } = await stale.with({ 'last-event-id': `${runId}:3` }).request('GET', `/runs/${runId}/events`);
    expect(status).toBe(400);
    await moveRun();
    expect((await (await stale.follow(runId, `${runId}:3`)).end()).content).toBe('ok');
  });

  test('shows the run as the store has it, from the moment that it wakes', async () => {
    const clock = testClock();
    const { stale, runId, moveRun } = await setUp([HANGS, { text: 'ok' }], { env: { LEASE_MS: String(10 * MINUTE) } });
    await moveRun();
    clock.freeze(10 * MINUTE);
    const { body } = await stale.request('GET', `/runs/${runId}`);
    expect([body.status, body.content]).toEqual(['done', 'ok']);
  });

  test('takes the answer to a call that was made elsewhere', async () => {
    const { tool, calls } = spyTool('pay', { approval: true });
    const { stale, runId, moveRun } = await setUp([HANGS, { calls: [call('pay')] }, { text: 'ok' }], { tools: [tool] });
    const [{ step_id }] = (await moveRun()).pending;
    const { content } = await stale.resume(runId, { answers: [{ step_id, approve: true }] });
    expect([content, calls.length]).toEqual(['ok', 1]);
  });

  test('takes the callback of a call that was made elsewhere, which its sender would not send again', async () => {
    const { tool, tokens } = deferringTool();
    const script = [HANGS, { calls: [call('render')] }, { text: 'ok' }];
    const { stale, runId, moveRun } = await setUp(script, { tools: [tool] });
    const { lastId } = await moveRun();
    expect((await callBack(stale, tokens[0])).status).toBe(200);
    expect((await (await stale.follow(runId, lastId, '?wait=true')).end()).content).toBe('ok');
  });

  test('stops its tool and lets its reader go once it has its lease back, though the run writes nothing', async () => {
    const { tool, calls } = spyTool('work', { behave: never });
    const { stream, database } = await setUp([{ calls: [call('work')] }], { tools: [tool], env: { LEASE_MS: '2000' } });
    await until(() => calls.length === 1);
    await database.transaction(async (sql) => {
      await sql.run('UPDATE nodes SET lease_until = 0');
      await sql.run(`INSERT INTO nodes (id, lease_until, lease_ms) VALUES ('other', now_ms() + 600000, 600000)`);
      await sql.run(`UPDATE runs SET node = 'other', epoch = epoch + 1`);
    });
    await stream.closed;
    expect(calls[0].context.signal.reason.code).toBe('handed_over');
  });
});

test.each([
  ['its next append', ({ mayEnd }) => mayEnd.open()],
  ['a request that it refuses', ({ stale, runId }) => stale.post(`/runs/${runId}/resume`, {})],
  ['a lapse of its lease', ({ database }) => database.run('UPDATE nodes SET lease_until = 0')],
])('a driver that learns of a delete from %s does not tell its caller that the run goes on', async (_, learn) => {
  const mayEnd = gate();
  const { tool, calls } = spyTool('work', { behave: () => mayEnd.opened });
  const script = ({ body }) => (body.messages[0].content === 'Hello' ? HANGS : { calls: [call('work')] });
  const { stale, database } = await setUp(script, { tools: [tool], env: { LEASE_MS: '2000' } });
  const asked = stale.post('/chat', { message: 'Work', stream: false });
  await until(() => calls.length === 1);
  const { runId } = calls[0].context;
  await database.run('DELETE FROM runs WHERE id = ?', runId);
  await learn({ mayEnd, stale, runId, database });
  const { status, body } = await asked;
  expect([status, body.error.code]).toEqual([404, 'not_found']);
});
