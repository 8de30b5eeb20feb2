import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { HOSTS, optionsFor } from '../helpers/hosts.js';
import { call, spyTool } from '../helpers/tools.js';
import { scriptedModel } from '../helpers/world.js';

const open = useBrowser();
const signIn = ({ page }, url) => page.context().addCookies([{ name: 'user', value: 'ann', url }]);

test.each(['Fastify', 'Express 5'])("in %s, the page works under a prefix, with the host's cookie", async (host) => {
  const pay = spyTool('pay', { approval: true });
  const model = await scriptedModel([{ calls: [call('pay')] }, { text: 'Paid.' }]);
  const { origin } = await HOSTS[host](optionsFor(model, { tools: [pay.tool] }));
  const tab = await open(`${origin}/ai`);
  await tab.sees('You are not signed in');
  expect(await tab.page.getByRole('dialog').count()).toBe(0);

  await signIn(tab, origin);
  await tab.press('Try again');
  await tab.say('Pay this');
  await tab.press('Approve');
  await tab.shows('Paid.');
  await tab.page.reload();
  await tab.shows('Paid.');
  expect(pay.calls[0].context.owner).toBe('ann');

  await tab.page.goto(`${origin}/ai/docs`);
  await tab.page.getByRole('link', { name: 'openapi.json', exact: true }).click();
  await tab.sees('Stepstream API');
  expect(tab.page.url()).toBe(`${origin}/ai/openapi.json`);
  expect(tab.requests.filter((url) => !url.startsWith(`${origin}/ai`))).toEqual([]);
});

test("another origin's page can use the cookie only if it is named in CORS_ORIGINS", async () => {
  // Another port of the same host is the same site, so the browser sends the cookie whatever its SameSite.
  const site = createServer((_, response) => response.end('Another site')).listen(0, '127.0.0.1');
  await once(site, 'listening');
  onTestFinished(() => site.close().closeAllConnections());
  const other = `http://127.0.0.1:${site.address().port}`;
  const tab = await open(other);
  await signIn(tab, other);

  const post = (url, init) =>
    tab.page.evaluate(
      async ([url, init]) => {
        const response = await fetch(url, {
          method: 'POST',
          credentials: 'include',
          body: '{"message": "Hi"}',
          ...init,
        });
        return [response.headers.get('x-run-id'), await response.text()];
      },
      [url, init],
    );
  const model = await scriptedModel(() => ({ text: 'Hello' }));
  const hostFor = (CORS_ORIGINS) => HOSTS['Express 5'](optionsFor(model, { env: { CORS_ORIGINS } }));
  for (const origins of ['', '*']) {
    const answered = tab.page.waitForResponse(/chat$/);
    await post(`${(await hostFor(origins)).origin}/ai/chat`, { mode: 'no-cors' });
    expect((await answered).status()).toBe(403);
  }
  for (const host of [await hostFor(other), await HOSTS.Fastify(optionsFor(model, { env: { CORS_ORIGINS: other } }))]) {
    const reply = await post(`${host.origin}/ai/chat`, { headers: { 'content-type': 'application/json' } });
    expect(reply).toEqual([expect.any(String), expect.stringContaining('event: done')]);
  }
  expect(model.requests).toHaveLength(2);
});
