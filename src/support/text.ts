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

/** A sentence that offers the known name nearest to a mistyped one; empty when there are none. */
export function suggestion(typed: string, known: Iterable<string>): string {
  const bare = (name: string) => name.slice(0, 64).toLowerCase().replace(/[_-]/g, '');
  let nearest: string | undefined;
  let least = Infinity;
  for (const name of known) {
    const edits = distance(bare(typed), bare(name));
    if (edits < least) [nearest, least] = [name, edits];
  }
  return nearest === undefined ? '' : ` The nearest is ${quote(nearest)}.`;
}

export function anyOf(patterns: readonly string[]): (name: string) => boolean {
  const matchers = patterns.map(matcher);
  return (name) => matchers.some((matches) => matches(name));
}
