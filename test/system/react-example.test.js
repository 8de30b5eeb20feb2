import { execFile } from 'node:child_process';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { call, gate, never, spyTool } from '../helpers/tools.js';
import { listen } from '../helpers/web-server.js';
import { folder, world } from '../helpers/world.js';

const EXAMPLE = fileURLToPath(new URL('../../examples/react', import.meta.url));

const openTab = useBrowser();

/** Builds a copy of the example that talks to this server. */
async function buildIn(cwd, serverUrl) {
  cpSync(EXAMPLE, cwd, { recursive: true, filter: (path) => basename(path) !== 'node_modules' });
  const app = join(cwd, 'app.jsx');
  writeFileSync(app, readFileSync(app, 'utf8').replace('http://127.0.0.1:3000', serverUrl));
  for (const args of [
    ['ci', '--ignore-scripts', '--include=dev', '--prefer-offline'],
    ['run', 'build'],
  ])
    await promisify(execFile)('npm', args, { cwd });
}

async function serveBuildOf(path) {
  const server = await listen(({ url }, response) =>
    response.end(readFileSync(join(path, 'dist', url === '/app.js' ? 'app.js' : 'index.html'))),
  );
  return server.url;
}

test('the React example runs its tool, approves, reloads in mid-answer and stops', { timeout: 180_000 }, async () => {
  const path = folder();
  const origin = await serveBuildOf(path);
  const { tool, calls } = spyTool('refund', { approval: true });
  const { opened, open } = gate();
  const { api, model } = await world(
    [
      { calls: [call('page_title')] },
      { calls: [call('refund', { amount: 5 })] },
      { text: 'Refunded <b>5</b>', hold: opened },
      { calls: [call('refund', { amount: 6 })] },
      { text: 'Endless', hold: never() },
    ],
    { tools: [tool], env: { CORS_ORIGINS: origin } },
  );
  await buildIn(path, api.url);
  const statuses = async () => (await api.get('/runs')).data.map(({ status }) => status);

  const tab = await openTab(origin);
  await tab.say('Refund me');
  await tab.press('Approve');
  await tab.sees('Refunded <b>5</b>');
  expect([calls.length, model.sent(1)]).toEqual([1, expect.stringContaining('Stepstream with useChat')]);

  await tab.page.reload();
  await expect.poll(() => tab.button('Stop').isEnabled()).toBe(true);
  open();
  await expect.poll(() => tab.button('Send').isEnabled()).toBe(true);
  expect(await tab.texts('.assistant legend, .assistant > p')).toEqual(['page_title', 'refund', 'Refunded <b>5</b>']);

  await tab.say('Once more');
  await tab.sees('Approve');
  await expect.poll(() => tab.button('Send').isEnabled()).toBe(true);
  await tab.say('Go on');
  await tab.sees('Endless');
  expect([await tab.texts('fieldset > p'), await tab.button('Approve').count()]).toEqual([['Not run'], 0]);
  await tab.press('Stop');
  await expect.poll(statuses).toEqual(['cancelled', 'cancelled', 'done']);
  expect(await tab.texts('[role=alert]')).toEqual([]);
});
