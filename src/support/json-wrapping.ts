import { tryParseExact } from './exact-json.ts';
import { isObject, type JsonObject } from './json.ts';

const MAX_WRAPPING_CHARS = 200;
const PIECE = '(?:\\s|`{3,}(?!`)(?:json[c5]?|javascript|js)?|`(?!`)|<(?!example)[^<>{]*>)';
const BEFORE = new RegExp(`^${PIECE}*`, 'i');
const AFTER = new RegExp(`${PIECE}*$`, 'i');

/** The text without the code fences, tags and control tokens at its two ends. They need not come in pairs. */
export function withoutWrapping(text: string): string {
  const trimmed = text.trim();
  const rest = trimmed.slice(BEFORE.exec(trimmed.slice(0, MAX_WRAPPING_CHARS))?.[0].length);
  return rest.slice(0, rest.length - (AFTER.exec(rest.slice(-MAX_WRAPPING_CHARS))?.[0].length ?? 0));
}

/** Takes off wrapping and layers of encoding. It never adds to the text, so half an object stays unreadable. */
export function objectWithin(text: string): { args: JsonObject; json: string } | undefined {
  const json = withoutWrapping(text);
  const value = tryParseExact(json);
  if (typeof value === 'string') return objectWithin(value);
  const args = Array.isArray(value) && value.length === 1 ? value[0] : value;
  return isObject(args) ? { args, json } : undefined;
}
