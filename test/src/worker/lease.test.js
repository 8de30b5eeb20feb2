import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { storeOfAnotherNode } from '../../helpers/other-node.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { folder, scriptedModel, serve, world } from '../../helpers/world.js';

test('a tool that outlasts the lease runs once, with a second node looking for work', async () => {
  const clock = testClock();
  const mayEnd = gate();
  const { tool, calls } = spyTool('charge', { behave: () => mayEnd.opened, timeoutMs: 60 * MINUTE });
  const model = await scriptedModel([{ calls: [call('charge')] }, { text: 'ok' }]);
  const options = { tools: [tool], env: { DATABASE_URL: `sqlite:${join(folder(), 'db')}`, LEASE_MS: `${MINUTE}` } };
  const [one, other] = [await serve(model, options), await serve(model, options)];
  const stream = await one.open();
  await until(() => calls.length > 0);
  for (let passed = 0; passed < 2 * MINUTE; passed += 2000) {
    clock.advance(2000);
    // A write on each node, behind which its renewal and its search for work have had their commits.
    for (const node of [one, other]) await node.post(`/runs/${stream.runId}/token`);
  }
  mayEnd.open();
  const { steps } = await (await other.follow(stream.runId)).end();
  expect([resultsIn(steps)[0].success, visible(steps, 'notice'), calls.length]).toEqual([true, [], 1]);
});

test("a dead node's runs move although the clock has been set back", async () => {
  const clock = testClock();
  const { url, store, addRun } = await storeOfAnotherNode();
  await store.leases.take('other', 200);
  const id = await addRun();
  clock.set(-60 * MINUTE);
  const api = await serve(await scriptedModel(), { env: { DATABASE_URL: url, LEASE_MS: '2000' } });
  expect((await (await api.follow(id)).end()).content).toBe('ok');
});

test.each([
  ['back', -60 * MINUTE],
  ['forward', 60 * MINUTE],
])('a living node keeps its runs when the clock is set %s', async (_, ms) => {
  const clock = testClock();
  const { url, store, addRun } = await storeOfAnotherNode();
  await store.leases.take('other', MINUTE);
  const id = await addRun();
  const api = await serve(await scriptedModel(), { env: { DATABASE_URL: url, LEASE_MS: `${MINUTE}` } });
  clock.set(ms);
  // The other node is slow to renew, and this one looks for work several times meanwhile.
  for (let polls = 0; polls < 5; polls++) {
    clock.advance(1000);
    await api.chat();
  }
  expect(await api.get(`/runs/${id}`)).toMatchObject({ status: 'running', steps: [] });
});

test('a clock that is set forward takes nothing from the time that a run has', async () => {
  const clock = testClock();
  const [set, gated] = [
    spyTool('set', { behave: () => clock.set(120 * MINUTE) }),
    spyTool('gated', { approval: true }),
  ];
  const script = [{ calls: [call('set')] }, { calls: [call('gated')] }, { text: 'ok', delayMs: 20 }];
  const { api } = await world(script, { tools: [set.tool, gated.tool] });
  const { run_id, pending } = await api.chat();
  const answers = [{ step_id: pending[0].step_id, approve: true }];
  expect((await api.resume(run_id, { answers })).content).toBe('ok');
});
