import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { freePort } from '../helpers/free-port.js';
import { behindNginx, startNginx } from '../helpers/nginx.js';
import { gate } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

/** Serves examples/fetch, and returns its origin. */
async function exampleSite() {
  const script = fileURLToPath(new URL('../../examples/fetch/serve.js', import.meta.url));
  const child = spawn(process.execPath, [script], { env: { PORT: '0' } });
  onTestFinished(() => void child.kill());
  return /http\S+/.exec(await once(child.stdout, 'data'))[0];
}

test('the page works under a path prefix', async () => {
  const { api } = await world([{ text: 'Hi' }]);
  const port = await freePort();
  await startNginx(`server { listen 127.0.0.1:${port}; location /team/ai/ { proxy_pass ${api.url}/; } }`, port);
  const prefix = `http://127.0.0.1:${port}/team/ai/`;
  const tab = await open(prefix);
  await tab.say('Hello');
  await tab.shows('Hi');
  await tab.page.reload();
  await tab.shows('Hi');
  expect(tab.requests.filter((url) => !url.startsWith(prefix))).toEqual([]);
});

test('an EventSource on another origin follows a run through nginx with a read token, and then stops', async () => {
  const site = await exampleSite();
  const mayEnd = gate();
  const { api } = await world([{ text: [...'abc'], hold: mayEnd.opened }], {
    env: { API_KEYS: 'ann:key-0123456789abcdef', CORS_ORIGINS: site },
  });
  const proxy = (await behindNginx(api)).with({ authorization: 'Bearer key-0123456789abcdef' });
  const { runId } = await proxy.open();
  const { token } = (await proxy.post(`/runs/${runId}/token`)).body;
  const { page } = await open(site);
  await page.evaluate((url) => {
    const source = new EventSource(url);
    Object.assign(window, { source, text: '', endings: [] });
    source.addEventListener('process_step', ({ data }) => {
      const { step } = JSON.parse(data);
      window.text = step.content ?? window.text + step.delta;
    });
    source.addEventListener('done', ({ data }) => window.endings.push(JSON.parse(data).content));
  }, `${proxy.url}/runs/${runId}/events?token=${token}`);

  await expect.poll(() => page.evaluate(() => window.text)).toBe('abc');
  mayEnd.open();
  await expect.poll(() => page.evaluate(() => window.source.readyState === EventSource.CLOSED)).toBe(true);
  expect(await page.evaluate(() => window.endings)).toEqual(['abc']);
});

test('examples/fetch runs', async () => {
  const site = await exampleSite();
  const { api } = await world([], { env: { DEFAULT_MODEL: 'demo/echo', CORS_ORIGINS: site } });
  const tab = await open(site);
  await tab.field('Server').fill(api.url);
  await tab.press('Send');
  await tab.sees('tool_result: 391');
  await tab.sees('Done, in');
});
