import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ToolOutput } from '../../src/tools/tool.ts';
import { toolResult } from '../../src/tools/tool-result.ts';
import { useBrowser } from '../helpers/browser.js';
import { hostedTools, PAGE, SEARCHES } from '../helpers/hosted-turns.js';
import { call, gate, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const ANSWERS = ['one', 'two', 'three', 'four', 'five'].map((text) => ({ text }));

test('a newcomer clicks a suggestion, and demo/echo calls a tool', async () => {
  const { api } = await world([], { env: { DEFAULT_MODEL: 'demo/echo' } });
  const tab = await open(api.url);
  await tab.page.getByRole('button', { name: '17 * 23' }).click();
  await tab.sees('calculator says: 391');
  await tab.sees('demo/echo · ');
  expect(await tab.texts('.thinking[open]')).toEqual([]);
  await tab.page.locator('.tool summary').click();
  await expect.poll(() => tab.texts('.tool pre')).toEqual(['{\n  "expression": "17 * 23"\n}', '391']);
});

test('a reload in mid-answer carries on, and keeps the draft', async () => {
  const mayEnd = gate();
  const { api, model } = await world([
    { text: 'First', calls: [call('current_time')], hold: mayEnd.opened },
    ANSWERS[1],
  ]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.shows('First');
  await tab.message.fill('And then');
  await tab.page.reload();
  await tab.shows('First');
  await tab.button('Stop').waitFor();
  mayEnd.open();
  await tab.shows('First', 'two');
  expect(await tab.message.inputValue()).toBe('And then');
  expect(model.requests).toHaveLength(2);
});

test("a tool's sources are listed, and its file downloads", async () => {
  const parts = {
    files: [{ name: 'orders.csv', data: 'id\n7\n' }],
    sources: [{ title: 'Orders', url: 'https://example.com/' }],
  };
  const tools = [spyTool('report', { behave: () => toolResult(parts) }).tool];
  const { api } = await world([{ calls: [call('report')] }, ANSWERS[0]], { tools });
  const tab = await open(api.url);
  await tab.say('Hello');
  const [download] = await Promise.all([tab.page.waitForEvent('download'), tab.press('Download orders.csv')]);
  expect([download.suggestedFilename(), readFileSync(await download.path(), 'utf8')]).toEqual([
    'orders.csv',
    'id\n7\n',
  ]);
  expect(await tab.texts('.tool .sources a')).toEqual(['Orders']);
});

test('Stop keeps what was written', async () => {
  const { api, model } = await world([{ text: 'Half', end: 'hang' }]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.shows('Half');
  await tab.press('Stop');
  await tab.sees('Stopped.');
  await tab.shows('Half');
  await expect.poll(() => model.openSockets).toBe(0);
});

test('Markdown that comes in small pieces is drawn as it is when whole', async () => {
  const text = [
    '# Title\n\nAT&amp;T &amp;lt; **bold** `a &amp; b` \\* 1 < 2',
    '1. one\n\n2. two\n   - [x] nested\n\n10. ten',
    '| a | b |\n|---|--:|\n| 1 | 2 |',
    '```js\nconst a = 1;\n\n\nconst b = "<b>";\n```',
    '> quoted\n\nThe end',
  ].join('\n\n');
  const mayEnd = gate();
  const { api } = await world([{ text: text.match(/.{1,2}/gs), gapMs: 10, hold: mayEnd.opened }]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.sees('The end');
  const grown = await tab.page.locator('.markdown').innerHTML();
  mayEnd.open();
  await tab.button('Regenerate').waitFor();
  expect(await tab.page.locator('.markdown').innerHTML()).toBe(grown);
  await tab.sees('AT&T &lt; bold a &amp; b * 1 < 2');
  expect(await tab.texts('td')).toEqual(['1', '2']);
  expect(await tab.texts('.hljs-keyword')).toEqual(['const', 'const']);
  expect(await tab.copies('Copy code')).toBe('const a = 1;\n\n\nconst b = "<b>";');
});

test('regenerate and edit make branches, which can be read and continued', async () => {
  const { api, model } = await world(ANSWERS);
  const tab = await open(api.url);
  await tab.say('Question A');
  await tab.shows('one');
  await tab.press('Regenerate');
  await tab.shows('two');
  await tab.press('Previous answer');
  await tab.shows('one');
  await tab.say('Question B');
  await tab.shows('one', 'three');
  expect(model.requests[2].body.messages.map(({ content }) => content)).toEqual(['Question A', 'one', 'Question B']);

  await tab.press('Edit message');
  await tab.field('Edited message').fill('Question C');
  await tab.press('Send edit');
  await tab.shows('one', 'four');
  expect(model.requests[3].body.messages.map(({ content }) => content)).toEqual(['Question A', 'one', 'Question C']);
  await tab.page.reload();
  await tab.press('Previous question');
  await tab.shows('one', 'three');
  await tab.press('Next answer');
  await tab.shows('two');
});

test('on a phone, conversations are listed, renamed and deleted', async () => {
  const { api } = await world(ANSWERS);
  await api.chat({ conversation_id: 'a/b #c', message: 'Old' });
  const tab = await open(api.url, { viewport: { width: 360, height: 700 }, hasTouch: true, isMobile: true });
  await tab.press('Conversations');
  await tab.page.getByRole('link', { name: 'Old' }).click();
  await tab.shows('one');
  expect(await tab.page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);
  await tab.press('Conversations');
  await tab.press('Rename Old');
  await tab.field('Title').fill('New');
  await tab.press('Save');
  await tab.press('Delete New');
  await tab.press('Delete');
  await expect.poll(async () => (await api.get('/conversations')).data).toEqual([]);
  await tab.shows();
});

test('the pickers shape the request, within what the agent allows', async () => {
  const agents = { desk: { system: 'Help {{user.name}}.', tools: ['c*'], model: 'chat/m', locked: ['model'] } };
  const { api, model } = await world(ANSWERS, { agents, tools: [spyTool('other').tool] });
  const tab = await open(api.url);
  await tab.field('Model').selectOption('anthropic/m');
  await tab.say('Hello');
  await tab.shows('one');
  expect(model.requests[0].dialect).toBe('anthropic');

  await tab.field('Agent').selectOption('desk');
  await tab.say('Again');
  await tab.sees('This agent needs user.name.');
  await tab.field('user.name').fill('Ann');
  expect(await tab.field('Model').isDisabled()).toBe(true);
  await tab.press('Tools 2');
  await tab.page.getByRole('checkbox', { name: 'calculator' }).uncheck();
  await tab.page.keyboard.press('Escape');
  await tab.say('Again');
  await tab.shows('one', 'two');
  expect(model.sent(1)).toContain('Help Ann.');
  expect(model.requests[1].body.tools.map((tool) => tool.function.name)).toEqual(['current_time']);
});

test('one of hundreds of tools can be switched off', async () => {
  const tools = Array.from({ length: 600 }, (_, n) => spyTool(`shop.t${n}`).tool);
  const calls = ['shop.t1', 'shop.t12', 'shop.t123', 'shop.t599'].map((name) => call('use_tool', { name }));
  const { api, model } = await world([{ calls }, ANSWERS[0]], { tools });
  const tab = await open(api.url);
  await tab.press('Tools 602');
  await tab.page.getByRole('checkbox', { name: /^shop.t12 / }).uncheck();
  await tab.page.keyboard.press('Escape');
  await tab.say('Go');
  await tab.shows('one');
  const results = model.requests[1].body.messages.filter(({ role }) => role === 'tool');
  expect(results.map(({ content }) => content.includes('unknown_tool'))).toEqual([false, true, false, false]);
});

test('"Copy as curl" gives a command that runs, and that lacks the key', async () => {
  const key = 'key-0123456789abcdef';
  const { api, model } = await world(ANSWERS, { env: { API_KEYS: `ann:${key}` } });
  const tab = await open(api.url);
  await tab.signIn(key);
  const awkward = `It's "$HOME" \`echo a\` \\ !\nnext`;
  await tab.say(awkward);
  const command = await tab.copies('Copy as curl');
  expect(command).not.toContain(key);
  const { stdout } = await promisify(execFile)('sh', ['-c', command], {
    env: { PATH: process.env.PATH, STEPSTREAM_KEY: key },
  });
  expect(stdout).toContain('event: done');
  expect(model.requests[1].body.messages).toEqual([{ role: 'user', content: awkward }]);
});

test('a long conversation opens at its end, and a reader who scrolls up is left there', async () => {
  const paragraphs = Array.from({ length: 100 }, (_, at) => `Paragraph ${at}\n\n`);
  const mayEnd = gate();
  const { api, model } = await world([{ text: paragraphs }]);
  for (let turn = 0; turn < 6; turn++) await api.chat({ conversation_id: 'long' });
  model.script = [{ text: paragraphs, hold: mayEnd.opened }];
  const tab = await open(`${api.url}/#c=long`);
  const pixelsBelow = () =>
    tab.field('Messages').evaluate((view) => view.scrollHeight - view.scrollTop - view.clientHeight);
  await tab.button('Regenerate').last().waitFor();
  await expect.poll(pixelsBelow).toBeLessThan(2);

  await tab.say('More');
  await tab.page.locator('.answer[aria-busy=true]').getByText('Paragraph 99').waitFor();
  await expect.poll(pixelsBelow).toBeLessThan(2);
  await tab.field('Messages').evaluate((view) => view.scrollBy(0, -600));
  await tab.button('Go to the end').waitFor();
  mayEnd.open();
  await tab.button('Send').waitFor();
  expect(await pixelsBelow()).toBeGreaterThan(500);
  await tab.press('Go to the end');
  await expect.poll(pixelsBelow).toBeLessThan(2);
});

test('where only agents are served, the first is chosen', async () => {
  const agents = { desk: { description: 'Helps with orders', system: 'Be brief.' } };
  const { api, model } = await world(ANSWERS, { agents, env: { AGENTS_ONLY: 'true' } });
  const tab = await open(api.url);
  await tab.sees('Helps with orders');
  await tab.say('Hello');
  await tab.shows('one');
  expect(model.sent(0)).toContain('Be brief.');
});

test("a tool's image is shown on its card", async () => {
  const behave = () => new ToolOutput('A dot', [`data:image/png;base64,${PIXEL}`]);
  const { api } = await world([{ calls: [call('draw')] }, ANSWERS[0]], { tools: [spyTool('draw', { behave }).tool] });
  const tab = await open(api.url);
  await tab.say('Draw');
  await expect.poll(() => tab.page.getByAltText('From draw').evaluate((image) => image.naturalWidth)).toBe(1);
});

test('a hosted search shows as a tool, and its source as a link', async () => {
  const { api } = await world([SEARCHES.anthropic], { hostedTools, env: { DEFAULT_MODEL: 'anthropic/m' } });
  const tab = await open(api.url);
  await tab.say('When is high tide?');
  await tab.shows('Let me see.', 'High tide is at noon.');
  expect(await tab.page.getByRole('link', { name: PAGE.title }).getAttribute('href')).toBe(PAGE.url);
  expect(await tab.texts('.tool summary')).toEqual([expect.stringContaining('web')]);
});

test('the keyboard alone sends a message, approves a call and switches the theme, which is kept', async () => {
  const tools = [spyTool('refund', { approval: true }).tool];
  const { api } = await world([{ calls: [call('refund')] }, { text: 'Over' }], { tools });
  const tab = await open(api.url, { colorScheme: 'dark' });
  const hasFocus = (control) => control.evaluate((element) => element === document.activeElement);
  async function use(name) {
    await tab.button(name).click({ trial: true });
    const moveOn = () => tab.page.keyboard.press('Shift+Tab').then(() => hasFocus(tab.button(name)));
    await expect.poll(moveOn).toBe(true);
    await tab.page.keyboard.press('Enter');
  }
  const isDark = () => tab.page.evaluate(() => Number(getComputedStyle(document.body).color.match(/\d+/)[0]) > 128);

  await expect.poll(() => hasFocus(tab.message)).toBe(true);
  await tab.page.keyboard.type('Refund me\n');
  await use('Approve');
  await tab.shows('Over');
  expect(await isDark()).toBe(true);
  await use('Switch light and dark');
  await expect.poll(isDark).toBe(false);
  await tab.page.reload();
  await tab.shows('Over');
  expect(await isDark()).toBe(false);
});
