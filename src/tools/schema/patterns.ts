// Schemas carry the regular expressions of whatever language their server is written in. Some of those do not compile
// in JavaScript. Others compile and mean something else, as `\A` and `[[:alpha:]]` do.

/** `foreign`: it has no equal in JavaScript. `broken`: it is a regular expression in no language. */
export type Translation = { pattern: string } | { failure: 'foreign' | 'broken' };

/** Reading a pattern can take time by the square of its length. */
const MAX_TRANSLATED_CHARS = 10_000;

class Foreign extends Error {}

const NAMED_CLASSES = new Map(
  Object.entries({
    alnum: 'a-zA-Z0-9',
    alpha: 'a-zA-Z',
    ascii: '\\x00-\\x7f',
    blank: ' \\t',
    cntrl: '\\x00-\\x1f\\x7f',
    digit: '0-9',
    graph: '!-~',
    lower: 'a-z',
    print: ' -~',
    punct: '!-/:-@\\[-`{-~',
    space: '\\s',
    upper: 'A-Z',
    word: '\\w',
    xdigit: '0-9a-fA-F',
  }),
);

const ESCAPE = String.raw`\\(?:[pPxu]\{[^{}]*\}|[pP]\w|x\p{AHex}{2}|u\p{AHex}{4}|U\p{AHex}{8}|c[A-Z]|k<\w+>|.)`;
const QUOTED = String.raw`\\Q.*?(?:\\E|$)`;
const POSIX_CLASS = String.raw`\[:\^?[a-z]+:\]`;
// Elsewhere a `]` that comes first is a member. JavaScript's own `[^]` is told from that by having no later end.
const CLASS = String.raw`\[\^?(?:\](?=(?:\\.|[^\\[\]])*\]))?(?:${POSIX_CLASS}|\\.|[^\\\]])*\]`;
const GROUP = String.raw`\((?:\?(?:#[^)]*\)|P=\w+\)|P?<\w+>|'\w+'|<?[=!]|>|[a-zA-Z]*(?:-[a-z]+)?[:)])|[?*])?`;
const QUANTIFIER = String.raw`(?:[*+?]|\{(?:\d+,?\d*|,\d+)\})[+?]?`;
const TOKEN = new RegExp([QUOTED, ESCAPE, CLASS, GROUP, QUANTIFIER, '.'].join('|'), 'gsu');
const MEMBER = new RegExp([POSIX_CLASS, ESCAPE, '.'].join('|'), 'gsu');
// As PHP, Ruby and JavaScript write a literal. Without an anchor, the slashes may be a path's.
const DELIMITED = /^\/((?:\^|\\A).*|.*(?:\$|\\[zZ]))\/([gimsux]*)$/s;

