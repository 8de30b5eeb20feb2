import { createHash } from 'node:crypto';

export type JsonObject = Record<string, unknown>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** `undefined` where the text is not JSON. */
export function tryParseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A copy of the value as it would come back from JSON. A run must be the same before and after it is read from its log. */
export const asJson = (value: unknown): JsonObject => JSON.parse(JSON.stringify(value) ?? 'null');

/** The same text for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, inner: unknown) =>
    isObject(inner) ? Object.fromEntries(Object.entries(inner).sort(([a], [b]) => (a < b ? -1 : 1))) : inner,
  );
}

/** Whether two values would be written as the same JSON. A string or an object that they share costs nothing to compare. */
export function sameJson(one: unknown, other: unknown): boolean {
  if (one === other) return true;
  if (Array.isArray(one)) return Array.isArray(other) && one.length === other.length && beginsWith(other, one);
  if (!isObject(one) || !isObject(other)) return false;
  if (one.toJSON || other.toJSON) return JSON.stringify(one) === JSON.stringify(other);
  const keys = Object.keys(other);
  let at = 0;
  for (const key in one) if (key !== keys[at++] || !sameJson(one[key], other[key])) return false;
  return at === keys.length;
}

/** Whether a list has these items from `start` on, by `sameJson`. */
export function beginsWith(list: readonly unknown[], items: readonly unknown[], start = 0): boolean {
  if (start + items.length > list.length) return false;
  for (let at = 0; at < items.length; at++) if (!sameJson(items[at], list[start + at])) return false;
  return true;
}

export const hashOf = (value: unknown): string => createHash('sha256').update(canonicalJson(value)).digest('base64url');

export const MAX_JSON_DEPTH = 64;

/** Reads the text alone, so that a value which would overflow the stack of whatever walks it is never built. */
export const nestsTooDeep = (json: string): boolean => measureJson(json).depth > MAX_JSON_DEPTH;

/** How deep the text nests, and about how many values it holds. It stops at the first level too many. */
export function measureJson(json: string): { depth: number; values: number } {
  let [level, depth, values] = [0, 0, 0];
  for (let at = 0; at < json.length && depth <= MAX_JSON_DEPTH; at++) {
    const char = json[at];
    if (char === '"') at = endOfString(json, at);
    else if (char === '}' || char === ']') level--;
    else if (char === '{' || char === '[') depth = Math.max(depth, ++level);
    else if (char === ',') values++;
  }
  return { depth, values };
}

/** Just past the bracket that closes the one at `start`. What lies between need not be JSON. */
export function endOfJson(text: string, start: number): number | undefined {
  for (let at = start, level = 0; at < text.length; at++) {
    const char = text[at];
    if (char === '"') at = endOfString(text, at);
    else if (char === '{' || char === '[') level++;
    else if ((char === '}' || char === ']') && --level === 0) return at + 1;
  }
  return undefined;
}

function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at !== -1; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json[at - 1 - backslashes] === '\\') backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Follows own keys only, so that no path leads to a prototype. */
export function valueAt(root: unknown, path: readonly string[]): unknown {
  let value = root;
  for (const key of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, key)) return undefined;
    value = (value as JsonObject)[key];
  }
  return value;
}

/** The path that a JSON Pointer, such as `/items/0`, stands for. */
export function pointerPath(pointer: string): string[] {
  const keys = pointer ? pointer.replace(/^\//, '').split('/') : [];
  return keys.map((key) => key.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** A name as one step of a JSON pointer. */
export const pointerKey = (key: string): string => key.replaceAll('~', '~0').replaceAll('/', '~1');
