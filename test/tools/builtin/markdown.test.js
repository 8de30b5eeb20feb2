import { describe, expect, test } from 'vitest';
import { toMarkdown } from '../../../tools/builtin/fetch/html/markdown.ts';

const textOf = async (html) => (await toMarkdown(html, 'https://shop.example/page')).text;

describe('tables', () => {
  const AB = '<tr><th>A<th>B';
  test.each([
    ['a rowspan', `${AB}<tr><td rowspan=2>x<td>1<tr><td>2`, 'A|B', 'x|1', 'x|2'],
    ['a rowspan on the right', `${AB}<tr><td>1<td rowspan=0>x<tr><td>2<tr><td>3`, 'A|B', '1|x', '2|x', '3|x'],
    ['a rowspan past its group', `<thead><tr><th rowspan=9>A<th>B<tbody><tr><td>1<td>2`, 'A|B', '1|2'],
    ['a colspan', `${AB}<th>C<tr><td colspan=2>x<td>1<tr><td colspan=999>Note`, 'A|B|C', 'x|x|1', 'Note||'],
    ['empty and missing cells', `${AB}<th>C<tr><td><td>&nbsp;<td>1<tr><td>2`, 'A|B|C', '||1', '2||'],
    [
      'rows of headings',
      '<tr><th rowspan=2>A<th colspan=2>2025<tr><th>Q1<th>Q2<tr><td>x<td>1<td>2',
      'A|2025 / Q1|2025 / Q2',
      'x|1|2',
    ],
    ['an empty corner', '<tr><td><th>B<tr><th>x<td>1', '|B', 'x|1'],
    ['a heading for each row', '<tr><th>x<td>1<tr><th>y<td>2', '|', 'x|1', 'y|2'],
    [
      'a footer that is written first',
      `<thead>${AB}<tfoot><tr><td>Sum<td>1<tbody><tr><td>x<td>1`,
      'A|B',
      'x|1',
      'Sum|1',
    ],
    ['lines in a cell', `${AB}<tr><td>1<br>2<td><ul><li>3<li>4</ul><h3>5</h3>`, 'A|B', '1<br>2|- 3<br>- 4<br>### 5'],
    ['a table in a cell', `${AB}<tr><td><table><tr><td>1<td>2<tr><td>3<td>4</table><td>5`, 'A|B', '1; 2<br>3; 4|5'],
    ['a hidden cell under a heading', `${AB}<tr><td hidden>0<td>1<tr><td aria-hidden=true>✓<td>2`, 'A|B', '|1', '✓|2'],
    [
      'a hidden cell under a span',
      `${AB}<tr><td rowspan=2>x<td>1<tr><td style="display:none">x<td>2`,
      'A|B',
      'x|1',
      'x|2',
    ],
    [
      'icons of a font',
      `${AB}<tr><td><i class="fa-times"></i><td><i class="fa-check"></i>`,
      'A|B',
      '[icon fa-times]|[icon fa-check]',
    ],
    ['a cell for navigation', `${AB}<tr><td role=navigation>x<td>1`, 'A|B', 'x|1'],
    [
      'choices',
      `${AB}<tr><td><select><option>5<option selected>10</select><td><input type=radio checked>`,
      'A|B',
      '10|[x]',
    ],
    ['cells that say their column', `${AB}<th>C<tr><td>1<td aria-colindex=3>3`, 'A|B|C', '1||3'],
    ['icons', `${AB}<tr><td><svg><title>Yes</title></svg><td><i aria-label=No></i>`, 'A|B', 'Yes|No'],
    [
      'a long text in a span',
      `${AB}<tr><td rowspan=2>${'x'.repeat(201)}<td>1<tr><td>2`,
      'A|B',
      `${'x'.repeat(201)}|1`,
      '(as above)|2',
    ],
  ])('cells keep their columns beside %s', async (_, html, ...rows) => {
    const lines = (await textOf(`<table>${html}</table>`)).split('\n').toSpliced(1, 1);
    expect(lines.map((line) => line.slice(2, -2).replaceAll(' | ', '|'))).toEqual(rows);
  });

  test('captions and titles stand above, and a pipe stays text', async () => {
    expect(await textOf(`<table><caption>Towns</caption><tr><th colspan=2>2025${AB}<tr><td>a|b<td>c\\|</table>`)).toBe(
      'Towns\n\n2025\n\n| A | B |\n| --- | --- |\n| a\\|b | c\\\\\\| |',
    );
  });

  test('a layout is paragraphs, and a table in it is still a table', async () => {
    const html = `<table><tr><td>Menu<td><h1>News</h1><table>${AB}<tr><td>1<td>2</table></table>`;
    expect(await textOf(html)).toBe('Menu\n\n# News\n\n| A | B |\n| --- | --- |\n| 1 | 2 |');
  });

  test('roles make a table too', async () => {
    const row = (role, ...texts) =>
      `<div role=row>${texts.map((text) => `<span role=${role}>${text}</span>`).join('')}</div>`;
    const html = `<div role=table>${row('columnheader', 'A', 'B')}${row('cell', '', '2')}</div>`;
    expect(await textOf(html)).toBe('| A | B |\n| --- | --- |\n|  | 2 |');
  });
});

