import { distance } from 'fastest-levenshtein';

/** The first `length` characters, or one fewer where that would split a surrogate pair. */
export function head(text: string, length: number): string {
  const last = text.charCodeAt(length - 1);
  return text.slice(0, last >= 0xd800 && last <= 0xdbff && length > 1 ? length - 1 : length);
}

/** For repeating a caller's or a model's words in a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${head(text, 80)}…` : text);
}

/** A predicate for a name pattern in which `*` stands for anything. No regular expression, so it cannot backtrack. */
export function matcher(pattern: string): (name: string) => boolean {
  const [first = '', ...middle] = pattern.split('*');
  const last = middle.pop();
  if (last === undefined) return (name) => name === pattern;
  return (name) => {
    if (!name.startsWith(first) || !name.endsWith(last)) return false;
    let at = first.length;
    for (const part of middle) {
      at = name.indexOf(part, at);
      if (at === -1) return false;
      at += part.length;
    }
    return at <= name.length - last.length;
  };
}

export function anyOf(patterns: readonly string[]): (name: string) => boolean {
  const matchers = patterns.map(matcher);
  return (name) => matchers.some((matches) => matches(name));
}

/** A sentence that offers the known name nearest to a mistyped name or pattern; empty when none is near. */
export function suggestion(typed: string, known: Iterable<string>): string {
  const bare = (name: string) => name.slice(0, 64).toLowerCase().replace(/[_-]/g, '');
  const [start = '', ...later] = bare(typed).split('*');
  const end = later.at(-1);
  const written = start + (end ?? '');
  let nearest: string | undefined;
  let least = Infinity;
  for (const name of known) {
    const whole = bare(name);
    const compared = end === undefined ? whole : whole.slice(0, start.length) + whole.slice(whole.length - end.length);
    const edits = distance(written, compared);
    if (edits < least && isNear(written, compared, edits)) [nearest, least] = [name, edits];
  }
  return nearest === undefined ? '' : ` The nearest is ${quote(nearest)}.`;
}

/** A slip in about a third of the letters, or a word too many or too few, as in `refund` for `orders.refund`. */
function isNear(a: string, b: string, edits: number): boolean {
  const [short, long] = a.length < b.length ? [a, b] : [b, a];
  if ((short.length >= 2 && long.startsWith(short)) || (short.length >= 4 && long.endsWith(short))) return true;
  return edits < short.length && edits <= Math.ceil(short.length / 3);
}

/** With one underscore for each run of what is no letter or digit. */
export const asWord = (text: string): string => text.replace(/\W+/g, '_').replace(/^_|_$/g, '');

/** `wanted`, or `wanted_2` and so on where that is taken. */
export function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  let name = wanted;
  for (let count = 2; isTaken(name); count++) name = `${wanted}_${count}`;
  return name;
}

/** A free name, which is taken from then on. */
export function claimName(wanted: string, taken: Set<string>): string {
  const name = freeName(wanted, (candidate) => taken.has(candidate));
  taken.add(name);
  return name;
}
