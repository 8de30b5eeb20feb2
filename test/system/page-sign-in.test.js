import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { freePort } from '../helpers/free-port.js';
import { calling, keyOf, signInWorld } from '../helpers/mcp/sign-in-world.js';
import { startNginx } from '../helpers/nginx.js';

const open = useBrowser();

/** Behind nginx, under a path prefix. */
async function prefixedWorld({ env, ...options } = {}) {
  const port = await freePort();
  const PUBLIC_URL = `http://127.0.0.1:${port}/team/ai/`;
  const world = await signInWorld({ ...options, env: { PUBLIC_URL, ...env } });
  await startNginx(`server { listen 127.0.0.1:${port}; location /team/ai/ { proxy_pass ${world.api.url}/; } }`, port);
  return { ...world, PUBLIC_URL };
}

const enterKey = (tab, owner) => tab.signIn(keyOf(owner));

test.each([
  ['a key that only its tab has', {}, (tab) => enterKey(tab, 'ann')],
  ['no auth', { env: { API_KEYS: '' } }, () => {}],
])('a user of the chat page with %s signs in with one click, and the run goes on', async (_, options, enter) => {
  const { PUBLIC_URL, mcp } = await prefixedWorld(options);
  const tab = await open(PUBLIC_URL);
  await enter(tab);
  await tab.say(calling('crm__whoami').message);
  const opened = tab.page.context().waitForEvent('page');
  await tab.page.getByRole('link', { name: /^Open 127/ }).click();
  await expect.poll(async () => (await opened).getByRole('status').innerText()).toContain('You are signed in to crm.');
  await tab.shows('Done.');
  expect(mcp.calls).toEqual([{ name: 'whoami', user: 'ann' }]);
});

test("a browser with no key is asked for one, and one with another owner's key is refused", async () => {
  const { ann, bob, PUBLIC_URL } = await prefixedWorld();
  const annsAddress = async () => (await ann.post('/connections/crm')).body.url;
  const connected = () => Promise.all([ann, bob].map(async (api) => (await api.get('/connections')).data[0].connected));

  const bobs = await open(PUBLIC_URL);
  await enterKey(bobs, 'bob');
  await bobs.page.goto(await annsAddress());
  await bobs.sees('Someone else started this sign-in');
  expect(await connected()).toEqual([false, false]);

  const anns = await open(await annsAddress());
  for (const [key, words] of [
    ['mistyped', 'The server refused this key.'],
    [` ${keyOf('ann')} `, 'You are signed in to crm.'],
  ]) {
    await anns.field('Your API key or token for this server').fill(key);
    await anns.press('Finish');
    await anns.sees(words);
  }
  expect(await connected()).toEqual([true, false]);
});

test('a user connects to a service, sees the connection, and drops it', async () => {
  const { PUBLIC_URL, ann } = await prefixedWorld();
  const connected = async () => (await ann.get('/connections')).data[0].connected;
  const tab = await open(PUBLIC_URL);
  await enterKey(tab, 'ann');
  await tab.press('Connections');
  await tab.sees('Not connected.');
  await tab.press('Connect crm');
  await tab.button('Disconnect crm').waitFor({ timeout: 30_000 });
  expect(await connected()).toBe(true);
  await tab.press('Disconnect crm');
  await tab.sees('Not connected.');
  expect(await connected()).toBe(false);
});

test("a host's cookie is proof enough", async () => {
  const authenticate = ({ headers }) => headers.cookie === 'user=ann' && { owner: 'ann' };
  const { api, PUBLIC_URL } = await prefixedWorld({ authenticate });
  const { url } = (await api.with({ cookie: 'user=ann' }).post('/connections/crm')).body;
  const tab = await open(url);
  await tab.sees('You are not signed in.');
  await tab.page.context().addCookies([{ name: 'user', value: 'ann', url: PUBLIC_URL }]);
  await tab.page.reload();
  await tab.sees('You are signed in to crm.');
});
