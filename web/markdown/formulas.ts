// Where a formula begins and ends. A dollar sign is far more often money, or a shell's variable.

export const OPENER = /\\\(|\\\[|\\begin\{[a-zA-Z]+\*?\}|\$+/;

const MAX_CHARS = 10_000;

const TEX = /\\[a-zA-Z]|[_^=]|\w ?[+<>] ?\w/;
const PROSE = /\p{L}{2}[,.:;]?\s|\s\p{L}{2}|[^\P{L}\p{sc=Latin}\p{sc=Greek}]|\*\*\W|^\s*\|\s|\s\|\s*$|^\d.* \| /u;
/** What stands between the signs of `$5-$10`, `$ 5 + $ 10` or `$HOME/$USER`, and a variable's name in braces. */
const BETWEEN_SIGNS = /^ \d[^\\^]*$|^[^\\^]+[-–—~/,:(+=*]$|^\{\w+\}$/;
const isTex = (text: string) => TEX.test(text) || (/[\p{L}\p{N}]/u.test(text) && !PROSE.test(text));

const closerOf = (opener: string) => ({ '\\(': '\\)', '\\[': '\\]' })[opener] ?? opener.replace('begin', 'end');

/** The formula that begins at `at`, with its delimiters. One that has not closed yet is what there is of it. */
export function formulaAt(text: string, at: number, opener: string): string | undefined {
  const rest = text.slice(at + opener.length, at + MAX_CHARS);
  if (opener === '$') return /\w/.test(text[at - 1] ?? '') ? undefined : inDollars(rest);
  if (opener.startsWith('$$$')) return undefined;
  const closer = closerOf(opener);
  const isBlock = opener.startsWith('\\begin') || (/^[ \t]*\n/.test(rest) && startsLine(text, at));
  const [reach = ''] = rest.split(isBlock ? /^[ \t>]*```/m : /\n[ \t>]*(?:\n|```)/, 1);
  const end = reach.indexOf(closer);
  if (end < 0) {
    const hasBegun = isBlock || /\\\S|[_^]/.test(reach) || (opener !== '$$' && !reach.includes(']'));
    return hasBegun ? opener + reach.trimEnd() : undefined;
  }
  const tex = reach.slice(0, end);
  // Markdown's own way to write a citation's brackets.
  if (opener === '\\[' && /^[\d, –-]+$/.test(tex)) return undefined;
  return isBlock || opener === '\\(' || isTex(tex) ? opener + tex + closer : undefined;
}

const startsLine = (text: string, at: number) => /(^|\n)[ \t>*+\d.-]*$/.test(text.slice(Math.max(0, at - 40), at));

function inDollars(rest: string): string | undefined {
  const [, tex = '', closer] = /^((?:\\.|[^\\$`\n])*\\?)(\$(?!(?!th\b)[\w{(]))?/.exec(rest) ?? [];
  if (!closer) return tex === rest && /^\D.*(\\|[_^]\{)|^\\/.test(tex) ? `$${tex}` : undefined;
  const isPadded = tex.startsWith(' ');
  if (isPadded !== tex.endsWith(' ') || BETWEEN_SIGNS.test(tex)) return undefined;
  return isTex(tex) ? `$${tex}$` : undefined;
}

/** What to typeset, if the source is one whole formula. */
export function parseFormula(source: string): { tex: string; isDisplayed: boolean } | undefined {
  const [opener] = new RegExp(`^(?:${OPENER.source})`).exec(source) ?? [];
  if (!opener || source.length <= 2 * opener.length || !source.endsWith(closerOf(opener))) return undefined;
  const inner = opener.startsWith('\\begin') ? source : source.slice(opener.length, -opener.length);
  // In a quotation, each further line begins with its mark.
  const isQuoted = /\n/.test(source) && !/\n(?![ \t]*>)/.test(source);
  return { tex: isQuoted ? inner.replace(/\n[ \t>]*/g, '\n') : inner, isDisplayed: !['$', '\\('].includes(opener) };
}
