import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { world } from '../helpers/world.js';

const open = useBrowser();

async function answered() {
  const { api } = await world([{ text: 'one' }, { text: 'two' }]);
  const tab = await open(api.url);
  await tab.say('Hello');
  await tab.button('Regenerate').waitFor();
  const [{ id }] = (await api.get('/runs')).data;
  const stored = () => expect.poll(async () => (await api.get(`/runs/${id}`)).feedback);
  const pressed = () =>
    expect.poll(() =>
      tab.page.locator('.thumbs [aria-pressed=true]').evaluateAll((all) => all.map((each) => each.title)),
    );
  return { tab, stored, pressed };
}

test('a thumb and its comment are kept over a reload, belong to one answer, and can be taken back', async () => {
  const { tab, stored, pressed } = await answered();
  await tab.press('Bad answer');
  await stored().toEqual({ score: -1 });
  await tab.field('Comment').fill(' Too <b>short</b> ');
  await tab.page.keyboard.press('Enter');
  await stored().toEqual({ score: -1, comment: 'Too <b>short</b>' });
  await tab.page.reload();
  await tab.sees('Too <b>short</b>');
  await pressed().toEqual(['Bad answer']);

  await tab.press('Regenerate');
  await tab.shows('two');
  await tab.button('Good answer').waitFor();
  await pressed().toEqual([]);
  await tab.press('Previous answer');
  await pressed().toEqual(['Bad answer']);
  await tab.press('Bad answer');
  await stored().toBeUndefined();
  await pressed().toEqual([]);
});

test('a thumb that is not saved says so, and is not shown as given', async () => {
  const { tab, pressed } = await answered();
  await tab.page.route(/\/feedback$/, (route) => route.abort());
  await tab.press('Good answer');
  await tab.sees('The server cannot be reached');
  await pressed().toEqual([]);
});
