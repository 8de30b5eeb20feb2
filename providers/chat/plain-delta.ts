import { tryParseJson } from '../../src/support/json.ts';

// Nearly every chunk of an answer is a few characters of text, or of a call's arguments, among fields that say nothing
// new. Recognising one costs a fraction of parsing it. Whatever does not match exactly is parsed as usual.

const NULL_FIELD = String.raw`"\w+":null`;
const LABEL = String.raw`"(?:id|model|system_fingerprint|service_tier|obfuscation|provider|p)":"[^"\\]*"`;
const OUTER = String.raw`(?:${LABEL}|"object":"chat\.completion\.chunk"|"created":\d+|${NULL_FIELD})`;
const INNER = `(?:"index":0|"role":"assistant"|${NULL_FIELD})`;

const objectWith = (others: string, field: string) => String.raw`\{(?:${others},)*${field}(?:,${others})*\}`;

const STRING = String.raw`"(?!")([^"\\]*(?:\\.[^"\\]*)*)"`;
const ARGUMENTS = String.raw`"tool_calls":\[\{"index":(\d+),"function":\{"arguments":${STRING}\}\}\]`;
const DELTA = objectWith(INNER, `(?:"content":${STRING}|${ARGUMENTS})`);
const PLAIN_DELTA = new RegExp(
  `^${objectWith(OUTER, String.raw`"choices":\[${objectWith(INNER, `"delta":${DELTA}`)}\]`)}$`,
);

const LONGEST = 2000;

/** The text of a chunk that holds nothing else. With `call`, it is of the arguments of the call with that index. */
export function plainDeltaOf(data: string): { text: string; call?: number } | undefined {
  const match = data.length < LONGEST ? PLAIN_DELTA.exec(data) : null;
  const written = match?.[1] ?? match?.[3];
  const text = written?.includes('\\') ? tryParseJson(`"${written}"`) : written;
  return typeof text === 'string' ? { text, call: match?.[2] ? Number(match[2]) : undefined } : undefined;
}
