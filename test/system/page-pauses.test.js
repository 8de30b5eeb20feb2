import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { callBack, deferringTool } from '../helpers/callbacks.js';
import { askingTool, PAY } from '../helpers/questions.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { upstream } from '../helpers/web-server.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const REFUND = { calls: [call('refund', { amount: 500 })] };
const parameters = { type: 'object', properties: { amount: { type: 'number' } } };

async function waitingRefund(fields) {
  const refund = spyTool('refund', { approval: true, parameters, ...fields });
  const { api, model } = await world([REFUND, { text: 'Over' }], { tools: [refund.tool] });
  const tab = await open(api.url);
  await tab.say('Refund me');
  await tab.sees('Run this call?');
  return { tab, model, ran: () => refund.calls.map(({ args }) => args) };
}

test('a call is approved after a reload, and shows its progress', async () => {
  const mayEnd = gate();
  const behave = (_, { progress }) => {
    progress({ message: 'Asking the bank', progress: 1, total: 2 });
    return mayEnd.opened;
  };
  const { tab, ran } = await waitingRefund({ behave });
  await tab.page.reload();
  await tab.sees('"amount": 500');
  expect(ran()).toEqual([]);
  await tab.press('Approve');
  await tab.sees('Asking the bank');
  mayEnd.open('Paid');
  await tab.shows('Over');
  expect(ran()).toEqual([{ amount: 500 }]);
});

test('a call that waits for a callback offers no answer, and goes on by itself, also after a reload', async () => {
  const { tool, tokens } = deferringTool();
  const render = { calls: [call('render')] };
  const { api } = await world([render, { ...render, text: 'Once more' }, { text: 'Over' }], { tools: [tool] });
  const tab = await open(api.url);
  await tab.say('Render it');
  await tab.sees('The tool is still at work');
  expect(await tab.page.getByRole('button', { name: /Approve|Deny|Send result/ }).count()).toBe(0);
  await callBack(api, tokens[0]);
  await tab.sees('Once more');
  await tab.sees('The tool is still at work');
  await tab.page.reload();
  await tab.sees('The tool is still at work');
  await callBack(api, tokens[1]);
  await tab.sees('Over');
});

test('a call is denied, and the model reads why', async () => {
  const { tab, model, ran } = await waitingRefund();
  await tab.press('Deny…');
  await tab.field('Reason').fill('Too much');
  await tab.page.keyboard.press('Enter');
  await tab.shows('Over');
  await tab.sees('Denied');
  expect(model.sent(1)).toContain('Too much');
  expect(ran()).toEqual([]);
});

test('edited arguments that are refused stay to be mended', async () => {
  const { tab, ran } = await waitingRefund();
  const approveWith = async (text) => {
    await tab.field('Edited arguments').fill(text);
    await tab.press('Approve');
  };
  await tab.press('Edit…');
  await approveWith('{"amount":');
  await tab.sees('must be a JSON object');
  await approveWith('{"amount": "lots"}');
  await tab.sees('must be number');
  expect(await tab.field('Edited arguments').inputValue()).toBe('{"amount": "lots"}');
  await approveWith('{"amount": 50}');
  await tab.shows('Over');
  expect(ran()).toEqual([{ amount: 50 }]);
});

test('an edit keeps every digit of a long integer', async () => {
  const shop = await upstream();
  const httpTools = [{ name: 'refund', method: 'POST', url: shop.url, parameters, approval: true }];
  const { api } = await world([REFUND, { text: 'Over' }], { httpTools });
  const tab = await open(api.url);
  await tab.say('Refund me');
  await tab.press('Edit…');
  await tab.field('Edited arguments').fill('{"amount": 1234567890123456789}');
  await tab.press('Approve');
  await tab.shows('Over');
  expect(shop.requests.map(({ body }) => body)).toEqual(['{"amount":1234567890123456789}']);
});

test('a call can be approved while another that was approved still runs, and the focus stays near', async () => {
  const mayEnd = gate();
  const slow = spyTool('slow', { approval: true, behave: () => mayEnd.opened });
  const quick = spyTool('quick', { approval: true });
  const { api } = await world([{ calls: [call('slow'), call('quick')] }, { text: 'Over' }], {
    tools: [slow.tool, quick.tool],
  });
  const tab = await open(api.url);
  await tab.say('Go');
  await tab.button('Approve').first().click({ trial: true });
  await tab.button('Approve').first().press('Enter');
  await expect.poll(() => tab.button('Approve').count()).toBe(1);
  expect(await tab.page.evaluate(() => document.activeElement.ariaLabel)).toBe('Tool call slow');
  await tab.press('Approve');
  await expect.poll(() => tab.button('Approve').count()).toBe(0);
  await expect.poll(() => slow.calls).toHaveLength(1);
  mayEnd.open('Done');
  await tab.shows('Over');
  expect(quick.calls).toHaveLength(1);
});

