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
