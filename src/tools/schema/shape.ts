import { isObject, type JsonObject } from '../../support/json.ts';

// Where a schema holds other schemas, in any draft.

export const HOLDS_ONE =
  /^(items|contains|not|if|then|else|propertyNames|contentSchema|extends|(additional|unevaluated)(Properties|Items))$/;
export const HOLDS_LIST = /^(allOf|anyOf|oneOf|prefixItems)$/;
export const HOLDS_NAMED = /^(properties|patternProperties|dependentSchemas|dependencies)$/;
export const HOLDS_DEFINITIONS = /^(\$defs|definitions)$/;

export const asList = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

export const entriesOf = (value: unknown): [string, unknown][] => (isObject(value) ? Object.entries(value) : []);

/** The schemas directly inside this one, under the keywords that `wanted` matches. */
export function partsOf(schema: JsonObject, wanted = /./): JsonObject[] {
  const parts = Object.entries(schema).flatMap(([key, value]) => {
    if (typeof value !== 'object' || !wanted.test(key)) return [];
    if (HOLDS_ONE.test(key) || HOLDS_LIST.test(key)) return value;
    return HOLDS_NAMED.test(key) || HOLDS_DEFINITIONS.test(key) ? Object.values(value ?? {}) : [];
  });
  return parts.filter(isObject);
}

/** Told of what had to be dropped from one schema. */
export interface Report {
  /** It is wrong in every dialect. */
  fault(cause: string): void;
  /** Its author may have meant it, but values cannot be held to it here. */
  unchecked(cause: string): void;
}