test.each([
  ['10<sup>6</sup> m<sup>2</sup>, 10<sup>−3</sup>, 2<sup>2<sup>n</sup></sup>', '10^6 m^2, 10^(−3), 2^(2^n)'],
  ['101<sub>2</sub>, H<sub>2</sub>O, 2<sup>3</sup>4, the 1<sup>st</sup>', '101_2, H_2O, 2^(3)4, the 1st'],
  ['5<span style="vertical-align: super">2</span>', '5^2'],
  ['1990<sup><a href="#n">3</a></sup>, 12<sup>[4]</sup>, 7<a href="#n"><sup>5</sup></a>', '1990[^3], 12[^4], 7[^5]'],
  ['1990<a href="#note">3</a>', '1990 3'],
  ['3<sup>1</sup>&frasl;<sub>2</sub> cups', '3 1/2 cups'],
  ['3<span><span>1</span>⁄<span>2</span></span>', '3 1⁄2'],
  ['<del>$20</del><ins>$15</ins>, <s>9</s>8', '~~$20~~ $15, ~~9~~ 8'],
  ['<span style="text-decoration:line-through">20</span> <b class="line-through">9</b>', '~~20~~ **~~9~~**'],
  ['<span style="display: none">0042</span>42 <span class=sortkey>7</span>', '42'],
  ['<span>12</span><span>34</span> $19<span>99</span> <span>Qty</span><span>2</span>', '12 34 $19 99 Qty 2'],
  ['<span>1</span><span>,</span><span>234</span> <mark>20</mark>24 <span>T</span><span>he</span>', '1,234 2024 The'],
  ['<details><summary>1</summary>2</details>', '1\n\n2'],
  ['<ol start=0><li>a<li><li>c<li value=7>d<li>e</ol>', '0. a\n\n2. c\n7. d\n8. e'],
  ['<ol reversed><li>a<ol type=a start=3><li>b</ol><li>c</ol>', '2. a\n   c. b\n1. c'],
  ['<ol type=I start=14><li>a</ol>', 'XIV. a'],
  ['<math><mfrac><mn>1</mn><mn>2</mn></mfrac><msup><mn>10</mn><mn>3</mn></msup></math>', '$\\frac{1}{2} 10^{3}$'],
  [
    '<span class=mwe-math-element><span style="display:none"><math alttext="{\\displaystyle 2^{3}}"></math></span><img alt=x src=x></span>',
    '$2^{3}$',
  ],
  ['<p><script type="math/tex">a_1</script>', '$a_1$'],
  ['<pre><code><b>1</b><i>2</i><br>2<sup>32</sup></code> ```</pre>', '````\n12\n2^32 ```\n````'],
  ['5 * 3 * a_b[1] <input type=checkbox checked><input value=4>', '5 * 3 * a_b[1] [x] 4'],
  ['<p><span aria-hidden=true>−</span>5 °C', '−5 °C'],
  ['<p>Now <span aria-label="$19"><span aria-hidden=true>$19</span></span>', 'Now $19'],
  ['<p>6<svg></svg>7', '6 7'],
  ['<p><span>150.25</span><span>-1.30</span>', '150.25 -1.30'],
])('%s keeps its numbers', async (html, text) => {
  expect(await textOf(html)).toBe(text);
});

test('the page behind a dialog is kept', async () => {
  const text = 'A long article. '.repeat(10).trim();
  expect(await textOf(`<div aria-hidden=true>${text}</div><div role=dialog>Accept</div>`)).toBe(`${text}\n\nAccept`);
});

test('a folded section is kept', async () => {
  const text = 'A long answer. '.repeat(10).trim();
  expect(await textOf(`<div style="display:none">${text}</div>`)).toBe(text);
});

test.each([
  ['<a href="/a_(b)" title="A title">text</a>', '[text](https://shop.example/a_\\(b\\))'],
  ['<a href="#top">up</a> <a href="javascript:go()">go</a> <a href="/x"></a>', 'up go'],
  ['<a href="/x"><img src="/x.png" alt="Tea"></a>', '[![Tea]](https://shop.example/x)'],
  ['<a href="/x"><h2>Tea</h2><p>Green</p></a>', '## Tea\n\nGreen [link](https://shop.example/x)'],
])('%s is a link only where it leads somewhere', async (html, text) => {
  expect(await textOf(html)).toBe(text);
});
