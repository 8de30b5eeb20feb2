// A value is written for a shell, and then delivered by something else. `docker run --env-file` keeps its quotes and
// its comment, systemd keeps the comment, and neither they nor `.env` fill in a reference to another variable.

const QUOTED = /^(["'])((?:(?!\1).)*)\1$/s;

/** Each is narrow enough to pass a random password that merely has a `$` or a `%` in it. */
const REFERENCES = [
  /\$\{[A-Za-z_][\w.]*([:?+=-][^}]*)?\}/,
  /\$\{\{.*\}\}|\{\{ .* \}\}|^\{\{.*\}\}$/,
  /\$\(([A-Z_][A-Z\d_]*|[\w/.<-]+ .*)\)|^\$\(.*\)$|^`.*`$/,
  /^\$([A-Z_][A-Z\d_]*|[a-z_]+|env:\w+)$|\$[A-Z][A-Z\d]*(_[A-Z\d]+)+\b/,
  /^%[A-Za-z_]\w*%$/,
];

const STRAY_QUOTE = 'starts with a quotation mark. Write the value without quotes.';

/** Trimmed, and without the quotes around it. */
export function unquoted(value: string): string {
  const inner = QUOTED.exec(value.trim())?.[2];
  return inner === undefined ? value.trim() : unquoted(inner);
}

/** Values that `.env` has given. Their quotes and comments have been read there, so what is left is meant. */
const parsedValues = new Set<string>();

export const noteParsed = (value: string): void => void parsedValues.add(value);

/** Why a value cannot be the one that was meant. It does not repeat the value, which may be a secret. */
export function deliveryFault(delivered: string): string | undefined {
  const value = unquoted(delivered);
  if (REFERENCES.some((reference) => reference.test(value)))
    return 'holds a reference to a variable or a command, which nothing has filled in. Write the value itself.';
  if (/^(\\["']|[“‘„])/.test(value)) return STRAY_QUOTE;
  if (value !== delivered.trim() || parsedValues.has(delivered)) return undefined;
  if (/(^|\s)#(\s|$)|^["'].*["']\s+#/.test(value))
    return 'ends in a comment. Put that on a line of its own, or, if the # is part of the value, put the value in quotes.';
  return /^["']/.test(value) ? STRAY_QUOTE : undefined;
}
