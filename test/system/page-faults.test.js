import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { freePort } from '../helpers/free-port.js';
import { installation } from '../helpers/process.js';
import { call, spyTool } from '../helpers/tools.js';
import { listen } from '../helpers/web-server.js';
import { scriptedModel, world } from '../helpers/world.js';

const open = useBrowser();

// Each defence is tried alone: the rendering must hold with the policy off, and break no rule with it on.
test.each([true, false])('hostile text stays text (policy bypassed: %s)', async (bypassCSP) => {
  const bait = await listen((_, response) => response.end());
  const away = bait.url;
  const hostile = [
    '<img src=x onerror="window.ran=1">',
    '<script>window.ran=1</script>',
    `Inline <svg onload="window.ran=1"> <iframe src="${away}"></iframe> <link rel="stylesheet" href="${away}">`,
    `![leak](${away}/secret.png) ![own](/health) ![svg](data:image/svg+xml;base64,PHN2Zy8+)`,
    '[a](javascript:window.ran=1) [b](JaVa&#x09;Script:window.ran=1) [c](data:text/html,x) <vbscript:x> [d](/owner)',
    '```"><img src=x onerror=window.ran=1>\n</code><script>window.ran=1</script>\n```',
  ].join('\n\n');
  const script = [{ thinking: hostile, calls: [call('read', { hostile })] }, { text: hostile }];
  const { api } = await world(script, { tools: [spyTool('read', { behave: () => hostile }).tool] });
  const tab = await open(api.url, { bypassCSP });
  await tab.say(hostile);
  await tab.button('Regenerate').waitFor();
  for (const summary of await tab.page.locator('summary').all()) await summary.click();

  await expect.poll(() => tab.texts('.tool pre')).toContain(hostile);
  await tab.sees('Image: leak (127.0.0.1');
  expect(await tab.page.locator('.turn :is(img, script, iframe, link, [onload])').count()).toBe(0);
  const links = await tab.page.locator('.turn a').evaluateAll((all) => all.map(({ href }) => href));
  expect(links.filter((href) => !href.startsWith(away))).toEqual([]);
  expect(await tab.page.evaluate(() => window.ran)).toBeUndefined();
  expect(tab.requests.filter((url) => !url.startsWith(api.url) || /\/(x|health)$/.test(url))).toEqual([]);
  expect(bait.connections).toBe(0);
});

test('Markdown nested beyond reason does not break the page', async () => {
  const { api } = await world([{ text: `${'>'.repeat(5000)} deep` }, { text: 'Still here' }]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.sees('deep');
  await tab.say('Again');
  await tab.sees('Still here');
});

test('a missing or refused key is said so, and the message is kept', async () => {
  const { api } = await world([{ text: 'Welcome' }], { env: { API_KEYS: 'ann:key-0123456789abcdef' } });
  const tab = await open(api.url);
  await tab.sees('This server needs a key.');
  await tab.field('API key or token').fill('wrong');
  await tab.press('Save');
  await tab.sees('The server refused this key.');
  await tab.press('Close');
  await tab.say('My long question');
  await tab.signIn('key-0123456789abcdef');
  expect(await tab.message.inputValue()).toBe('My long question');
  await tab.press('Send');
  await tab.shows('Welcome');
  expect(await tab.page.evaluate(() => JSON.stringify(localStorage))).not.toContain('key-0123');
});

test('a lost connection is said so, in mid-answer and on sending, and the page goes on when the server is back', async () => {
  const model = await scriptedModel([{ text: 'Half', end: 'hang' }, { text: 'Whole' }, { text: 'Second' }]);
  const server = installation(model, { env: { PORT: String(await freePort()) } });
  let api = await server.start();
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.shows('Half');
  await api.process.kill();
  await tab.sees('The connection to the server is lost');
  api = await server.start();
  await tab.shows('Whole');
  await tab.button('Regenerate').waitFor();

  await api.process.kill();
  await tab.say('Are you there?');
  await tab.sees('The connection to the server is lost');
  await tab.press('Stop');
  await tab.button('Send').waitFor();
  expect(await tab.message.inputValue()).toBe('Are you there?');
  await tab.press('Send');
  await server.start();
  await tab.shows('Whole', 'Second');
  expect(await tab.texts('[role=alert]')).toEqual([]);
}, 180_000);

test('a failed run is said so, also after a reload, and can be tried again', async () => {
  const { api } = await world([{ status: 401 }, { text: 'Better' }]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.sees('The run failed.');
  await tab.page.reload();
  await tab.sees('The run failed.');
  await tab.press('Regenerate');
  await tab.shows('Better');
  expect(await tab.texts('.bubble')).toEqual(['Hello']);
});

test('a failure is said once, with a button that goes on from the tools that have run', async () => {
  const look = spyTool('look');
  const busy = { status: 429, headers: { 'retry-after': '0' }, body: { error: { message: 'Too busy' } } };
  const { api, model } = await world([{ calls: [call('look')] }, busy], { tools: [look.tool] });
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.sees('The run failed.');
  const [said] = await tab.texts('main');
  expect(said.match(/Too busy|Trying again/g)).toEqual(['Too busy']);
  expect(model.requests.length).toBeGreaterThan(2);

  model.script = [{ text: 'Better' }];
  await tab.press('Try again');
  await tab.shows('Better');
  expect(model.requests.at(-1).body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  expect(look.calls).toHaveLength(1);
});

test('Stop while the server is down keeps the text on screen', async () => {
  const model = await scriptedModel([{ text: 'Half', end: 'hang' }, { end: 'hang' }]);
  const server = installation(model, { env: { PORT: String(await freePort()) } });
  const api = await server.start();
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.shows('Half');
  await api.process.kill();
  await tab.sees('The connection to the server is lost');
  await tab.press('Stop');
  await server.start();
  await tab.sees('Stopped.');
  expect(await tab.texts('.answer > :is(.lost, .markdown)')).toEqual(['Half']);
}, 180_000);

test('a link to a conversation that is gone leads to a new one', async () => {
  const { api } = await world([{ text: 'Fresh' }]);
  const tab = await open(`${api.url}/#c=gone`);
  await tab.sees('There is no conversation "gone"');
  await tab.say('Hello');
  await tab.shows('Fresh');
});
