import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { MINUTE, testClock } from '../helpers/clock.js';
import { call, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

async function waitingRefund(env, prepare) {
  const refund = spyTool('refund', { approval: true });
  const { api } = await world([{ calls: [call('refund')] }, { text: 'Over' }], { tools: [refund.tool], env });
  const { run_id, pending } = await api.chat({ conversation_id: 'c' });
  const tab = await open('about:blank');
  await prepare?.(tab);
  await tab.page.goto(`${api.url}/#c=c`);
  await tab.sees('Run this call?');
  const approveElsewhere = () => api.resume(run_id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  return { tab, refund, approveElsewhere };
}

test('a call that is answered in another tab loses its buttons, and says why', async () => {
  const { tab } = await waitingRefund();
  const other = await tab.another();
  await other.press('Approve');
  await tab.shows('Over');
  await tab.sees('The call of refund was answered in another window.');
  expect(await tab.button('Approve').count()).toBe(0);
  await other.shows('Over');
  expect(await other.texts('.notice')).toEqual([]);
});

test('a call that expires loses its buttons, and says why', async () => {
  const clock = testClock();
  const { tab, refund } = await waitingRefund({ WAIT_TIMEOUT_MS: String(10 * MINUTE) });
  clock.advance(11 * MINUTE);
  await tab.sees('Nobody answered the call of refund before it expired');
  await tab.shows('Over');
  expect([await tab.button('Approve').count(), refund.calls]).toEqual([0, []]);
});

test('a Deny that comes after an approval says that it came too late', async () => {
  const { tab, refund, approveElsewhere } = await waitingRefund();
  await tab.press('Deny…');
  await tab.stopWatching();
  await approveElsewhere();
  await tab.press('Deny');
  await tab.shows('Over');
  await tab.sees('Your answer came too late.');
  await tab.sees('The call of refund was answered in another window.');
  expect(refund.calls).toHaveLength(1);
});

test('after an outage of more than five minutes, the page catches up with a call that was answered', async () => {
  let failures = 0;
  let isDown = true;
  const { tab, approveElsewhere } = await waitingRefund({}, async ({ page }) => {
    await page.clock.install();
    await page.route(/wait=true/, (route) => (isDown && ++failures ? route.abort() : route.continue()));
  });
  await tab.sees('The connection to the server is lost');
  await tab.page.route(/\/events/, (route) => (isDown && ++failures ? route.abort() : route.continue()));
  await approveElsewhere();
  const before = failures;
  await expect.poll(() => tab.page.clock.fastForward(6 * MINUTE).then(() => failures)).toBeGreaterThan(before + 3);
  await tab.sees('The connection to the server is lost');
  isDown = false;
  await tab.shows('Over');
  expect([await tab.button('Approve').count(), await tab.texts('[role=alert]')]).toEqual([0, []]);
});
