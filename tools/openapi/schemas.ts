import { once } from '../../src/support/caches.ts';
import { ConfigError } from '../../src/support/errors.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { asWord, claimName } from '../../src/support/text.ts';
import { whyUncallable } from '../../src/tools/schema/contradictions.ts';
import { allowOverlap } from '../../src/tools/schema/dialects.ts';
import { mendSchema } from '../../src/tools/schema/mend.ts';
import { targetOf } from '../../src/tools/schema/references.ts';
import { asList, entriesOf, HOLDS_LIST, HOLDS_NAMED, HOLDS_ONE, partsOf } from '../../src/tools/schema/shape.ts';
import { type Documents, isReference, type Place } from './documents.ts';

// A YAML alias can make a schema contain itself.
const MAX_DEPTH = 200;

const LEFT_OUT = /^(x-(?!nullable$).*|\$.*|id|xml|externalDocs|definitions|readOnly|writeOnly|example)$/;
const HOLDS_DATA = /^(const|default|examples)$/;

export interface OperationSchema {
  parameters: JsonObject;
  /** Why the operation can never be called. */
  uncallable: string | undefined;
}

/** Gathers the schemas of a spec's requests from all its files. What is referred to is read once, and shared. */
export class Schemas {
  /** What could not be read, or had to be dropped. */
  readonly dropped: string[] = [];
  readonly #documents: Documents;
  readonly #namesByPlace = new Map<string, string>();
  readonly #names = new Set<string>();
  readonly #definitions = new Map<string, unknown>();

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** The schema of one argument. A bare reference is written out, which models read more easily. */
  async ofArgument(place: Place): Promise<JsonObject> {
    const isBare = isReference(place) && place.entries().length === 1;
    const schema = await this.#orDropped(async () =>
      this.#convert(isBare ? await this.#documents.target(place) : place),
    );
    if (!isObject(schema)) return {};
    // Whether an argument is required is for its parameter to say.
    return schema.required === true ? { ...schema, required: undefined } : schema;
  }

  /** Mends the operations' schemas as one, so that they go on sharing their definitions. */
  mend(byOperation: Map<string, JsonObject>): Map<string, OperationSchema> {
    const given = { properties: Object.fromEntries(byOperation), $defs: Object.fromEntries(this.#definitions) };
    const { schema: whole, dropped } = mendSchema(given, { isLenient: true });
    for (const note of dropped) this.dropped.push(note.replace(/^\/(properties|\$defs)\//, ''));
    return new Map(
      entriesOf(whole.properties).map(([name, mended]) => {
        const schema = mended as JsonObject;
        const uncallable = whyUncallable(schema, whole);
        return [name, { parameters: withDefinitions(schema, whole), uncallable }];
      }),
    );
  }

  async #orDropped<Value>(read: () => Promise<Value>): Promise<Value | undefined> {
    try {
      return await read();
    } catch (error) {
      if (!(error instanceof ConfigError)) throw error;
      if (!this.dropped.includes(error.message)) this.dropped.push(error.message);
      return undefined;
    }
  }

  #follow = async (place: Place) => (isReference(place) ? this.#orDropped(() => this.#documents.follow(place)) : place);

  async #convert(place: Place): Promise<unknown> {
    if (!isObject(place.value)) return place.value;
    if (place.path.length > MAX_DEPTH) throw place.fault('the schema is nested too deeply');
    const readOnly = await this.#readOnlyIn(place);
    const entries: [string, unknown][] = [];
    if (isReference(place)) {
      const name = await this.#orDropped(() => this.#define(place));
      if (name) entries.push(['$ref', `#/$defs/${name}`]);
    }
    for (const [key, inner] of place.entries()) {
      if (LEFT_OUT.test(key) || (inner.value === null && key !== 'const')) continue;
      entries.push([key, await this.#convertKeyword(key, inner, readOnly)]);
    }
    const schema = Object.fromEntries(entries);
    const { example } = place.value;
    if (typeof example === 'string' || typeof example === 'number') schema.examples ??= [example];
    if (isReference(place.at('properties')) && !(await this.#follow(place.at('properties'))))
      delete schema.additionalProperties;
    // Specs write `oneOf` for "one of these shapes", and seldom see to it that an object fits only one.
    if (asList(schema.oneOf).filter((branch) => isObject(branch) && (branch.$ref || branch.properties)).length > 1)
      allowOverlap(schema);
    return schema;
  }

  async #convertKeyword(key: string, given: Place, readOnly: Set<unknown>): Promise<unknown> {
    if (HOLDS_DATA.test(key)) return given.value;
    if (HOLDS_ONE.test(key) && !Array.isArray(given.value)) return this.#convert(given);
    if (HOLDS_NAMED.test(key) && isObject(given.value)) {
      const members: [string, unknown][] = [];
      for (const [name, member] of await this.#membersOf(given))
        if (key !== 'properties' || !readOnly.has(name)) members.push([name, await this.#convert(member)]);
      return Object.fromEntries(members);
    }
    // Bundlers resolve a `$ref` wherever it stands, so specs have them for descriptions and lists of values too.
    const place = await this.#follow(given);
    if (!Array.isArray(place?.value)) return place?.value;
    if (key === 'required') return place.value.filter((name) => !readOnly.has(name));
    if (!HOLDS_LIST.test(key) && !HOLDS_ONE.test(key)) return place.value;
    const parts: unknown[] = [];
    for (const [, member] of place.entries()) {
      const part = await this.#convert(member);
      // One part of an `allOf` may require what another part calls read-only.
      if (key === 'allOf' && isObject(part) && Array.isArray(part.required))
        part.required = part.required.filter((name) => !readOnly.has(name));
      parts.push(part);
    }
    return parts;
  }

  /** With those that a `$ref` among them brings in. */
  async #membersOf(place: Place): Promise<[string, Place][]> {
    if (!isReference(place)) return place.entries();
    const shared = (await this.#follow(place))?.entries() ?? [];
    return [...shared, ...place.entries().filter(([name]) => name !== '$ref')];
  }

  async #define(reference: Place): Promise<string> {
    const target = await this.#documents.target(reference);
    const key = JSON.stringify([target.url, target.path]);
    const known = this.#namesByPlace.get(key);
    if (known) return known;
    const title = target.path.at(-1) ?? target.url.pathname.split('/').at(-1) ?? '';
    const name = claimName(asWord(title) || 'schema', this.#names);
    // Known before it is converted, so that it can refer to itself.
    this.#namesByPlace.set(key, name);
    this.#definitions.set(name, (await this.#orDropped(() => this.#convert(target))) ?? {});
    return name;
  }

  /** The properties that only responses have. */
  async #readOnlyIn(schema?: Place, names = new Set<unknown>(), seen = new Set<unknown>()): Promise<Set<unknown>> {
    if (!schema || seen.has(schema.value)) return names;
    seen.add(schema.value);
    for (const [name, property] of await this.#membersOf(schema.at('properties')))
      if ((property.at('readOnly').value ?? (await this.#follow(property))?.at('readOnly').value) === true)
        names.add(name);
    for (const [, part] of schema.at('allOf').entries()) await this.#readOnlyIn(await this.#follow(part), names, seen);
    return names;
  }
}

function referencesIn(schema: unknown): string[] {
  if (!isObject(schema)) return [];
  return [...(typeof schema.$ref === 'string' ? [schema.$ref] : []), ...partsOf(schema).flatMap(referencesIn)];
}

function withDefinitions(schema: JsonObject, whole: JsonObject): JsonObject {
  const reached = new Set(referencesIn(schema));
  if (reached.size === 0) return schema;
  const gather = () => {
    // A set's iterator also visits what is added on the way.
    for (const ref of reached) for (const next of referencesIn(targetOf(whole, ref))) reached.add(next);
    return Object.fromEntries([...reached].map((ref) => [ref.slice('#/$defs/'.length), targetOf(whole, ref)]));
  };
  // In a large spec each operation can reach most schemas, so they are gathered only for the tools that get used.
  return Object.defineProperty(schema, '$defs', { enumerable: true, get: once(gather) });
}
