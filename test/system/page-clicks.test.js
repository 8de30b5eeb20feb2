import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

/** The second click comes when the first has had its effect, and meets whatever is under the pointer by then. */
async function doubleClick(tab, name, effect) {
  await tab.button(name).click();
  await effect();
  await tab.page.mouse.down({ clickCount: 2 });
  await tab.page.mouse.up({ clickCount: 2 });
}

const posts = (tab, action) => tab.requests.filter((url) => url.endsWith(`/${action}`)).length;

test('a double click on Send does not stop the answer', async () => {
  const mayEnd = gate();
  const { api } = await world([{ text: 'Whole', hold: mayEnd.opened }]);
  const tab = await open(api.url);
  await tab.message.fill('Hello');
  await doubleClick(tab, 'Send', () => tab.button('Stop').click({ trial: true }));
  mayEnd.open();
  await tab.button('Regenerate').waitFor();
  expect([posts(tab, 'chat'), posts(tab, 'cancel')]).toEqual([1, 0]);
});

test("a double click on Approve does not approve the next round's call", async () => {
  const refund = spyTool('refund', { approval: true });
  const script = [{ calls: [call('refund', { amount: 5 })] }, { calls: [call('refund', { amount: 5000 })] }];
  const { api } = await world([...script, { text: 'Over' }], { tools: [refund.tool] });
  const tab = await open(api.url);
  await tab.say('Refund me');
  await doubleClick(tab, 'Approve', async () => {
    await tab.sees('"amount": 5000');
    await tab.button('Approve').click({ trial: true });
  });
  await tab.press('Deny…');
  await tab.press('Deny');
  await tab.shows('Over');
  expect(refund.calls.map(({ args }) => args)).toEqual([{ amount: 5 }]);
});

test('a double click on Next step or Undo step goes one step, and leaves no error', async () => {
  const { api } = await world([{ calls: [call('look')] }], { tools: [spyTool('look').tool] });
  const tab = await open(api.url);
  const pausedAfter = async (calls, button) => {
    await expect.poll(() => tab.page.locator('.tool-check').count()).toBe(calls);
    await tab.button(button).click({ trial: true });
  };
  await tab.press('Step mode');
  await tab.say('Go');
  await tab.button('Next step').dblclick();
  await pausedAfter(2, 'Next step');
  await doubleClick(tab, 'Next step', () => pausedAfter(3, 'Next step'));
  await doubleClick(tab, 'Undo step', () => pausedAfter(2, 'Undo step'));
  expect(await tab.texts('[role=alert]')).toEqual([]);
  await tab.press('Stop');
  await tab.sees('Stopped.');
  expect([posts(tab, 'resume'), posts(tab, 'undo')]).toEqual([2, 1]);
});

test('a double click on Delete deletes once, and leaves no error', async () => {
  const { api } = await world();
  await api.chat({ conversation_id: 'c', message: 'Old' });
  const tab = await open(`${api.url}/#c=c`);
  await tab.shows('ok');
  await tab.page.getByRole('link', { name: 'Old' }).hover();
  await tab.press('Delete Old');
  await tab.button('Delete').dblclick();
  await expect.poll(() => tab.texts('.entry')).toEqual([]);
  await tab.say('New');
  await tab.shows('ok');
  expect([await tab.texts('.bubble'), await tab.texts('[role=alert]')]).toEqual([['New'], []]);
});
