import { isObject, type JsonObject } from '../../src/support/json.ts';
import { asList, asObject } from '../shared/loose-json.ts';
import { typesOf } from './keywords.ts';

// What the APIs can enforce, asked of a schema that `SchemaRewriter` made. No schema is tightened to fit:
// closing an object or requiring a property would rule out answers that the caller allows.

const ANNOTATIONS = ['title', 'description'];
const STRUCTURE = ['type', 'properties', 'required', 'additionalProperties', 'items', '$defs'];
const COMMON = [...ANNOTATIONS, ...STRUCTURE, 'enum', 'const', 'pattern', 'format', 'minItems'];
const STRICT = [...COMMON, 'minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'maxItems'];
const CLAUDE = [...COMMON, 'default'];
const FORMATS: unknown[] = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];

export function fitsStrictMode(schema: JsonObject): boolean {
  return partsOf(schema).every((part) => isEnforceable(part, STRICT) && requiresAll(part));
}

/** Recursion aside, which Claude refuses too. */
export function fitsClaudeGrammar(schema: JsonObject): boolean {
  return partsOf(schema).every((part) => isEnforceable(part, CLAUDE) && Number(part.minItems ?? 0) <= 1);
}

export function hasFreeFormObject(schema: JsonObject): boolean {
  return partsOf(schema).some(
    (part) => typesOf(part).includes('object') && (namesIn(part).length === 0 || Boolean(part.additionalProperties)),
  );
}

const namesIn = (part: JsonObject) => Object.keys(asObject(part.properties));

function isEnforceable(part: JsonObject, keywords: string[]): boolean {
  const hasOnly = (allowed: string[]) => Object.keys(part).every((key) => allowed.includes(key));
  if (part.$ref) return hasOnly(['$ref']);
  if (part.anyOf) return hasOnly(['anyOf', ...ANNOTATIONS]);
  const types = typesOf(part);
  if (types.length === 0 || (types.includes('object') && part.additionalProperties !== false)) return false;
  const hasPlainValues = [part.const, ...asList(part.enum)].every((value) => !value || typeof value !== 'object');
  return hasOnly(keywords) && hasPlainValues && (part.format === undefined || FORMATS.includes(part.format));
}

function requiresAll(part: JsonObject): boolean {
  const required = new Set(asList(part.required));
  const names = namesIn(part);
  return names.length === required.size && names.every((name) => required.has(name));
}

/** The schema and every schema inside it. */
function partsOf(schema: JsonObject): JsonObject[] {
  const parts = [schema];
  for (const { properties, $defs, anyOf, allOf, items, additionalProperties } of parts) {
    const named = [properties, $defs].flatMap((group) => Object.values(asObject(group)));
    for (const inner of [named, anyOf, allOf, items, additionalProperties].flat()) {
      if (isObject(inner)) parts.push(inner);
    }
  }
  return parts;
}
