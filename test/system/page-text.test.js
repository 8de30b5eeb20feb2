import { expect, test } from 'vitest';
import { useBrowser } from '../helpers/browser.js';
import { freePort } from '../helpers/free-port.js';
import { startNginx } from '../helpers/nginx.js';
import { gate } from '../helpers/tools.js';
import { world } from '../helpers/world.js';

const open = useBrowser();
const { raw } = String;
const PHONE = { viewport: { width: 375, height: 700 } };

async function answered(text, options) {
  const { api } = await world([{ text }]);
  const tab = await open(api.url, options);
  await tab.say('Hello');
  await tab.button('Regenerate').waitFor();
  return tab;
}

const formulasIn = (tab) => tab.page.locator('.katex annotation').allTextContents();

test('sums, ranges, prices and paths keep every character, and load no typesetter', async () => {
  const lines = [
    '2*3*4 = 24, x**2 + y**2, 5~10 minutes or 20~30',
    raw`$5 and $10, C:\Users\_me, handlers[name](event), &notes;`,
    'make \\\nall',
    '[1]: https://example.com/a_b~c',
  ];
  const tab = await answered(`${lines.join('\n\n')}\n\n3. three\n7. seven`);
  expect(await tab.texts('.markdown p')).toEqual(lines);
  expect(await tab.page.locator('.markdown li').evaluateAll((all) => all.map(({ value }) => value))).toEqual([3, 7]);
  expect(tab.requests.filter((url) => /typeset|maths|KaTeX/.test(url))).toEqual([]);
});

test('formulas are typeset under a path prefix, and one that is still arriving shows its source', async () => {
  const mayEnd = gate();
  const text = `${raw`So \(\vec{a}_1\) costs $5, and $\pmb{b}$ is \[\ce{H2O}\]`}\n\n$$\nx_1 \\\\\n=\n\n- y`;
  const { api } = await world([{ text: text.match(/.{1,3}/gs), hold: mayEnd.opened }]);
  const port = await freePort();
  const proxy = `proxy_pass ${api.url}/; proxy_buffering off;`;
  await startNginx(`server { listen 127.0.0.1:${port}; location /ai/ { ${proxy} } }`, port);
  const base = `http://127.0.0.1:${port}/ai/`;
  const tab = await open(base);
  await tab.say('Hello');
  await tab.sees('$$\nx_1 \\\\\n=\n\n- y');
  await expect.poll(() => formulasIn(tab)).toEqual([raw`\vec{a}_1`, raw`\pmb{b}`, raw`\ce{H2O}`]);
  await tab.sees('costs $5, and');
  const fonts = () => [...document.fonts].flatMap(({ status, family }) => (status === 'loaded' ? family : []));
  await expect.poll(() => tab.page.evaluate(fonts)).toContain('KaTeX_Math');
  expect(tab.requests.filter((url) => !url.startsWith(base))).toEqual([]);
  mayEnd.open();
});

test('bad TeX, and TeX that would link or load, shows its source', async () => {
  const bad = [raw`\(\frac{1}{\)`, raw`$$\nosuch{x}$$`, raw`\(\href{https://example.com}{x}\)`, raw`\(\def\a{\a}\a\)`];
  const tab = await answered([...bad, raw`\(\text{<img src="x" style="y">}\)`].join('\n\n'));
  await expect.poll(() => formulasIn(tab)).toEqual([raw`\text{<img src="x" style="y">}`]);
  await expect.poll(() => tab.texts('.maths > code[title]')).toEqual(bad);
  expect(await tab.page.locator('.markdown :is(a, img)').count()).toBe(0);
});

test('a formula shows its source when the typesetter cannot be loaded', async () => {
  const { api } = await world([{ text: raw`So \(a_1\).` }]);
  const tab = await open(api.url);
  await tab.page.route(/maths\.css/, (route) => route.abort());
  await tab.say('Hello');
  await expect.poll(() => tab.texts('.maths > code[title*="could not be loaded"]')).toEqual([raw`\(a_1\)`]);
});

test('Arabic and Hebrew run from the right in every block, and Chinese is emphasised', async () => {
  const blocks = ['# عنوان', '- Python היא שפת תכנות', '> اقتباس', '| שם | גיל |\n|-|-|\n| א | 1 |', '**注意：**这是'];
  const tab = await answered(blocks.join('\n\n'));
  const directions = await tab.page
    .locator('.markdown :is(h2, li, blockquote, table, strong)')
    .evaluateAll((all) => all.map((each) => getComputedStyle(each).direction));
  expect(directions).toEqual(['rtl', 'rtl', 'rtl', 'rtl', 'ltr']);
  expect(await tab.texts('.markdown strong')).toEqual(['注意：']);
});

test('on a phone, a wide table and a long formula scroll, and the page does not', async () => {
  const row = (cell) => `|${` ${cell} |`.repeat(6)}`;
  const table = [row('Plan'), row('-'), row('A few words that say what this plan is good for')].join('\n');
  const tab = await answered(`${table}\n\n$$${'x^2 + '.repeat(30)}1$$`, PHONE);
  await tab.page.locator('.katex').waitFor();
  const scrolls = (selector) => tab.page.locator(selector).evaluate((each) => each.scrollWidth > each.clientWidth);
  expect(await Promise.all(['.table', '.maths', '.scroller'].map(scrolls))).toEqual([true, true, false]);
  expect((await tab.page.locator('td').first().boundingBox()).width).toBeGreaterThan(180);
});
