import { isObject, type JsonObject } from '../../support/json.ts';
import { typeNamed } from './keywords.ts';
import { asList, entriesOf } from './shape.ts';

// Says in JSON Schema 2020-12 what earlier drafts and OpenAPI say in their own words. `$schema` is too often absent or
// wrong to go by, and no keyword here means two things.

/** Identifiers have done their work once the references are resolved. `$async` would make the check a promise. */
const SPENT = /^(discriminator|\$?id|\$(schema|anchor|async|vocabulary|(dynamic|recursive)(Anchor|Ref)))$/;

const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

const SINCE_DRAFT_7 =
  /^(prefixItems|m(in|ax)Contains|unevaluated(Items|Properties)|dependent(Required|Schemas)|contentSchema)$/;

/** 2019-09 counts, because configs exist that were only ever checked against draft 7 under that label. */
export const isEarlierDraft = ({ $schema }: JsonObject): boolean => /draft-0|2019/.test(String($schema));

/** A copy of one schema, as a validator of draft 7 reads it. */
export const withoutNewerKeywords = (schema: JsonObject): JsonObject =>
  Object.fromEntries(Object.entries(schema).filter(([key]) => !SINCE_DRAFT_7.test(key)));

/** Many serialisers write null for whatever is not set, and code writes an infinite bound for none. */
function isSet(key: string, value: unknown): boolean {
  if (value === null) return /^(const|default)$/.test(key);
  return value !== undefined && value !== (/min/i.test(key) ? -Infinity : Infinity);
}

/** A copy of one schema, without the schemas inside it being touched. */
export function modernise(given: JsonObject): JsonObject {
  const schema = Object.fromEntries(
    Object.entries(given).filter(([key, value]) => isSet(key, value) && !SPENT.test(key)),
  );
  moderniseBounds(schema);
  moderniseArray(schema);
  moderniseObject(schema);
  moderniseDraft3(schema);
  if (!Array.isArray(schema.examples)) delete schema.examples;
  return schema;
}

function take(schema: JsonObject, key: string): unknown {
  const value = schema[key];
  delete schema[key];
  return value;
}

function alsoRequire(schema: JsonObject, ...parts: unknown[]): void {
  schema.allOf = [...asList(schema.allOf), ...parts];
}

/** Makes `anyOf` of `oneOf`. */
export function allowOverlap(schema: JsonObject): void {
  const anyOf = take(schema, 'oneOf');
  if (anyOf && schema.anyOf) alsoRequire(schema, { anyOf });
  else if (anyOf) schema.anyOf = anyOf;
}

function moderniseBounds(schema: JsonObject): void {
  for (const [flag, bound] of BOUNDS)
    if (typeof schema[flag] === 'boolean' && take(schema, flag) && bound in schema) schema[flag] = take(schema, bound);
}

function moderniseArray(schema: JsonObject): void {
  const rest = take(schema, 'additionalItems');
  if (!Array.isArray(schema.items)) return;
  const tuple = asList(take(schema, 'items'));
  if (tuple.length > 0) schema.prefixItems = tuple;
  if (rest !== undefined) schema.items = rest;
}

function moderniseObject(schema: JsonObject): void {
  // Draft 3 has each property say for itself that it is required.
  if (typeof schema.required === 'boolean') delete schema.required;
  const flagged = entriesOf(schema.properties).filter(
    ([, property]) => isObject(property) && property.required === true,
  );
  if (flagged.length > 0) schema.required = [...asList(schema.required), ...flagged.map(([name]) => name)];
  for (const [name, needs] of entriesOf(take(schema, 'dependencies'))) {
    const isSchema = isObject(needs) || typeof needs === 'boolean';
    const key = isSchema ? 'dependentSchemas' : 'dependentRequired';
    schema[key] = Object.fromEntries([...entriesOf(schema[key]), [name, isSchema ? needs : [needs].flat()]]);
  }
}

function moderniseDraft3(schema: JsonObject): void {
  const branches = (types: unknown) => [types].flat().map((type) => (isObject(type) ? type : { type }));
  if (typeof schema.divisibleBy === 'number') schema.multipleOf = take(schema, 'divisibleBy');
  // Later drafts leave these words free for other uses.
  const bases = [take(schema, 'extends')].flat().filter(isObject);
  if (bases.length > 0) alsoRequire(schema, ...bases);
  if ([schema.disallow].flat().every((type) => isObject(type) || typeNamed(type)))
    alsoRequire(schema, { not: { anyOf: branches(take(schema, 'disallow')) } });
  if (asList(schema.type).some(isObject)) alsoRequire(schema, { anyOf: branches(take(schema, 'type')) });
}

/** OpenAPI's `nullable`, for a schema that is otherwise mended. */
export function withNull({ nullable, 'x-nullable': swaggers, ...schema }: JsonObject): JsonObject {
  if (nullable !== true && swaggers !== true) return schema;
  if (['$ref', 'allOf', 'anyOf', 'oneOf', 'not', 'const'].some((key) => key in schema)) {
    const { description, ...rest } = schema;
    return { ...(description !== undefined && { description }), anyOf: [rest, { type: 'null' }] };
  }
  if (schema.type) schema.type = [...new Set([schema.type, 'null'].flat())];
  if (schema.enum) schema.enum = [...new Set([...asList(schema.enum), null])];
  return schema;
}
