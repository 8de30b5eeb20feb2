import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MINUTE, testClock } from '../../helpers/clock.js';
import { resultsIn, until, visible } from '../../helpers/stream.js';
import { call, gate, spyTool } from '../../helpers/tools.js';
import { folder, scriptedModel, serve } from '../../helpers/world.js';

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
