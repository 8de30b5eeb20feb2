import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { API_KEYS, as, keyOf } from '../helpers/mcp/sign-in-world.js';
import { call, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

/** Ann is a customer, and Bob is on the staff. The model refunds the order that a message names. */
async function shop() {
  const refund = spyTool('refund', { approval: { role: 'staff' }, behave: () => 'Refunded' });
  const script = ({ body: { messages } }) => {
    const { role, content } = messages.at(-1);
    return role === 'user' ? { calls: [call('refund', { order: content })] } : { text: content };
  };
  const { api } = await world(script, {
    tools: [refund.tool],
    roles: { staff: { owners: ['bob'] } },
    env: { API_KEYS },
  });
  async function tabOf(owner, options) {
    const tab = await open(api.url, options);
    await tab.signIn(keyOf(owner));
    return tab;
  }
  return { ann: as(api, 'ann'), tabOf, refund };
}

const inbox = (tab) => tab.page.getByRole('button', { name: /^Approvals/ });

test("staff see how many calls wait for their role, answer one, and the customer's page goes on", async () => {
  const { tabOf, refund } = await shop();
  const bob = await tabOf('bob', { viewport: { width: 375, height: 700 } });
  await bob.button('Approvals').waitFor();
  const ann = await tabOf('ann');
  await ann.say('<i>A-17</i>');
  await ann.sees('staff');
  expect(await inbox(ann).count()).toBe(0);

  await expect.poll(() => bob.texts('.approvals-button .count')).toEqual(['1']);
  await inbox(bob).click();
  await bob.sees('refund for ann');
  await bob.sees('"order": "<i>A-17</i>"');
  await bob.press('Approve');
  await bob.sees('You have approved it.');
  await ann.shows('Refunded');
  expect(refund.calls).toHaveLength(1);
  await expect.poll(() => bob.texts('.approvals-button .count')).toEqual([]);
});

test('a call that has stopped waiting keeps its place in the inbox, and an answer to it is said to be late', async () => {
  const { ann, tabOf, refund } = await shop();
  const runs = [];
  for (const message of ['first', 'second', 'third']) runs.push(await ann.chat({ message }));
  const bob = await tabOf('bob');
  await inbox(bob).click();
  await expect.poll(() => bob.button('Approve').count()).toBe(3);
  await ann.post(`/runs/${runs[0].run_id}/cancel`);
  await bob.sees('It no longer waits');
  expect(await bob.texts('.approvals blockquote')).toEqual(['first', 'second', 'third']);

  await bob.page.route(/status=paused/, (route) => route.abort());
  await bob.sees('The list may be out of date.');
  await ann.post(`/runs/${runs[2].run_id}/cancel`);
  await bob.press('Approve');
  await bob.sees('Your answer came too late.');

  await bob.press('Deny…');
  await bob.field('Reason').fill('Worn already');
  await bob.press('Deny');
  await bob.sees('You have denied it.');
  await expect.poll(async () => (await ann.get(`/runs/${runs[1].run_id}`)).content).toContain('Worn already');
  expect(refund.calls).toEqual([]);
});
