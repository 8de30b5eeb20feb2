import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, spyTool } from '../helpers/tools.js';
import { byAgent, delegating, named } from '../helpers/trees.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

test("a child run's call is shown with its agent, and approved in the root's turn", async () => {
  const pay = spyTool('pay', { approval: true, behave: () => 'paid' });
  const { api } = await world(
    byAgent({ lead: [{ calls: [delegating('worker')] }], worker: [{ calls: [call('pay')] }] }),
    {
      agents: named({ lead: { delegates: ['worker'] }, worker: { tools: ['pay'] } }),
      tools: [pay.tool],
    },
  );
  const tab = await open(api.url);
  await tab.field('Agent').selectOption('lead');
  await tab.say('Hello');
  await tab.sees('The agent worker has made this call.');
  await tab.page.reload();
  await tab.sees('Waiting for an answer');
  await tab.press('Approve');
  await tab.sees('lead(worker(paid))');
  expect(pay.calls).toHaveLength(1);
});
