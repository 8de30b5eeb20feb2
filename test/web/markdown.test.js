import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { GrowingBlocks, lex } from '../../web/markdown/blocks.ts';
import { directionOf } from '../../web/markdown/direction.ts';
import { parseFormula } from '../../web/markdown/formulas.ts';
import { sealLiterals } from '../../web/markdown/literals.ts';
import { piecesOf, unseal } from '../../web/markdown/sealed.ts';

/** Tokens in short, with a formula as ⟨tex⟩ and a displayed one as ⟪tex⟫. */
const sketch = (tokens) => tokens.map(sketchOne).join('');

function sketchOne({ type, raw, text, tokens, items, header, rows }) {
  if (type === 'space' || type === 'br') return '\n';
  if (type === 'table')
    return [header, ...rows].map((row) => row.map((cell) => sketch(cell.tokens)).join('¦')).join('\n');
  if (type === 'paragraph' || (type === 'text' && tokens)) return sketch(tokens);
  if (type === 'escape') return text;
  if (type !== 'text') return `<${type}>${tokens || items ? sketch(tokens ?? items) : unseal(text ?? raw)}</>`;
  const show = (piece, at) => {
    const formula = at % 2 && parseFormula(piece);
    if (!formula) return piece;
    return formula.isDisplayed ? `⟪${formula.tex.trim()}⟫` : `⟨${formula.tex.trim()}⟩`;
  };
  return piecesOf(raw).map(show).join('');
}

const read = (text) => sketch(lex(text));
const startsOf = (text) => Array.from(text, (_, at) => text.slice(0, at + 1));
const { raw } = String;

describe('text that is not Markdown', () => {
  const PLAIN = [
    '2*3*4 = 24',
    'x**2 + y**2 and x**y + a**b, or 2**-1 * 2**(n+1)',
    'a*b + c*d = (a+b)*(c+d)*e, 2*π*r and 3 * 4 * 5',
    '5~10 minutes or 20~30, ~5 or ~/notes~, 3~5天或7~9天',
    'It is $5 and $10, $5-$10, US$5 or US$6, 5$ or 6$, $ 5 + $ 10, $1,000.50/$2,000',
    '长*宽*高, α*β*γ',
    '价格是$5，折扣后$4。',
    'Luigi: $$, Mario: $$$, Peach: $$',
    // biome-ignore lint/suspicious/noTemplateCurlyInString: a shell's variables
    'Set $HOME/$USER_NAME and ${A_B}${C}, then $(pwd):$PATH',
    'Match *.js, src/*.ts, src/**/*.tsx and **/*.md or **/dist/**',
    'SELECT COUNT(*) FROM a UNION SELECT COUNT(*) FROM b',
    'f(*args, **kwargs) calls g(*args, **kwargs)',
    '/* one */ and /* two */, "*" or "*", ^.*foo.*$',
    'Card 4111-****-****-1111',
    '__init__.py, __name__ == "__main__" and snake_case_name',
    raw`C:\Users\_me\.config\*.txt, \\host\share and \d+\.\d+`,
    '>= 5 is fine\n>50% is not',
    'x + 1\n=\ny',
    'A claim[^1]\n[^1]: Source',
    '[Note]: important',
  ];

  test.each(PLAIN)('loses no character: %s', (text) => expect(read(text)).toBe(text));

  test('loses none while it streams', () => {
    const changed = PLAIN.flatMap(startsOf).filter((start) => read(start).trim() !== start.trim());
    expect(changed).toEqual([]);
  });

  test('comes out of its seals as it went in', () => {
    const piece = fc.constantFrom(...'$*_~`\\\n|>[]()a1 ：这😀\uFDD0\uFDD1', '$$', '```', raw`\(`, raw`\[`, '**');
    const text = fc.string({ unit: piece, maxLength: 40, size: 'max' });
    fc.assert(
      fc.property(text, (each) => void expect(unseal(sealLiterals(each))).toBe(each)),
      { seed: 1, numRuns: 2000 },
    );
  });
});

