// What the real APIs refuse in a request for structured output.

const BOUNDS = ['minimum', 'maximum', 'exclusiveMinimum', 'exclusiveMaximum', 'multipleOf', 'maxItems'];
const NOWHERE = ['oneOf', 'not', 'if', 'patternProperties', 'uniqueItems'];

function partsOf(schema) {
  const { properties = {}, $defs = {}, anyOf = [], allOf = [], items = [] } = schema;
  return [schema, ...[Object.values(properties), Object.values($defs), anyOf, allOf, items].flat().flatMap(partsOf)];
}

function isRecursive(root, schema = root, path = []) {
  return partsOf({ ...schema, $defs: {} }).some(({ $ref }) => {
    if (!$ref) return false;
    return $ref === '#' || path.includes($ref) || isRecursive(root, root.$defs[$ref.split('/')[2]], [...path, $ref]);
  });
}

function* grammarFaults(schema, refused) {
  for (const part of partsOf(schema)) {
    const keyword = [...NOWHERE, ...refused].find((key) => key in part);
    if (keyword) yield `Invalid schema: ${keyword} is not supported`;
    if (!(part.type || part.anyOf || part.allOf || part.$ref)) yield 'Invalid schema: type is missing';
    if ([part.type].flat().includes('object') && part.additionalProperties !== false) {
      yield 'Invalid schema: additionalProperties must be false';
    }
  }
}

function* openAiFaults({ name, schema, strict }) {
  if (!/^[\w-]{1,64}$/.test(name ?? '')) yield 'response_format needs a name';
  if (schema?.type !== 'object' || schema.anyOf) yield 'Invalid schema: the root must be an object';
  if (partsOf(schema).some(({ type, items }) => type === 'array' && !items)) yield 'array schema missing items';
  if (!strict) return;
  yield* grammarFaults(schema, ['allOf']);
  for (const { properties = {}, required = [] } of partsOf(schema)) {
    if (Object.keys(properties).some((key) => !required.includes(key))) yield 'Invalid schema: required lacks a key';
  }
}

export const formatFaults = {
  *chat({ response_format: format }) {
    if (format?.type === 'json_schema') yield* openAiFaults(format.json_schema);
  },
  *responses({ text }) {
    if (text?.format?.type === 'json_schema') yield* openAiFaults(text.format);
  },
  *anthropic({ output_config: config }) {
    if (!config?.format) return;
    const { type, schema, ...others } = config.format;
    if (type !== 'json_schema' || Object.keys(others).length) yield 'output_config.format takes a type and a schema';
    yield* grammarFaults(schema, [...BOUNDS, 'minLength', 'maxLength']);
    if (partsOf(schema).some(({ minItems }) => minItems > 1)) yield 'Invalid schema: minItems must be 0 or 1';
    if (isRecursive(schema)) yield 'Invalid schema: recursion is not supported';
  },
};
