import { expect, test } from 'vitest';
import { toolResult } from '../../src/tools/tool-result.ts';
import { useBrowser } from '../helpers/browser.js';
import { askingTool } from '../helpers/questions.js';
import { call, spyTool } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

test('sources are listed once each, with their hosts, and a long list is folded', async () => {
  const pages = Array.from({ length: 8 }, (_, at) => ({
    title: `<b>${at}</b>`,
    url: `https://www.site${at}.example/`,
  }));
  const behave = () => toolResult({ content: 'Found', sources: [pages[0], ...pages] });
  const { api } = await world([{ calls: [call('find')] }, { text: 'Over' }], {
    tools: [spyTool('find', { behave }).tool],
  });
  const tab = await open(api.url);
  const listed = pages.map((_, at) => `<b>${at}</b> site${at}.example`);
  await tab.say('Hello');
  await tab.shows('Over');
  expect(await tab.texts('.sources li')).toEqual(listed.slice(0, 5));
  await tab.press('All 8 sources');
  await expect.poll(() => tab.texts('.sources li')).toEqual(listed);
});

test("a tool's form takes a local time and several choices, and no number that it would round", async () => {
  const properties = {
    at: { type: 'string', format: 'date-time', default: '2030-06-01T10:00:00Z' },
    meals: { type: 'array', items: { anyOf: ['Lunch', 'Dinner'].map((title) => ({ const: title[0], title })) } },
    order: { type: 'integer', minimum: 1 },
  };
  const { tool } = askingTool([{ kind: 'input', message: 'When?', schema: { type: 'object', properties } }]);
  const { api, model } = await world([{ calls: [call('book')] }, { text: 'Over' }], { tools: [tool] });
  const tab = await open(api.url, { timezoneId: 'Europe/Oslo' });
  await tab.say('Book');
  expect(await tab.field('at').inputValue()).toBe('2030-06-01T12:00');
  await tab.field('at').fill('2030-12-24T18:00');
  await tab.field('Dinner').check();
  await tab.field('Lunch').check();
  await tab.field('order').fill('1234567890123456789');
  expect(await tab.field('order').evaluate((input) => input.validationMessage)).toContain('too many digits');
  await tab.field('order').fill('7');
  await tab.press('Answer');
  await tab.shows('Over');
  expect(JSON.parse(model.requests[1].body.messages.at(-1).content)).toEqual([
    { action: 'accept', content: { at: '2030-12-24T17:00:00.000Z', meals: ['L', 'D'], order: 7 } },
  ]);
});

test('the page leads to the API reference, which has an example request and response', async () => {
  const { api } = await world();
  const tab = await open(api.url);
  const opened = tab.page.context().waitForEvent('page');
  await tab.page.getByRole('link', { name: 'API reference' }).click();
  const chat = (await opened).locator('#chat');
  expect(await chat.getByLabel('Example request').innerText()).toContain('curl -N "http://localhost:3000/chat"');
  expect(await chat.getByLabel('Example response').innerText()).toContain('event: done');
});