/** The same pattern for JavaScript. One that needs no change gets none. */
export function translatePattern(given: string): Translation {
  const [, source = given, flags = ''] = DELIMITED.exec(given) ?? [];
  // Under the Unicode flag, what other languages mean otherwise is an error.
  if (source === given && compiles(given, 'u')) return { pattern: given };
  try {
    const pattern = source.length > MAX_TRANSLATED_CHARS ? given : translate(source, flags);
    if (compiles(pattern, 'u')) return { pattern };
  } catch (error) {
    if (error instanceof Foreign) return { failure: 'foreign' };
    throw error;
  }
  // Octal escapes and the like compile only without the Unicode flag, under which `\p` is a letter.
  if (!compiles(source, '')) return { failure: 'broken' };
  return flags || /\\[pPAZzQ]|\[:/.test(source) ? { failure: 'foreign' } : { pattern: source };
}

export function compiles(pattern: string, flags: string): boolean {
  try {
    return Boolean(new RegExp(pattern, flags));
  } catch {
    return false;
  }
}

function translate(source: string, outermost: string): string {
  let [result, flags, inComment, hasInnerBracket] = ['', outermost, false, false];
  const outerFlags: string[] = [];
  for (const [token] of source.matchAll(TOKEN)) {
    if (flags.includes('x') && (inComment || /^[\s#]$/.test(token))) {
      inComment = (inComment || token === '#') && !token.includes('\n');
      continue;
    }
    const [, on, off = '', end] = /^\(\?([a-zA-Z]*)(?:-([a-z]+))?([:)])$/.exec(token) ?? [];
    if (token.startsWith('(') && !token.endsWith(')')) outerFlags.push(flags);
    if (token === ')') flags = outerFlags.pop() ?? flags;
    // A class within a class, as Java and .NET have them, has left its second bracket behind.
    if (token === ']' && hasInnerBracket) throw new Foreign();
    hasInnerBracket ||= /^\[.*(?<!\\)\[(?!:)/s.test(token);
    if (on === undefined) result += translateToken(token, flags);
    else {
      if (/[^imsx]/.test(on)) throw new Foreign();
      flags = [...flags, ...on].filter((flag) => !off.includes(flag)).join('');
      if (end === ':') result += '(?:';
    }
  }
  return result;
}

function translateToken(token: string, flags: string): string {
  if (token.startsWith('\\Q'))
    return [...token.slice(2).replace(/\\E$/, '')].map((char) => literal(char, flags)).join('');
  // A letter that is given by its code, or by a reference to a group, cannot be written out in both cases.
  if (flags.includes('i') && /^(\\([1-9kuU]|x[^0-3])|\(\?P=)/.test(token)) throw new Foreign();
  if (token === '\\A') return '^';
  if (token === '\\z' || token === '\\Z') return '$';
  if (/^\\[pP]/.test(token)) {
    const members = property(token, flags);
    return members.startsWith('\\') && !members.includes('-') ? members : `[${members}]`;
  }
  if (/^\\./s.test(token)) return escaped(token);
  if (/^\[./s.test(token)) return characterClass(token, flags);
  if (token.startsWith('(')) return group(token);
  // Possessive quantifiers and atomic groups are there for speed, so the plain ones take their place.
  if (/^([*+?]|\{.)/.test(token)) return token.replace('{,', '{0,').replace(/(?<=.)\+$/, '');
  if (token === '.') return flags.includes('s') ? '[\\s\\S]' : token;
  if (token === '^') return flags.includes('m') ? '(?<=^|\\n)' : token;
  if (token === '$') return flags.includes('m') ? '(?=$|\\n)' : token;
  return '|)[\\'.includes(token) ? token : literal(token, flags);
}

function group(opening: string): string {
  if (opening === '(?' || opening === '(*') throw new Foreign();
  if (opening.startsWith('(?#')) return '';
  return opening
    .replace('(?>', '(?:')
    .replace(/^\(\?P=(\w+)\)/, '\\k<$1>')
    .replace(/^\(\?P?[<'](\w+)[>']/, '(?<$1>');
}

const casesOf = (char: string) =>
  [...new Set([char, char.toLowerCase(), char.toUpperCase()])].filter((form) => form.length === char.length);

function literal(char: string, flags: string): string {
  const cases = flags.includes('i') ? casesOf(char) : [];
  return cases.length > 1 ? `[${cases.join('')}]` : char.replace(/[$()*+.?[\\\]^{|}]/, '\\$&');
}

function escaped(token: string): string {
  const code = /^\\(?:x\{(\w+)\}|U(\w{8}))$/.exec(token);
  if (code) return `\\u{${code[1] ?? code[2]}}`;
  if (token === '\\a') return '\\x07';
  if (token === '\\e') return '\\x1b';
  if (/^\\([bBdDfnrsStvwW\d$()*+./?[\\\]^{|}]$|[cxuk].)/.test(token)) return token;
  if (/^\\[a-z]/i.test(token)) throw new Foreign();
  // A needless escape, which the Unicode flag forbids.
  return token.slice(1);
}

/** `\p{…}` as members of a class. */
function property(token: string, flags: string): string {
  const name = token.slice(2).replace(/^\{(?:Is)?(.*)\}$/, '$1');
  const known = [name, `Script=${name}`].find((candidate) => compiles(`\\p{${candidate}}`, 'u'));
  if (known && !(flags.includes('i') && /^(L[lu]|Lower|Upper)/.test(known))) return `${token.slice(0, 2)}{${known}}`;
  if (known || token.startsWith('\\P')) throw new Foreign();
  return namedClass(name.toLowerCase(), flags);
}

function namedClass(name: string, flags: string): string {
  const members = NAMED_CLASSES.get(flags.includes('i') ? name.replace(/lower|upper/, 'alpha') : name);
  if (!members) throw new Foreign();
  return members;
}

function characterClass(token: string, flags: string): string {
  if (token.includes('&&')) throw new Foreign();
  const opening = token.startsWith('[^') ? '[^' : '[';
  const given = token.slice(opening.length, -1).match(MEMBER) ?? [];
  const isSet = (member = '') => /^(\\[dDsSwWpP]|\[:)/.test(member);
  const members = given.map((member, at) => {
    if (member.startsWith('[:')) return namedClass(member.slice(2, -2), flags);
    if (/^\\[pP]/.test(member)) return property(member, flags);
    if (member.startsWith('\\')) return member === '\\-' ? member : escaped(member);
    const isInside = at > 0 && at < given.length - 1;
    // In `[\w-.]` the hyphen makes no range.
    if (member === '-' && isInside && (isSet(given[at - 1]) || isSet(given[at + 1]))) return '\\-';
    return member === ']' ? '\\]' : member;
  });
  const otherCases = flags.includes('i') ? otherCasesIn(members.join('')) : '';
  return `${opening}${otherCases ? members.join('').replace(/(?<!\\)-$/, '\\-') : members.join('')}${otherCases}]`;
}

/** The letters that a class gains when case is ignored. */
function otherCasesIn(members: string): string {
  if (/(?!\p{ASCII})\p{Cased}|\\u/u.test(members) || !compiles(`[${members}]`, 'u')) throw new Foreign();
  const [exact, folded] = [new RegExp(`[${members}]`, 'u'), new RegExp(`[${members}]`, 'iu')];
  const alphabet = 'abcdefghijklmnopqrstuvwxyz';
  const gained = [...alphabet, ...alphabet.toUpperCase()].filter((char) => folded.test(char) && !exact.test(char));
  return gained.join('').replace(alphabet, 'a-z').replace(alphabet.toUpperCase(), 'A-Z');
}
