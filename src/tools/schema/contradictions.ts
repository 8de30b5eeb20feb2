import { canonicalJson, isObject, type JsonObject } from '../../support/json.ts';
import { quote } from '../../support/text.ts';
import { allowOverlap } from './dialects.ts';
import { typeNamed } from './keywords.ts';
import { MAX_CHAIN, type References, targetOf } from './references.ts';
import { asList, entriesOf, type Report } from './shape.ts';

// Slips that leave a schema valid, and let no value pass it. The tool behind such a schema works all the same.

const RANGES = [['minimum', 'maximum'], ...['Length', 'Items', 'Properties'].map((of) => [`min${of}`, `max${of}`])];

/** One open copy of each closed schema, so that a copy which refers to itself does not make another. */
const OPENED = new WeakMap<JsonObject, JsonObject>();

/** Loosens `schema`, the copy of `given`, in place. The schemas inside it are still as they were written. */
export function dropContradictions(
  schema: JsonObject,
  given: JsonObject,
  references: References,
  report: Report,
): void {
  dropOwnSlips(schema, report);
  reconcileType(
    schema,
    [references.follow(given), ...asList(schema.allOf).map((part) => references.follow(part))],
    report,
  );
  openParts(schema, references, report);
  // A discriminator chooses the branch, so the branches themselves often overlap.
  if (given.discriminator || hasTwins(asList(schema.oneOf).map((branch) => references.follow(branch))))
    allowOverlap(schema);
}

/** Those that can be seen without following a reference. */
function dropOwnSlips(schema: JsonObject, report: Report): void {
  for (const [least = '', most = ''] of RANGES) {
    if (!(Number(schema[least]) > Number(schema[most]))) continue;
    report.unchecked(`${least} is above ${most}`);
    delete schema[least];
    delete schema[most];
  }
  reconcileEnum(schema, report);
  admitRequired(schema, report);
}

function slipIn(schema: JsonObject): string | undefined {
  const causes: string[] = [];
  const note = (cause: string) => causes.push(cause);
  dropOwnSlips({ ...schema }, { fault: note, unchecked: note });
  return causes[0];
}

function isOfType(value: unknown, type: unknown): boolean {
  if (type === 'integer') return Number.isInteger(value);
  if (value === null) return type === 'null';
  return type === (Array.isArray(value) ? 'array' : typeof value);
}

function reconcileEnum(schema: JsonObject, report: Report): void {
  const { type, items = {} } = schema;
  const values = 'const' in schema ? [schema.const] : asList(schema.enum);
  const types = [type ?? []].flat();
  if (!type || values.length === 0 || values.some((value) => types.some((one) => isOfType(value, one)))) return;
  report.unchecked('none of the allowed values has the type');
  if (type === 'array' && schema.enum && isObject(items)) {
    schema.items = { enum: values, ...items };
    delete schema.enum;
  } else delete schema.type;
}

/** Earlier drafts ignore what stands beside a `$ref`, so generators put `type: object` there whatever it points to. */
function reconcileType(schema: JsonObject, parts: unknown[], report: Report): void {
  const kindsOf = (type: unknown) =>
    [type ?? []].flat().flatMap((name) => typeNamed(name)?.replace('integer', 'number') ?? []);
  const own = kindsOf(schema.type);
  const differs = (kinds: string[]) => kinds.length > 0 && !kinds.some((kind) => own.includes(kind));
  if (own.length === 0 || !parts.some((part) => isObject(part) && differs(kindsOf(part.type)))) return;
  report.unchecked('its type is not that of the schema which it takes in');
  delete schema.type;
}

function admitRequired(schema: JsonObject, report: Report): void {
  if (schema.additionalProperties !== false || schema.patternProperties) return;
  const properties = new Map(entriesOf(schema.properties));
  const missing = asList(schema.required)
    .map(String)
    .filter((name) => !properties.has(name));
  if (missing.length === 0) return;
  report.unchecked(`${missing.map(quote).join(', ')} is required, but is not among the properties`);
  schema.properties = Object.fromEntries([...properties, ...missing.map((name) => [name, {}])]);
}

/** Authors read `allOf` as inheritance, but `additionalProperties: false` in one part forbids the others' properties. */
function openParts(schema: JsonObject, references: References, report: Report): void {
  if (!Array.isArray(schema.allOf)) return;
  const namesIn = (part: unknown, seen = new Set<unknown>()): string[] => {
    if (!isObject(part) || seen.has(part) || seen.size > MAX_CHAIN) return [];
    seen.add(part);
    const inner = [references.target(part), ...asList(part.allOf)].flatMap((one) => namesIn(one, seen));
    return [...entriesOf(part.properties).map(([name]) => name), ...inner];
  };
  const names = namesIn(schema);
  const forbidsSome = (part: unknown): part is JsonObject =>
    isObject(part) &&
    part.additionalProperties === false &&
    !part.patternProperties &&
    names.some((name) => !Object.hasOwn(part.properties ?? {}, name));
  if (forbidsSome(schema)) {
    // This one sees through `allOf`.
    schema.unevaluatedProperties = false;
    delete schema.additionalProperties;
  }
  schema.allOf = schema.allOf.map((given) => {
    const part = references.follow(given);
    if (!forbidsSome(part)) return given;
    report.unchecked('one part of allOf forbids the properties of another');
    const opened = OPENED.get(part) ?? { ...part, additionalProperties: undefined };
    OPENED.set(part, opened);
    return part === given ? opened : references.to(opened, String(given.$ref));
  });
}

/** Whatever fits one of two equal branches fits both, which `oneOf` refuses. */
function hasTwins(branches: unknown[]): boolean {
  const rules = branches.map((branch) =>
    canonicalJson(entriesOf(branch).filter(([key]) => !/^(title|description|examples?|default|x-.*)$/.test(key))),
  );
  return new Set(rules).size < rules.length;
}

/** Why no arguments can pass this mended schema, if that is plain to see. Its references lead into `whole`. */
export function whyUncallable(root: JsonObject, whole = root): string | undefined {
  const seen = new Set<unknown>();
  const causeIn = (schema: unknown, path: string): string | undefined => {
    const nothingFits = `no value fits ${path || 'its schema'}`;
    if (schema === false) return nothingFits;
    if (!isObject(schema) || seen.has(schema) || seen.size > MAX_CHAIN) return undefined;
    seen.add(schema);
    const { type = 'object', not } = schema;
    if (not === true || (isObject(not) && Object.keys(not).length === 0)) return nothingFits;
    const slip = slipIn(schema);
    if (slip) return `${nothingFits}: ${slip}`;
    if (!path && ![type].flat().includes('object')) return `they must describe an object, not ${JSON.stringify(type)}`;
    const required = new Set(type === 'object' ? asList(schema.required) : []);
    const parts = [typeof schema.$ref === 'string' ? targetOf(whole, schema.$ref) : true, ...asList(schema.allOf)];
    return [
      ...parts.map((part) => causeIn(part, path)),
      ...entriesOf(schema.properties).map(([name, inner]) => required.has(name) && causeIn(inner, `${path}/${name}`)),
    ].find((cause): cause is string => Boolean(cause));
  };
  return causeIn(root, '');
}
