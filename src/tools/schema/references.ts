import { unescape as percentDecoded } from 'node:querystring';
import { isObject, type JsonObject, pointerPath, valueAt } from '../../support/json.ts';
import { entriesOf, partsOf } from './shape.ts';

const ROOT_ADDRESS = 'schema://root/';
/** A longer chain of schemas for one value would overflow the stack as a circle does. */
export const MAX_CHAIN = 500;
/** These apply to the same value as the schema that holds them. */
const IN_PLACE = /^(allOf|anyOf|oneOf|not|if|then|else|extends|dependentSchemas|dependencies)$/;

/** A dynamic reference is read as a plain one, which differs only where one schema extends another document. */
export const referenceIn = ({ $ref, $dynamicRef, $recursiveRef }: JsonObject) => $ref ?? $dynamicRef ?? $recursiveRef;

/** What a reference in a mended schema points to. */
export const targetOf = (root: JsonObject, ref: string): unknown =>
  ref.startsWith('#') ? valueAt(root, pointerPath(percentDecoded(ref.slice(1)))) : undefined;

/** Finds what the references in one schema point to. Nothing is fetched. */
export class References {
  readonly #root: JsonObject;
  /** The nearest schema with an `$id` around each schema, and its address. */
  readonly #scopes = new Map<JsonObject, { resource: JsonObject; address: string }>();
  readonly #byAddress = new Map<string, JsonObject>();
  /** `undefined` for a name that two different definitions have. */
  readonly #byName = new Map<string, unknown>();
  readonly #made = new Map<JsonObject, unknown>();
  readonly #explored = new Set<JsonObject>();
  readonly #circular = new Set<JsonObject>();

  constructor(root: JsonObject) {
    this.#root = root;
    this.#byAddress.set(ROOT_ADDRESS, root);
    this.#index(root, { resource: root, address: ROOT_ADDRESS });
  }

  /** A new reference, which may point to a schema from outside. */
  to(target: unknown, name: string): JsonObject {
    const holder = { $ref: name };
    this.#made.set(holder, target);
    return holder;
  }

  /** `undefined` where it points to nothing in this schema. */
  target(holder: JsonObject, ref = referenceIn(holder)): unknown {
    if (typeof ref !== 'string') return undefined;
    if (this.#made.has(holder)) return this.#made.get(holder);
    const scope = this.#scopes.get(holder) ?? { resource: this.#root, address: ROOT_ADDRESS };
    const [file = '', fragment = ''] = ref.split('#');
    const address = file ? (URL.parse(file, scope.address)?.href ?? file) : scope.address;
    const pointer = percentDecoded(fragment);
    if (/^[^/]/.test(pointer)) return this.#byAddress.get(`${address}#${pointer}`);
    const path = pointerPath(pointer === '/' ? '' : pointer);
    if (file) return valueAt(this.#byAddress.get(address), path);
    // A schema that was pasted into another still points to where its definitions used to be.
    const moved = /^(\$defs|definitions|schemas)$/.test(path.at(-2) ?? '')
      ? this.#byName.get(path.at(-1) ?? '')
      : undefined;
    return valueAt(scope.resource, path) ?? valueAt(this.#root, path) ?? moved;
  }

  /** The end of a chain of references, or `undefined` if it has none. */
  follow(start: unknown): unknown {
    const seen = new Set<unknown>();
    let schema = start;
    while (isObject(schema) && referenceIn(schema) !== undefined) {
      if (seen.has(schema)) return undefined;
      seen.add(schema);
      schema = this.target(schema);
    }
    return schema;
  }

  /** Whether this reference closes a circle that never steps into the value, so that a check would not end. */
  closesCircle(holder: JsonObject): boolean {
    this.#explore(this.target(holder), holder, new Set());
    return this.#circular.has(holder);
  }

  #explore(schema: unknown, lastHolder: JsonObject, open: Set<JsonObject>): void {
    if (!isObject(schema)) return;
    if (open.has(schema) || open.size > MAX_CHAIN) return void this.#circular.add(lastHolder);
    if (this.#explored.has(schema)) return;
    this.#explored.add(schema);
    open.add(schema);
    this.#explore(this.target(schema), schema, open);
    for (const part of partsOf(schema, IN_PLACE)) this.#explore(part, lastHolder, open);
    open.delete(schema);
  }

  #index(schema: JsonObject, outer: { resource: JsonObject; address: string }): void {
    if (this.#scopes.has(schema)) return;
    const id = schema.$id ?? schema.id;
    const [file, fragment] = typeof id === 'string' ? id.split('#') : [];
    const scope = file ? { resource: schema, address: URL.parse(file, outer.address)?.href ?? file } : outer;
    this.#scopes.set(schema, scope);
    const anchors = [fragment, schema.$anchor, schema.$dynamicAnchor].filter(Boolean);
    for (const address of [scope.address, ...anchors.map((anchor) => `${scope.address}#${anchor}`)])
      if (!this.#byAddress.has(address)) this.#byAddress.set(address, schema);
    for (const [name, definition] of [...entriesOf(schema.$defs), ...entriesOf(schema.definitions)]) {
      const clashes = this.#byName.has(name) && JSON.stringify(this.#byName.get(name)) !== JSON.stringify(definition);
      this.#byName.set(name, clashes ? undefined : definition);
    }
    for (const part of partsOf(schema)) this.#index(part, scope);
  }
}
