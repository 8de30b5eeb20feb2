import { formulaAt, OPENER } from './formulas.ts';
import { seal } from './sealed.ts';

// Models write sums, paths and patterns among their Markdown, and do not escape them.

const anyOf = (patterns: RegExp[], flags: string) => new RegExp(patterns.map(({ source }) => source).join('|'), flags);

const FENCED =
  /^[ \t>]*(?:[-*+] +|\d+[.)] +)?(?<fence>`{3,}(?!.*`)|~{3,})[\s\S]*?(?:^[ \t>]*\k<fence>[`~]*[ \t]*$|(?![\s\S]))/;
const SPAN = /(?<!`)(?<ticks>`+)(?!`).*?(?<!`)\k<ticks>(?!`)/;
const ESCAPED = /\\[\\$`]/;
const LANDMARKS = anyOf([FENCED, SPAN, ESCAPED, new RegExp(`(?<opener>${OPENER.source})`)], 'gm');

/** What Markdown would take for its own marks, and drop. */
const LITERAL = anyOf(
  [
    // 2*3, a*b, (a+b)*c, x**2
    /(?<=[\w)\]}²³\uFDD1])(?:\*(?=[A-Za-z\d(√π\uFDD0]|[-.]\d)|\*\*(?=-?\d))/,
    // src/**/*.ts, *.js, /* a comment */, COUNT(*), "*", ^a.*b
    /(?<=\/)\*\*(?=\/)|\*\*(?=\/\*(?!\*)|\/\S+\/\*\*)|(?<=\/)\*(?!\*)|(?<![*\\])\*(?=\/|\.\w)/,
    /(?<=[(['"])\*(?=[)\]'",]|$)|(?<=\w\()\*+(?=\w*[,)]|\w*$)|(?<=\.)\*(?=[\w$?(\\])/,
    // 4111-****-****-1111
    /(?<=[\w-] ?)\*{4,}|\*{4,}(?= ?[\w-])/,
    // 5~10 and ~/notes. It takes two to strike out.
    /(?<![~\\])~(?!~)|(?<=\d)~~(?=\d)/,
    // __init__, and {a}_{1}
    /(?<![\w\\])__(?=[a-z]\w*_(?![A-Za-z\d]))|(?<=[)\]}|'])_(?=[\w{(])/,
    // A line that begins ">= 5" or ">50%" is no quotation, and a footnote is no link.
    />(?==|\d)|(?<=^|\n)>$|(?<!\\)\[(?=\^)/,
  ],
  'g',
);

/** A word in which a backslash escapes nothing has no escapes: C:\dir\_old, \\host\share, \d+\.\d+ */
const WORD = /[^\s|]+/g;
const sealBackslashes = (word: string) =>
  /\\[A-Za-z\d]|^\W*[A-Z]:\\|^\\\\$/.test(word) ? word.replace(/\\(?:_|\*(?!\*))?/g, seal) : word;

/**
 * Markdown wants a space outside stars that have punctuation inside them. Chinese, Japanese and Korean have none
 * there, and models leave it out after a colon. An unseen letter between the two does as well.
 */
const CJK = String.raw`[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{sc=Thai}\uFF00-\uFFEF]`;
const MARK = String.raw`(?![*_\\])[\p{P}\p{S}]`;
const BESIDE_STARS = new RegExp(
  String.raw`(?<=${MARK})(?=\*{1,3}${CJK})|(?<=${CJK})(?<=${MARK}|:)(?=\*{1,3}[\p{L}\p{N}])|(?<=[:.!?])(?=\*{2,3}[\p{L}\p{N}])|(?<=${CJK}\*{1,3})(?=${MARK})`,
  'gu',
);

/** Seals the formulas in a text, and whatever else would lose characters as Markdown. */
export function sealLiterals(source: string): string {
  const text = source.replace(/\r\n?/g, '\n');
  const landmarks = new RegExp(LANDMARKS);
  const pieces: string[] = [];
  let done = 0;
  for (let found = landmarks.exec(text); found; found = landmarks.exec(text)) {
    const { fence, ticks, opener } = found.groups ?? {};
    const piece = opener ? formulaAt(text, found.index, opener) : (fence || ticks) && found[0];
    if (!piece) continue;
    // A bar in code would end a table's cell.
    const kept = opener ? seal(piece) : ticks ? withoutMarks(piece).replace(/(?<!\\)\|/g, seal) : withoutMarks(piece);
    pieces.push(inProse(text.slice(done, found.index)), kept);
    done = found.index + piece.length;
    landmarks.lastIndex = done;
  }
  return pieces.join('') + inProse(text.slice(done));
}

/** The text may have a seal's marks of its own. */
const withoutMarks = (text: string) => text.replace(/\uFDD0/g, seal);

const inProse = (text: string) =>
  withoutMarks(text).replace(WORD, sealBackslashes).replace(LITERAL, seal).replace(BESIDE_STARS, seal());
