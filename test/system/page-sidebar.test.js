import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { MINUTE, testClock } from '../helpers/clock.js';
import { as, KEYS } from '../helpers/credentials.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

const DAY = 24 * 60 * MINUTE;
const titles = (tab) => tab.texts('.entry > a > span');

test('older conversations are listed once, stay listed after a message, and have their title on a reload', async () => {
  const { api } = await world();
  const all = Array.from({ length: 55 }, (_, at) => `Chat ${at}`);
  for (const message of all) await api.chat({ conversation_id: message, message });
  const tab = await open(api.url);
  await tab.button('Show older').dblclick();
  await expect.poll(async () => (await titles(tab)).sort()).toEqual(all.toSorted());
  await tab.say('Newest');
  await expect.poll(async () => (await titles(tab))[0]).toBe('Newest');
  expect(await titles(tab)).toHaveLength(56);

  await tab.page.getByRole('link', { name: 'Chat 0', exact: true }).click();
  await tab.page.reload();
  await expect.poll(() => tab.page.title()).toBe('Chat 0 · Stepstream');
});

test("conversations stand under their dates, by the user's calendar", async () => {
  const clock = testClock();
  const { api } = await world();
  clock.set(Date.parse('2040-03-01T12:00Z') - Date.now());
  for (const days of [0, 10, 4, 1]) {
    clock.set(days * DAY);
    await api.chat({ conversation_id: `after ${days}` });
  }
  const tab = await open(api.url, { timezoneId: 'Europe/Oslo' });
  const headingsAt = async (time, ...headings) => {
    await tab.page.clock.setFixedTime(time);
    await tab.page.reload();
    await expect.poll(() => tab.texts('.period')).toEqual(headings);
  };
  await headingsAt('2040-03-16T22:30Z', 'Today', 'Yesterday', 'Previous 7 days', 'March 2040');
  await headingsAt('2040-03-16T23:30Z', 'Yesterday', 'Previous 7 days', 'March 2040');
});

test("a search finds one's own messages, as text, and opens the branch that has them", async () => {
  const { api } = await world([{ text: 'Feed the <b>otter</b> fish' }, { text: 'Other' }], { env: KEYS });
  const ann = as(api, 'ann');
  await ann.chat({ conversation_id: 'c', message: 'Pets' });
  await ann.chat({ conversation_id: 'c', message: 'Edited', parent_message_id: 'root' });
  await ann.chat({ conversation_id: 'd', message: 'Taxes' });
  await as(api, 'bob').chat({ conversation_id: 'e', message: "Bob's otter" });
  const tab = await open(api.url);
  await tab.signIn('key-of-ann-000');
  const finds = async (words, ...found) => {
    await tab.field('Search conversations').fill(words);
    await expect.poll(() => titles(tab)).toEqual(found);
  };
  await finds('otter', 'Pets');
  expect(await tab.texts('.excerpt')).toEqual(['Feed the <b>otter</b> fish']);
  await tab.page.getByRole('link', { name: 'Pets' }).click();
  await tab.shows('Feed the <b>otter</b> fish');
  await finds('"walrus* OR (');
  await tab.sees('No conversation matches.');
  await finds('', 'Taxes', 'Pets');

  await tab.page.route(/[?&]q=/, (route) => route.fulfill({ status: 500 }));
  await tab.field('Search conversations').fill('taxes');
  await tab.button('Try again').waitFor();
  await tab.page.unrouteAll();
  await tab.press('Try again');
  await expect.poll(() => titles(tab)).toEqual(['Taxes']);
});

test('a title of spaces alone is refused', async () => {
  const { api } = await world();
  await api.chat({ conversation_id: 'c', message: 'Old' });
  const tab = await open(api.url);
  await tab.page.getByRole('link', { name: 'Old' }).hover();
  await tab.press('Rename Old');
  await tab.field('Title').fill('   ');
  await tab.press('Save');
  await tab.sees('A title cannot be blank.');
  expect((await api.get('/conversations/c')).title).toBe('Old');
});
