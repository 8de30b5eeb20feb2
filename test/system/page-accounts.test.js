import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { JWT, KEYS, sign } from '../helpers/credentials.js';
import { call, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const agents = { desk: { system: 'Help {{customer}}.' } };
const signedIn = (tab, owner) => expect.poll(() => tab.texts('.who strong')).toEqual([owner]);
const stored = (tab) => tab.page.evaluate(() => JSON.stringify([{ ...localStorage }, { ...sessionStorage }]));

async function leaveSecrets(tab) {
  await tab.field('Agent').selectOption('desk');
  await tab.field('customer').fill('Secret customer');
  await tab.say('Secret title');
  await tab.shows('Secret answer');
  await tab.message.fill('Secret draft');
}

async function expectNoSecrets(tab) {
  await tab.field('Agent').selectOption('desk');
  expect([await tab.field('customer').inputValue(), await tab.message.inputValue()]).toEqual(['', '']);
  expect(await tab.page.content()).not.toContain('Secret');
}

test('signing out ends every tab, and leaves the next user nothing', async () => {
  const { api } = await world([{ text: 'Secret answer' }], { agents, env: KEYS });
  const tab = await open(api.url);
  await tab.field('Remember on this device').check();
  await tab.signIn('key-of-ann-000');
  await signedIn(tab, 'ann');
  await leaveSecrets(tab);
  const other = await tab.another();
  await other.shows('Secret answer');
  await other.message.fill('Secret draft');

  await tab.press('Sign out');
  for (const each of [tab, other]) {
    await each.field('API key or token').waitFor();
    await signedIn(each, 'Not signed in');
    expect(await stored(each)).not.toMatch(/Secret|key-of-ann/);
  }
  await tab.signIn('key-of-bob-000');
  await signedIn(tab, 'bob');
  await expectNoSecrets(tab);
});

test("another user's key takes the place of the last one's in every tab", async () => {
  const { api } = await world([{ text: 'Secret answer' }], { agents, env: KEYS });
  const tab = await open(api.url);
  await tab.signIn('key-of-ann-000');
  await leaveSecrets(tab);
  const other = await tab.another(api.url);
  await other.signIn('key-of-bob-000');
  await signedIn(other, 'bob');
  await expectNoSecrets(other);

  await tab.signIn('key-of-bob-000');
  await signedIn(tab, 'bob');
  await expectNoSecrets(tab);
});

test("a tab that is looked at again follows the host's cookie to another user", async () => {
  const authenticate = ({ headers }) => ({ owner: headers.cookie?.slice('user='.length) ?? 'ann' });
  const { api } = await world([{ text: 'Secret answer' }], { agents, authenticate });
  const tab = await open(api.url);
  await leaveSecrets(tab);
  expect(await tab.button('Sign out').count()).toBe(0);
  await tab.page.context().addCookies([{ name: 'user', value: 'bob', url: api.url }]);
  await Promise.all([tab.page.waitForEvent('load'), tab.page.evaluate(() => dispatchEvent(new Event('focus')))]);
  await signedIn(tab, 'bob');
  await expectNoSecrets(tab);
});

test('only an admin is led to the console', async () => {
  const { api } = await world(undefined, { env: KEYS, roles: { ops: { owners: ['sue'], admin: true } } });
  const links = (tab) => tab.texts('.places a').then((texts) => texts.map((text) => text.trim()));
  const [ann, sue] = [await open(api.url), await open(api.url)];
  await ann.signIn('key-of-ann-000');
  await signedIn(ann, 'ann');
  expect(await links(ann)).toEqual(['API reference']);
  await sue.signIn('key-of-sue-000');
  await sue.page.getByRole('link', { name: 'Console' }).click();
  await sue.sees('Overview');
});

const ANSWERS = [
  ['Approve', { approval: true }, () => {}],
  ['Deny', { approval: true }, (tab) => tab.press('Deny…')],
  ['Next step', {}, () => {}],
];

async function pausedRun(fields, options) {
  const { api } = await world([{ calls: [call('refund')] }, { text: 'Over' }], {
    tools: [spyTool('refund', fields).tool],
    ...options,
  });
  const tab = await open(api.url);
  if (options) await tab.signIn(await sign({}));
  if (!fields.approval) await tab.press('Step mode');
  await tab.say('Refund me');
  await tab.sees(fields.approval ? 'Run this call?' : 'Paused between steps.');
  return { api, tab };
}

const expireToken = async (tab) => tab.swapToken(await sign({ exp: 1 }));

async function renewToken(tab) {
  await tab.page.unrouteAll();
  await tab.signIn(await sign({ jti: 'fresh' }));
}

test('a token that expires while a call waits is asked for anew, and the page joins the run again', async () => {
  const { tab } = await pausedRun({ approval: true }, { env: JWT });
  await expireToken(tab);
  await tab.page.evaluate(() => document.dispatchEvent(new Event('visibilitychange')));
  await tab.sees('This conversation is not up to date. The server refused this key.');
  await renewToken(tab);
  await expect.poll(() => tab.texts('[role=alert]')).toEqual([]);
  await tab.press('Approve');
  await tab.shows('Over');
});

test.each(ANSWERS)('with an expired token, %s asks for a new one, and then works', async (button, fields, prepare) => {
  const { tab } = await pausedRun(fields, { env: JWT });
  await prepare(tab);
  await expireToken(tab);
  await tab.press(button);
  await tab.sees('The server refused this key.');
  await renewToken(tab);
  await tab.press(button);
  await tab.shows('Over');
  expect(await tab.texts('[role=alert]')).toEqual([]);
});

test.each(ANSWERS)('%s says so if the conversation has been deleted', async (button, fields, prepare) => {
  const { api, tab } = await pausedRun(fields);
  await prepare(tab);
  await tab.stopWatching();
  const [{ id }] = (await api.get('/conversations')).data;
  await api.request('DELETE', `/conversations/${id}`);
  await tab.press(button);
  await tab.sees('That conversation has been deleted.');
  expect(await tab.button(button).count()).toBe(0);
});
