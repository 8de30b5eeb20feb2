import type { JsonObject } from '../../src/support/json.ts';

/** Turns OpenAPI 3.0's own keywords, and the slips that are common in real specs, into JSON Schema 2020-12. */
export function modernise({ nullable, discriminator, example, ...schema }: JsonObject): JsonObject {
  for (const [flag, bound] of BOUNDS) {
    if (typeof schema[flag] !== 'boolean') continue;
    const exclusive = schema[flag] && bound in schema;
    if (exclusive) schema[flag] = schema[bound];
    delete schema[exclusive ? bound : flag];
  }
  // The discriminator chooses the branch, so the branches themselves often overlap.
  if (discriminator && schema.oneOf && !schema.anyOf) {
    schema.anyOf = schema.oneOf;
    delete schema.oneOf;
  }
  if (typeof example === 'string' || typeof example === 'number') schema.examples ??= [example];
  if (!Array.isArray(schema.examples)) delete schema.examples;
  if (typeof schema.required === 'boolean') delete schema.required;
  if (Array.isArray(schema.enum)) schema.enum = [...new Set(schema.enum)];
  if (schema.type === 'file') schema.type = 'string';
  if ('pattern' in schema && !isJavaScriptPattern(schema.pattern)) delete schema.pattern;
  return nullable === true ? orNull(schema) : schema;
}

const BOUNDS = [
  ['exclusiveMinimum', 'minimum'],
  ['exclusiveMaximum', 'maximum'],
] as const;

function orNull(schema: JsonObject): JsonObject {
  if (!schema.type || ['$ref', 'allOf', 'anyOf', 'oneOf'].some((key) => key in schema))
    return { anyOf: [schema, { type: 'null' }] };
  return {
    ...schema,
    type: [...new Set([schema.type, 'null'].flat())],
    ...(Array.isArray(schema.enum) && { enum: [...new Set([...schema.enum, null])] }),
  };
}

/** A pattern in another language's syntax is left for the API to check. */
function isJavaScriptPattern(pattern: unknown): boolean {
  try {
    return typeof pattern === 'string' && !/\\[AZz]/.test(pattern) && Boolean(new RegExp(pattern));
  } catch {
    return false;
  }
}
