const PIECE_CHARS = 32_768;

export const isLarge = (value: unknown): boolean => remaining(value, PIECE_CHARS) < 0;

/** What is left of a budget of characters after this value. It stops counting once that is spent. */
function remaining(value: unknown, budget: number): number {
  if (typeof value === 'string') return budget - value.length;
  let left = budget - 8;
  if (typeof value !== 'object' || value === null) return left;
  for (const inner of Array.isArray(value) ? value : Object.values(value)) {
    left = remaining(inner, left);
    if (left < 0) break;
  }
  return left;
}

/** The text of `JSON.stringify` in bounded pieces, so that a slow reader never holds a copy of a long answer. */
export function* jsonPieces(value: unknown): Iterable<string> {
  if (!isLarge(value)) {
    yield JSON.stringify(value) ?? 'null';
  } else if (typeof value === 'string') {
    yield* stringPieces([value]);
  } else if (Array.isArray(value)) {
    for (const [at, item] of value.entries()) {
      yield at ? ',' : '[';
      yield* jsonPieces(item);
    }
    yield ']';
  } else {
    const fields = Object.entries(value as object).filter(([, field]) => field !== undefined);
    yield '{';
    for (const [at, [key, field]] of fields.entries()) {
      yield `${at ? ',' : ''}${JSON.stringify(key)}:`;
      yield* jsonPieces(field);
    }
    yield '}';
  }
}

/** The same for one string that is given in parts. */
export function* stringPieces(parts: Iterable<string>): Iterable<string> {
  // A surrogate pair that is split here comes out as two escapes, which is still that pair.
  const escaped = (text: string) => JSON.stringify(text).slice(1, -1);
  let held = '';
  yield '"';
  for (const part of parts) {
    for (let at = 0; at < part.length; at += PIECE_CHARS) {
      held += part.slice(at, at + PIECE_CHARS);
      if (held.length < PIECE_CHARS) continue;
      yield escaped(held);
      held = '';
    }
  }
  yield `${escaped(held)}"`;
}
