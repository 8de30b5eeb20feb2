export type Redact = (text: string) => string;

/** A regular expression can only be so long. Of a longer secret, each part is blanked by itself. */
const MAX_WHOLE_CHARS = 2000;
/** Also how a key in PEM is found after it has been indented, or printed line by line. */
const PARTS = /\S{20,2000}/gu;

const MIN_CREDENTIAL_CHARS = 6;
/** JSON within JSON doubles its backslashes each time. This allows for four layers. */
const ESCAPES = '\\\\{1,15}';
const ESCAPE_LETTERS: Record<string, string> = { '\n': 'n', '\r': 'r', '\t': 't', '\b': 'b', '\f': 'f' };
const ENTITIES: Record<string, string> = { '&': 'amp', '<': 'lt', '>': 'gt', '"': 'quot', "'": 'apos' };

/**
 * Puts the mark in place of each secret. What a tool returns may have been encoded before it reaches us,
 * so a secret is also found as JSON, a URL, a form or HTML would spell it.
 */
export function redactor(secrets: string[], mark: string): Redact {
  // The longest first, so that a secret which holds another goes whole.
  const pieces = [...new Set(secrets.flatMap(piecesOf))].sort((a, b) => b.length - a.length);
  const blanks = pieces.map((piece) => blanking(piece, mark));
  return (text) => blanks.reduce((rest, blank) => blank(rest), text);
}

/** For what was sent as a credential. Blanking a shorter value would garble ordinary text. */
export function credentialRedactor(values: (string | undefined)[], mark: string): Redact {
  const secrets = values.flatMap((value) => (value && value.length >= MIN_CREDENTIAL_CHARS ? value : []));
  return redactor(secrets, mark);
}

/** No encoding changes letters and digits, so a text that lacks the longest row of them needs no closer look. */
function blanking(secret: string, mark: string): Redact {
  const row = secret.split(/[^A-Za-z\d]+/).reduce((longest, each) => (each.length > longest.length ? each : longest));
  let pattern: RegExp | undefined;
  return (text) => {
    if (!text.includes(row)) return text;
    pattern ??= patternOf(secret);
    return text.replace(pattern, () => mark);
  };
}

function piecesOf(secret: string): string[] {
  const parts = secret.match(PARTS) ?? [];
  if (secret.length > MAX_WHOLE_CHARS) return parts;
  return secret.includes('\n') ? [secret, ...parts] : [secret];
}

function patternOf(secret: string): RegExp {
  // A row of backslashes is taken as one, or there would be too many ways to share a longer row out among them.
  return new RegExp(secret.replace(/\\+|[^A-Za-z\d]/gu, spellingsOf), 'g');
}

function spellingsOf(row: string): string {
  const [character = ''] = row;
  const units = character.split('').map((unit) => unit.charCodeAt(0));
  const point = character.codePointAt(0) ?? 0;
  const encoded = [
    units.map((unit) => `${ESCAPES}u${eitherCase(unit, 4)}`).join(''),
    [...Buffer.from(character)].map((byte) => `%(?:25)?${eitherCase(byte, 2)}`).join(''),
    `&(?:#0*${point}|#x0*${eitherCase(point, 1)}|${ENTITIES[character] ?? '(?!)'});`,
    ...(character in ESCAPE_LETTERS ? [ESCAPES + ESCAPE_LETTERS[character]] : []),
    ...(character === ' ' ? ['\\+'] : []),
  ].join('|');
  if (character === '\\') return `(?:(?:${encoded}){${row.length}}|\\\\{${row.length},${16 * row.length}})`;
  const itself = units.map((unit) => `\\u${hex(unit, 4)}`).join('');
  return `(?:${encoded}|(?:${ESCAPES})?${itself})`;
}

const hex = (value: number, digits: number) => value.toString(16).padStart(digits, '0');

const eitherCase = (value: number, digits: number) =>
  hex(value, digits).replace(/[a-f]/g, (letter) => `[${letter}${letter.toUpperCase()}]`);
