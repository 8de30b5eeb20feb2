import { isObject, type JsonObject, pointerKey } from '../../support/json.ts';
import { head } from '../../support/text.ts';
import { targetOf } from '../schema/references.ts';

const NAMED_SCHEMAS = ['properties', 'patternProperties', 'dependentSchemas'];
const INNER_SCHEMAS = 'items prefixItems additionalProperties anyOf oneOf allOf not if then else'.split(' ');
/** Nobody needs these to make a call. References are written out, so their targets go too. */
const LEFT_OUT = /^(?:\$defs|definitions|\$schema|\$id|\$comment|title|examples?|externalDocs|x-.*)$/;

/** The length of descriptions, where there is room for them and where there is not. */
const DESCRIPTION_CHARS = [160, 0];
/** A part with no schemas inside it is shown at once, up to this size. */
const SMALL_CHARS = 400;
const MAX_REFERENCES_IN_A_ROW = 16;

/** A part that is still shown as `{ type, more }`. */
interface Closed {
  shown: JsonObject;
  schema: JsonObject;
  pointer: string;
  /** The pointers of the parts around it. */
  within: string[];
}

const sizeOf = (value: unknown) => JSON.stringify(value).length;

/** Stops early, since a schema with all that it refers to can have megabytes. */
function isSurelyOver(schema: JsonObject, room: number): boolean {
  const values: unknown[] = [schema];
  for (const value of values) {
    if (typeof value === 'object' && value !== null) for (const inner of Object.values(value)) values.push(inner);
    if (values.length > room / 2) return true;
  }
  return false;
}

/**
 * The part of a schema at `pointer`, in about `room` characters. Outer parts are opened before inner ones, and one that
 * stays closed has its own pointer as `more`. The outermost is always open, whatever that takes.
 */
export function abridge(root: JsonObject, pointer: string, room: number): { schema: unknown; isWhole: boolean } {
  if (pointer === '#' && !isSurelyOver(root, room) && sizeOf(root) <= room) return { schema: root, isWhole: true };
  const shown: JsonObject = {};
  const queue: Closed[] = [{ shown, ...resolved(root, targetOf(root, pointer), pointer), within: [] }];
  let left = room;
  let isWhole = true;
  for (const part of queue) {
    const opened = part.within.includes(part.pointer) ? undefined : openWithin(root, part, left, part.shown === shown);
    isWhole &&= opened !== undefined;
    if (!opened) continue;
    left -= Math.max(1, sizeOf(opened.shown) - sizeOf(part.shown));
    for (const key of Object.keys(part.shown)) delete part.shown[key];
    Object.assign(part.shown, opened.shown);
    for (const inner of opened.closed) queue.push(inner);
  }
  return { schema: shown, isWhole };
}

function openWithin(root: JsonObject, part: Closed, room: number, isOutermost: boolean) {
  let opened: ReturnType<typeof open> | undefined;
  for (const chars of DESCRIPTION_CHARS) {
    opened = open(root, part, chars);
    if (sizeOf(opened.shown) - sizeOf(part.shown) <= room) return opened;
  }
  return isOutermost ? opened : undefined;
}

function open(root: JsonObject, { schema, pointer, within }: Closed, descriptionChars: number) {
  const closed: Closed[] = [];
  const close = (value: unknown, at: string): unknown => {
    if (Array.isArray(value)) return value.map((item, index) => close(item, `${at}/${index}`));
    if (!isObject(value)) return value;
    const inner = resolved(root, value, at);
    const own = ownKeywords(inner.schema, descriptionChars);
    if (!Object.keys(inner.schema).some(holdsSchemas) && sizeOf(own) <= SMALL_CHARS) return own;
    const shown = { type: own.type, description: own.description, more: inner.pointer };
    closed.push({ shown, ...inner, within: [...within, pointer] });
    return shown;
  };
  const shown = ownKeywords(schema, Math.max(...DESCRIPTION_CHARS));
  for (const [key, value] of Object.entries(schema)) {
    if (INNER_SCHEMAS.includes(key)) shown[key] = close(value, `${pointer}/${key}`);
    else if (NAMED_SCHEMAS.includes(key) && isObject(value)) {
      const members = requiredFirst(Object.keys(value), schema.required);
      shown[key] = Object.fromEntries(
        members.map((name) => [name, close(value[name], `${pointer}/${key}/${pointerKey(name)}`)]),
      );
    }
  }
  return { shown, closed };
}

const holdsSchemas = (key: string) => NAMED_SCHEMAS.includes(key) || INNER_SCHEMAS.includes(key);

function ownKeywords(schema: JsonObject, descriptionChars: number): JsonObject {
  const keys = Object.keys(schema).filter((key) => !holdsSchemas(key) && !LEFT_OUT.test(key));
  const own = Object.fromEntries(keys.map((key) => [key, schema[key]]));
  const { description } = own;
  if (typeof description === 'string' && description.length > descriptionChars)
    own.description = descriptionChars > 0 ? `${head(description, descriptionChars)}…` : undefined;
  return own;
}

/** Where even one object is too long, its end is cut off. */
function requiredFirst(names: string[], required: unknown): string[] {
  const needed = new Set(Array.isArray(required) ? required : []);
  return [...names.filter((name) => needed.has(name)), ...names.filter((name) => !needed.has(name))];
}

/** With what a `$ref` stands for in its place. */
function resolved(root: JsonObject, value: unknown, at: string): Pick<Closed, 'schema' | 'pointer'> {
  let [schema, pointer] = [isObject(value) ? value : {}, at];
  for (let count = 0; count < MAX_REFERENCES_IN_A_ROW && typeof schema.$ref === 'string'; count++) {
    const { $ref, ...beside } = schema;
    const target = targetOf(root, $ref);
    if (!isObject(target)) break;
    // Two sets of properties cannot be merged by a spread, so such a reference stays, and is a pointer like any other.
    if (Object.keys(beside).some(holdsSchemas)) break;
    [schema, pointer] = [{ ...target, ...beside }, $ref];
  }
  return { schema, pointer };
}
