// Nearly every chunk of an answer is a few characters of text among fields that say nothing new. Recognising one
// costs a fraction of parsing it. Whatever does not match exactly, an escape included, is parsed as usual.

const NULL_FIELD = String.raw`"\w+":null`;
const LABEL = String.raw`"(?:id|model|system_fingerprint|service_tier|obfuscation|provider|p)":"[^"\\]*"`;
const OUTER = String.raw`(?:${LABEL}|"object":"chat\.completion\.chunk"|"created":\d+|${NULL_FIELD})`;
const INNER = `(?:"index":0|"role":"assistant"|${NULL_FIELD})`;

const objectWith = (others: string, field: string) => String.raw`\{(?:${others},)*${field}(?:,${others})*\}`;

const DELTA = objectWith(INNER, String.raw`"content":"([^"\\]+)"`);
const PLAIN_TEXT = new RegExp(
  `^${objectWith(OUTER, String.raw`"choices":\[${objectWith(INNER, `"delta":${DELTA}`)}\]`)}$`,
);

const LONGEST = 2000;

/** The text of a chunk that holds nothing else. */
export function plainTextOf(data: string): string | undefined {
  return data.length < LONGEST ? PLAIN_TEXT.exec(data)?.[1] : undefined;
}
