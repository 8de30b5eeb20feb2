import { isObject, type JsonObject } from '../../support/json.ts';
import { quote } from '../../support/text.ts';
import { entriesOf, type Report } from './shape.ts';

// The keywords that hold no schema.

/** Each type, and the names that programming languages and API generators have for it. */
const TYPES: [string, RegExp][] = [
  ['string', /^(str(ing)?|file|date|date-?time|uuid)$/i],
  ['integer', /^(integer|u?int(8|16|32|64)?|long)$/i],
  ['number', /^(number|float(32|64)?|double|decimal)$/i],
  ['boolean', /^bool(ean)?$/i],
  ['array', /^(array|list|tuple)$/i],
  ['object', /^(object|dict|map)$/i],
  ['null', /^(null|none)$/i],
];

export const typeNamed = (name: unknown) => TYPES.find(([, names]) => names.test(String(name)))?.[0];

const isText = (value: unknown) => typeof value === 'string';
const isNames = (value: unknown) => Array.isArray(value) && value.every(isText);

/** No check is lost with these. */
const ANNOTATION = /^(title|description|\$comment|content(Encoding|MediaType)|deprecated|readOnly|writeOnly)$/;

const RULES: [keywords: RegExp, expected: string, fits: (value: unknown) => boolean][] = [
  [/^(title|description|format|pattern|\$comment|content(Encoding|MediaType))$/, 'a string', isText],
  [/^(minimum|maximum|exclusiveM(in|ax)imum)$/, 'a number', Number.isFinite],
  [/^multipleOf$/, 'a number above 0', (value) => typeof value === 'number' && value > 0],
  [/^m(in|ax)(Length|Items|Properties|Contains)$/, 'a count', (value) => Number.isInteger(value) && Number(value) >= 0],
  [/^(uniqueItems|deprecated|readOnly|writeOnly|nullable)$/, 'true or false', (value) => typeof value === 'boolean'],
  [/^enum$/, 'a list of at least one value', (value) => Array.isArray(value) && value.length > 0],
  [/^required$/, 'a list of names', isNames],
  [
    /^dependentRequired$/,
    'lists of names',
    (value) => isObject(value) && entriesOf(value).every(([, v]) => isNames(v)),
  ],
];

/** Drops, in place, each keyword whose value is of the wrong kind. */
export function mendKeywords(schema: JsonObject, report: Report): void {
  for (const [key, value] of Object.entries(schema)) {
    const [, expected, fits] = RULES.find(([keywords]) => keywords.test(key)) ?? [];
    if (!fits || fits(value)) continue;
    if (!ANNOTATION.test(key)) report.fault(`${key} must be ${expected}`);
    delete schema[key];
  }
  for (const key of ['enum', 'required']) if (Array.isArray(schema[key])) schema[key] = [...new Set(schema[key])];
  if ('type' in schema) mendType(schema, report);
}

function mendType(schema: JsonObject, report: Report): void {
  const names = [schema.type].flat();
  const unknown = names.find((name) => !typeNamed(name));
  if (names.length === 0 || unknown !== undefined) {
    if (unknown !== 'any') report.fault(`${isText(unknown) ? quote(unknown) : 'this'} is not a type`);
    delete schema.type;
  } else schema.type = Array.isArray(schema.type) ? [...new Set(names.map(typeNamed))] : typeNamed(schema.type);
}
