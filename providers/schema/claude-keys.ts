import type { JsonObject } from '../../src/support/json.ts';
import { asList, asObject, asText } from '../shared/loose-json.ts';

const ACCEPTED_KEY = /^[\w.-]{1,64}$/;

const cache = new WeakMap<JsonObject, JsonObject>();

/**
 * Anthropic refuses a request if a tool has a top-level property such as `filter[name]` or `$top`.
 * Those move into the description. The model still writes their real names, so calls need no translating.
 */
export function withKeysForClaude(schema: JsonObject): JsonObject {
  const accepted = cache.get(schema) ?? moveRefusedKeys(schema);
  cache.set(schema, accepted);
  return accepted;
}

function moveRefusedKeys(schema: JsonObject): JsonObject {
  const properties = Object.entries(asObject(schema.properties));
  const refused = properties.filter(([key]) => !ACCEPTED_KEY.test(key));
  if (refused.length === 0) return schema;

  const required = new Set(asList(schema.required));
  const lines = refused.map(
    ([key, form]) => `${JSON.stringify(key)} (${required.has(key) ? 'required' : 'optional'}): ${JSON.stringify(form)}`,
  );
  const heading = 'This object also takes these properties, under exactly these names:';
  return {
    ...schema,
    description: [asText(schema.description), heading, ...lines].join('\n').trim(),
    properties: Object.fromEntries(properties.filter(([key]) => ACCEPTED_KEY.test(key))),
    required: [...required].filter((key) => ACCEPTED_KEY.test(asText(key))),
    additionalProperties: true,
  };
}
