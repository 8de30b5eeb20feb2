import { isObject, type JsonObject } from '../support/json.ts';

/** Objects are merged field by field. Any other value, a list too, replaces the one before it. */
export function mergeOptions(base: JsonObject | undefined, added: JsonObject | undefined): JsonObject | undefined {
  if (!base || !added) return base ?? added;
  const merged = Object.entries(added).map(([field, value]) => {
    const before = base[field];
    return [field, isObject(before) && isObject(value) ? mergeOptions(before, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}
