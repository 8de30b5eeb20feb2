import { randomUUID } from 'node:crypto';
import { visit } from 'jsonc-parser';
import { canonicalJson, isObject, nestsTooDeep } from './json.ts';

// JSON in which an integer too long for a double is a bigint. Node 20 can neither read nor write a number's own
// digits, so they cross `JSON.parse` and `JSON.stringify` as strings, with a mark that no outsider can know.

const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, 'g');

/** Throws as `JSON.parse` does, and at an integer beyond the range of a double. */
export function parseExact(json: string): unknown {
  const value: unknown = JSON.parse(json);
  if (!/[\d.]{16}/.test(json)) return value;
  let marked = '';
  let from = 0;
  for (const { at, literal } of numbersIn(json)) {
    const integer = longInteger(literal);
    if (integer === undefined) continue;
    marked += `${json.slice(from, at)}"${MARK}${integer}"`;
    from = at + literal.length;
  }
  if (!marked) return value;
  return mapLeaves(JSON.parse(marked + json.slice(from)), (leaf) =>
    typeof leaf === 'string' && leaf.startsWith(MARK) ? BigInt(leaf.slice(MARK.length)) : leaf,
  );
}

/** `undefined` where the text is not JSON, or nests too deep. */
export function tryParseExact(text: string): unknown {
  try {
    return nestsTooDeep(text) ? undefined : parseExact(text);
  } catch {
    return undefined;
  }
}

export const stringifyExact = (value: unknown): string => unmarkIntegers(JSON.stringify(markIntegers(value)));

export const canonicalExact = (value: unknown): string => unmarkIntegers(canonicalJson(markIntegers(value)));

/** For a value that other code will write as JSON. `unmarkIntegers` then mends that text. */
export const markIntegers = (value: unknown): unknown =>
  mapLeaves(value, (leaf) => (typeof leaf === 'bigint' ? { toJSON: () => `${MARK}${leaf}` } : leaf));

export const unmarkIntegers = (json: string): string => (json.includes(MARK) ? json.replace(MARKED, '$1') : json);

/** For code that knows no bigints. */
export const integersAsStrings = (value: unknown): unknown =>
  mapLeaves(value, (leaf) => (typeof leaf === 'bigint' ? String(leaf) : leaf));

/** Each number as it is written. */
export function numbersIn(json: string): { at: number; literal: string }[] {
  const numbers: { at: number; literal: string }[] = [];
  visit(json, {
    onLiteralValue(value, at, length) {
      if (typeof value === 'number') numbers.push({ at, literal: json.slice(at, at + length) });
    },
  });
  return numbers;
}

/** The digits that a double prints, without an exponent. */
export const digitsOf = (number: number): string => number.toLocaleString('en', { useGrouping: false });

function longInteger(literal: string): bigint | undefined {
  const number = Number(literal);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return undefined;
  if (!Number.isFinite(number)) throw new RangeError('a number is too large');
  const [, whole = '', fraction = '', exponent] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(literal) ?? [];
  const places = Number(exponent ?? 0);
  if (places < 0 || /[1-9]/.test(fraction.slice(places))) return undefined;
  const integer = BigInt(whole + fraction.slice(0, places).padEnd(places, '0'));
  // 6.022e23 is a measure, and loses nothing.
  return exponent && digitsOf(number) === String(integer) ? undefined : integer;
}

/** Replaces what is neither an array nor a plain object. A part in which nothing changes is not copied. */
export function mapLeaves(
  value: unknown,
  replace: (leaf: unknown, path: readonly string[]) => unknown,
  path: string[] = [],
): unknown {
  const isPlain = isObject(value) && Object.getPrototypeOf(value) === Object.prototype;
  if (!isPlain && !Array.isArray(value)) return replace(value, path);
  const entries = Object.entries(value);
  let changed = false;
  for (const entry of entries) {
    const [key, inner] = entry;
    path.push(key);
    entry[1] = mapLeaves(inner, replace, path);
    path.pop();
    changed ||= entry[1] !== inner;
  }
  if (!changed) return value;
  return isPlain ? Object.fromEntries(entries) : entries.map(([, inner]) => inner);
}