test.each([
  ['*a* **b** ***c*** _d_ ~~e~~', '<em>a</> <strong>b</> <em><strong>c</></> <em>d</> <del>e</>'],
  ['*so 2*3 = 6* and **2**10 = 1024**', '<em>so 2*3 = 6</> and <strong>2**10 = 1024</>'],
  ['**Name**-based, **H**yper, un**believ**able', '<strong>Name</>-based, <strong>H</>yper, un<strong>believ</>able'],
  ['**A**/**B**, **/etc/hosts**, **.env**', '<strong>A</>/<strong>B</>, <strong>/etc/hosts</>, <strong>.env</>'],
  ['**$5** or **$10**', '<strong>$5</> or <strong>$10</>'],
  ['**注意：**这是', '<strong>注意：</>这是'],
  ['这是**“重点”**内容，**50%**的人', '这是<strong>“重点”</>内容，<strong>50%</>的人'],
  ['注意：**重点**。API**很好**', '注意：<strong>重点</>。API<strong>很好</>'],
  ['これは**「重要」**です。**注意（1）**A', 'これは<strong>「重要」</>です。<strong>注意（1）</>A'],
  ['**중요(필수)**입니다 **Note:**this', '<strong>중요(필수)</>입니다 <strong>Note:</>this'],
  [raw`\*a\* \$x\$ \[1\] \[see the note\]`, '*a* $x$ [1] [see the note]'],
  ['`$x$ 2*3*4` and\n```sh\n$a$ \\(b\\)\n```', '<codespan>$x$ 2*3*4</> and<code>$a$ \\(b\\)</>'],
  ['Title\n---', '<heading>Title</>'],
  ['| a | b |\n|-|-|\n| `x|y` | $|x|$ | more |', 'a¦b\n<codespan>x|y</>¦⟨|x|⟩¦more'],
  ['| a | b |\n|-|-|\n| $$ | $$ |\n| $5 | 6$ |', 'a¦b\n$$¦$$\n$5¦6$'],
])('Markdown is still read: %s', (text, expected) => expect(read(text)).toBe(expected));

describe('a formula', () => {
  test.each([
    [raw`\(a_1 * b_1 * c\) and $x$, $ y^2 $, the $n$th`, '⟨a_1 * b_1 * c⟩ and ⟨x⟩, ⟨y^2⟩, the ⟨n⟩th'],
    [raw`For $5 you get $\frac{1}{2}$ or $2x + 1$.`, raw`For $5 you get ⟨\frac{1}{2}⟩ or ⟨2x + 1⟩.`],
    [raw`**$E=mc^2$** 其中$x$是 $\$5$`, raw`<strong>⟨E=mc^2⟩</> 其中⟨x⟩是 ⟨\$5⟩`],
    ['So:\n$$\na\n=\n\n- b \\\\\n# c\n$$\nDone', 'So:\n⟪a\n=\n\n- b \\\\\n# c⟫\nDone'],
    [raw`\[ \{a\} \] and $$x$$`, raw`⟪\{a\}⟫ and ⟪x⟫`],
    ['> \\[\n> a_1\n> \\]', '<blockquote>⟪a_1⟫</>'],
    ['1. So\n   $$\n   a_1\n   $$\n2. b', '<list><list_item>So\n⟪a_1⟫</><list_item>b</></>'],
    ['\\begin{align*}\na &= b \\\\\n\\end{align*}', '⟪\\begin{align*}\na &= b \\\\\n\\end{align*}⟫'],
  ])('is found: %s', (text, expected) => expect(read(text)).toBe(expected));

  test.each([
    '$$\n\\{a\\}_1 *b* \\\\\n=\n\n- c\n\n+ d\n\n> e\n\nf\n$$',
    raw`So \[ a_{1} \, *b* \\ \]`,
    raw`So \(\{x\} *y* \)`,
    raw`So $\{x\}_1 \, *y*$`,
  ])('shows its source until it is whole: %s', (text) => {
    const blocks = new GrowingBlocks();
    for (const start of startsOf(text).slice(0, -1)) expect(sketch(blocks.of(start)).trim()).toBe(start.trim());
    expect(sketch(blocks.of(text))).toMatch(/[⟩⟫]$/);
  });
});

test.each([
  ['مرحبا بالعالم', 'rtl'],
  ['Python היא שפת תכנות', 'rtl'],
  ['`npm install left pad` ثم', 'rtl'],
  ['שלום means peace in the Hebrew language', 'ltr'],
  ['The word is سلام', 'ltr'],
])('%s runs %s', (text, direction) => expect(directionOf(text)).toBe(direction));
