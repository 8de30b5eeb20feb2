import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, gate, spyTool } from '../helpers/tools.js';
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

const unfold = (tab, agent) =>
  tab.page
    .getByRole('region', { name: `Sub-agent ${agent}`, exact: true })
    .locator('summary')
    .first()
    .click();

test("a sub-agent's card opens on its steps as they come, at any depth, also after a pause and a reload", async () => {
  const mayEnd = gate();
  const { api } = await world(
    byAgent({
      lead: [{ calls: [delegating('writer', 'Write <b>it</b>')] }],
      writer: [{ text: 'I will ask.', calls: [delegating('checker')] }],
      checker: [{ text: 'Checking **now**', calls: [call('pay')], hold: mayEnd.opened }],
    }),
    {
      agents: named({
        lead: { delegates: ['writer'] },
        writer: { delegates: ['checker'] },
        checker: { tools: ['pay'] },
      }),
      tools: [spyTool('pay', { approval: true, behave: () => 'paid' }).tool],
    },
  );
  const tab = await open(api.url);
  const shown = () => expect.poll(() => tab.texts('.child > .markdown'));
  await tab.field('Agent').selectOption('lead');
  await tab.say('Hello');
  await tab.sees('Write <b>it</b>');
  await unfold(tab, 'writer');
  await unfold(tab, 'checker');
  await shown().toEqual(['I will ask.', 'Checking now']);
  mayEnd.open();
  await tab.sees('It waits for an answer');
  await expect.poll(() => tab.button('Approve').count()).toBe(1);
  await tab.press('Approve');
  const whole = ['I will ask.', 'Checking now', 'checker(paid)', 'writer(checker(paid))'];
  await shown().toEqual(whole);

  await tab.page.reload();
  await unfold(tab, 'writer');
  await unfold(tab, 'checker');
  await shown().toEqual(whole);
});

test('Stop works with more sub-agents open than a browser has connections', async () => {
  const names = [...'abcdefg'];
  const { api, model } = await world(
    byAgent({
      lead: [{ calls: names.map((name) => delegating(name)) }],
      ...Object.fromEntries(names.map((name) => [name, [{ text: `I am ${name}`, end: 'hang' }]])),
    }),
    { agents: named({ lead: { delegates: names }, ...Object.fromEntries(names.map((name) => [name, {}])) }) },
  );
  const tab = await open(api.url);
  await tab.field('Agent').selectOption('lead');
  await tab.say('Hello');
  for (const name of names) await unfold(tab, name);
  await expect.poll(() => tab.texts('.child > .markdown')).toEqual(names.map((name) => `I am ${name}`));
  await tab.press('Stop');
  await tab.sees('Stopped.');
  await expect.poll(() => model.openSockets).toBe(0);
});
