import type { JsonObject } from '../../src/support/json.ts';
import { asList, asObject } from '../shared/loose-json.ts';
import { Inexpressible, type SchemaSource, sizeOf } from './source.ts';

/**
 * Merges a schema's `$ref`, `allOf`, `anyOf` and `oneOf` into one object schema that has every branch's
 * properties. No API takes a combinator at the root.
 */
export function flatten(schema: unknown, source: SchemaSource, depth = 0): JsonObject {
  const { $ref, allOf, anyOf, oneOf, $defs, definitions, ...own } = asObject(schema);
  source.charge(sizeOf(own), depth);
  const flat = (branch: unknown) => flatten(branch, source, depth + 1);

  const parts = [own, ...asList(allOf).map(flat)];
  if (typeof $ref === 'string') {
    const target = source.resolve($ref);
    if (target === undefined) throw new Inexpressible('refers to a schema outside itself');
    parts.push(flat(target));
  }
  for (const choices of [anyOf, oneOf]) {
    const branches = asList(choices).map(flat).filter(allowsObject);
    if (branches.length > 0) parts.push(mergeChoices(branches));
  }
  if (parts.length === 1) return own;
  return {
    ...Object.fromEntries(parts.toReversed().flatMap(Object.entries)),
    properties: mergeProperties(parts, 'allOf'),
    required: [...new Set(parts.flatMap((part) => asList(part.required)))],
    // One part's ban on further properties would shut out those of the others.
    additionalProperties: undefined,
  };
}

export function allowsObject({ type }: JsonObject): boolean {
  return type === undefined || type === 'object' || asList(type).includes('object');
}

/** A property stays required only if every choice requires it. */
function mergeChoices(branches: JsonObject[]): JsonObject {
  const demands = branches.map((branch) => new Set(asList(branch.required)));
  const required = [...(demands[0] ?? [])].filter((name) => demands.every((demand) => demand.has(name)));
  return { type: 'object', properties: mergeProperties(branches, 'anyOf'), required };
}

function mergeProperties(parts: JsonObject[], combinator: 'allOf' | 'anyOf'): JsonObject {
  const formsByName = new Map<string, Map<string, unknown>>();
  for (const [name, form] of parts.flatMap((part) => Object.entries(asObject(part.properties)))) {
    formsByName.set(name, (formsByName.get(name) ?? new Map()).set(JSON.stringify(form), form));
  }
  return Object.fromEntries(
    [...formsByName].map(([name, distinct]) => {
      const forms = [...distinct.values()];
      return [name, forms.length === 1 ? forms[0] : { [combinator]: forms }];
    }),
  );
}