test('a hidden call cannot be edited, and Stop ends the pause', async () => {
  const { tab, ran } = await waitingRefund({ visibility: 'name' });
  await tab.sees('The server hides');
  expect(await tab.button('Edit…').count()).toBe(0);
  await tab.press('Stop');
  await tab.sees('Stopped.');
  expect(ran()).toEqual([]);
});

test('a call that waits for a role says so, and the page goes on to the next pause when it is answered', async () => {
  const tools = [spyTool('refund', { approval: { role: 'staff' } }).tool, spyTool('mail', { approval: true }).tool];
  const { api } = await world([REFUND, { calls: [call('mail')] }, { text: 'Over' }], {
    tools,
    roles: { staff: { owners: ['boss'] } },
    env: { API_KEYS: 'ann:ann-0123456789abcdef,boss:boss-0123456789abcdef' },
  });
  const tab = await open(api.url);
  await tab.signIn('ann-0123456789abcdef');
  await tab.say('Refund me');
  await tab.sees('Waiting for someone with the role “staff”');
  expect(await tab.page.getByRole('button', { name: /Approve|Deny|Edit…/ }).count()).toBe(0);

  const boss = api.with({ authorization: 'Bearer boss-0123456789abcdef' });
  const [{ id, pending }] = (await boss.get('/runs?status=paused')).data;
  await boss.resume(id, { answers: [{ step_id: pending[0].step_id, approve: true }] });
  await tab.sees('Run this call?');
  await tab.press('Approve');
  await tab.shows('Over');
});

test('step mode goes forward and back', async () => {
  const script = [{ calls: [call('first')] }, { calls: [call('second')] }, { text: 'Over' }];
  const { api, model } = await world(script, { tools: [spyTool('first').tool, spyTool('second').tool] });
  const tab = await open(api.url);
  await tab.press('Step mode');
  await tab.say('Go');
  await tab.press('Next step');
  await expect.poll(() => tab.texts('.tool strong')).toEqual(['first', 'second']);
  await tab.press('Undo step');
  await tab.sees('Undone, but second had already run.');
  expect(await tab.texts('.tool strong')).toEqual(['first']);
  await tab.press('Next step');
  await tab.shows('Over');
  expect(JSON.stringify(model.requests[2].body.messages)).not.toContain('second');
});

test('step mode runs to the end, but not past an approval, and an undone call leaves a trace', async () => {
  const script = ['look', 'look', 'look', 'refund', 'look'].map((name) => ({ calls: [call(name)] }));
  const tools = [spyTool('look').tool, spyTool('refund', { approval: true }).tool];
  const { api } = await world([...script, { text: 'Over' }], { tools });
  const tab = await open(api.url);
  await tab.press('Step mode');
  await tab.say('Go');
  await tab.press('Undo step');
  await tab.sees('Undone, but look had already run.');
  await tab.press('Run to the end');
  await tab.press('Approve');
  await tab.shows('Over');
  await tab.page.reload();
  await tab.sees('Undone, but look had already run.');
  expect(await tab.texts('.tool strong')).toEqual(['look', 'look', 'refund', 'look']);
});

test("a tool's form is filled in and mended, and its link is shown whole", async () => {
  const properties = {
    city: { type: 'string', title: 'City', minLength: 3 },
    nights: { anyOf: [{ type: 'integer' }, { type: 'null' }], default: null },
    dog: { type: 'boolean' },
    room: { type: 'string', oneOf: [{ const: 's', title: 'Small' }] },
    meals: { type: 'array', items: { enum: ['lunch', 'dinner'] }, default: ['lunch'] },
    note: { type: 'string' },
  };
  const form = {
    kind: 'input',
    message: '<b>Where</b> to?',
    schema: { type: 'object', properties, required: ['city'] },
  };
  const tools = [askingTool([form, form, PAY]).tool];
  const { api, model } = await world([{ calls: [call('book')] }, { text: 'Over' }], { tools });
  const tab = await open(api.url);
  await tab.say('Book');
  await tab.sees('asks: <b>Where</b> to?');
  await tab.page.reload();
  await tab.field('City').fill('O');
  await tab.field('nights').fill('2');
  await tab.field('dog').check();
  await tab.field('room').selectOption({ label: 'Small' });
  await tab.press('Answer');
  await tab.sees('must NOT have fewer than 3');
  await tab.field('City').fill('Oslo');
  await tab.press('Answer');
  await expect.poll(() => tab.field('City').inputValue()).toBe('');
  await tab.press('Decline');
  await tab.sees(PAY.url);
  expect(await tab.page.getByRole('link', { name: 'Open pay.example' }).getAttribute('href')).toBe(PAY.url);

  // As when a sign-in ends the wait.
  const [{ id }] = (await api.get('/runs')).data;
  await api.resume(id, { answers: [{ step_id: 'step-0', approve: true }] });
  await tab.shows('Over');
  expect(JSON.parse(model.requests[1].body.messages.at(-1).content)).toEqual([
    { action: 'accept', content: { city: 'Oslo', nights: 2, dog: true, room: 's', meals: ['lunch'] } },
    { action: 'decline' },
    { action: 'accept' },
  ]);
});
