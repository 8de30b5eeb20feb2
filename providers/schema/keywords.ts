import type { JsonObject } from '../../src/support/json.ts';
import { asList } from '../shared/loose-json.ts';

const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null'];
const TEXTS = ['title', 'description', 'pattern'];
const BOUNDS = ['minimum', 'maximum', 'minLength', 'maxLength', 'minItems', 'maxItems'];
const FINER_BOUNDS = ['exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'minProperties', 'maxProperties'];

/** The standard keywords of a schema that hold no further schema. Any other, or any of the wrong type, is dropped. */
export function standardKeywords(schema: Readonly<JsonObject>): JsonObject {
  const types = typesOf(schema);
  return {
    ...(types.length > 0 && { type: types.length === 1 ? types[0] : types }),
    ...pick(schema, [...TEXTS, 'format'], 'string'),
    ...pick(schema, [...BOUNDS, ...FINER_BOUNDS], 'number'),
    ...pick(schema, ['uniqueItems'], 'boolean'),
    ...(asList(schema.enum).length > 0 && { enum: schema.enum }),
    ...(schema.const !== undefined && { const: schema.const }),
    ...(schema.default !== undefined && { default: schema.default }),
  };
}

/** The same in Gemini's subset, which has one type per schema and only strings in an `enum`. */
export function plainKeywords(schema: Readonly<JsonObject>): JsonObject {
  const keywords = { ...pick(schema, TEXTS, 'string'), ...pick(schema, BOUNDS, 'number') };
  const types = typesOf(schema).filter((type) => type !== 'null');
  if (typesOf(schema).includes('null')) keywords.nullable = true;
  if (types.length === 1) keywords.type = types[0];
  else if (types.length > 1) keywords.anyOf = types.map((type) => (type === 'array' ? { type, items: {} } : { type }));

  const values = (schema.const === undefined ? asList(schema.enum) : [schema.const]).filter((value) => value !== null);
  if (values.length === 0) return keywords;
  if (values.every((value) => typeof value === 'string')) return { ...keywords, type: 'string', enum: values };
  return { ...keywords, description: `${keywords.description ?? ''} One of: ${JSON.stringify(values)}`.trim() };
}

export function typesOf(schema: Readonly<JsonObject>): unknown[] {
  const types = [schema.type].flat().filter((type) => TYPES.includes(type));
  // OpenAPI's way to allow null.
  if (schema.nullable === true && types.length > 0) types.push('null');
  return [...new Set(types)];
}

function pick(schema: Readonly<JsonObject>, keys: string[], type: 'string' | 'number' | 'boolean'): JsonObject {
  return Object.fromEntries(keys.filter((key) => typeof schema[key] === type).map((key) => [key, schema[key]]));
}
