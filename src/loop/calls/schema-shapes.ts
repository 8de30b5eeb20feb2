import { isObject, type JsonObject, pointerPath, valueAt } from '../../support/json.ts';

/** One way to fit a schema: by fitting all of these, whose `$ref`, `allOf`, `anyOf` and `oneOf` are dealt with. */
export type Shape = JsonObject[];

const MAX_REFERENCES_IN_A_ROW = 32;

/** The ways to fit all of `schemas`. They can multiply, so `spend` is told of the work, and may throw. */
export function shapesOf(schemas: unknown[], root: JsonObject, spend: (steps: number) => void): Shape[] {
  const both = (left: Shape[], right: Shape[]) =>
    left.flatMap((one) =>
      right.map((other) => {
        spend(1 + one.length + other.length);
        return [...one, ...other];
      }),
    );
  const expand = (schema: unknown, references: number): Shape[] => {
    spend(1);
    if (schema === false) return [];
    if (!isObject(schema) || references > MAX_REFERENCES_IN_A_ROW) return [[]];
    const inner = (part: unknown) => expand(part, references);
    const { $ref, allOf, anyOf, oneOf } = schema;
    return [
      ...(typeof $ref === 'string' ? [expand(targetOf($ref, root), references + 1)] : []),
      ...(Array.isArray(allOf) ? allOf.map(inner) : []),
      ...[anyOf, oneOf].filter(Array.isArray).map((branches) => branches.flatMap(inner)),
    ].reduce(both, [[schema]]);
  };
  return schemas.map((schema) => expand(schema, 0)).reduce(both, [[]]);
}

function targetOf(reference: string, root: JsonObject): unknown {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  return valueAt(root, pointerPath(decodeURIComponent(reference.slice(1))));
}

/** Goes by types and listed values alone. Patterns are never run here: a caller's could stall the process. */
export function admits(shape: Shape, value: unknown): boolean {
  const plain = typeof value === 'bigint' ? Number(value) : value;
  const type = plain === null ? 'null' : Array.isArray(plain) ? 'array' : typeof plain;
  const isType = (wanted: unknown) => wanted === type || (wanted === 'integer' && Number.isInteger(plain));
  const mayEqual = (listed: unknown) => listed === plain || (isContainer(listed) && isContainer(plain));
  return shape.every(
    (schema) =>
      (schema.type === undefined || [schema.type, schema.nullable === true && 'null'].flat().some(isType)) &&
      (!Array.isArray(schema.enum) || schema.enum.some(mayEqual)) &&
      (!('const' in schema) || mayEqual(schema.const)),
  );
}

const isContainer = (value: unknown) => typeof value === 'object' && value !== null;

export const declares = (shape: Shape, key: string): boolean =>
  shape.some((schema) => valueAt(schema, ['properties', key]) !== undefined);

export const requiredBy = (shape: Shape): unknown[] =>
  shape.flatMap(({ required }) => (Array.isArray(required) ? required : []));

export const schemasOfProperty = (shape: Shape, key: string): unknown[] =>
  shape.map(
    (schema) => valueAt(schema, ['properties', key]) ?? (schema.patternProperties ? true : schema.additionalProperties),
  );

export const schemasOfItem = (shape: Shape, index: number): unknown[] =>
  shape.map(({ prefixItems, items, additionalItems }) =>
    Array.isArray(items) ? (items[index] ?? additionalItems) : (valueAt(prefixItems, [String(index)]) ?? items),
  );
