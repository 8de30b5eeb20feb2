import { isObject, type JsonObject } from '../../src/support/json.ts';
import { quote } from '../../src/support/text.ts';
import { type Documents, isReference, type Place } from './documents.ts';
import { modernise } from './keywords.ts';
import { asWord, claimName } from './names.ts';

// A YAML alias can make a schema contain itself.
const MAX_DEPTH = 200;

const TYPES: unknown[] = ['object', 'array', 'string', 'number', 'integer', 'boolean', 'null', 'file'];
const HOLDS_ONE = /^(items|contains|not|if|then|else|propertyNames|(additional|unevaluated)(Properties|Items))$/;
const HOLDS_LIST = /^(allOf|anyOf|oneOf|prefixItems)$/;
const HOLDS_NAMED = /^(properties|patternProperties|dependentSchemas)$/;
const LEFT_OUT = /^(x-.*|\$.*|id|xml|externalDocs|definitions|readOnly|writeOnly)$/;

/** A schema that others refer to. */
export interface Definition {
  name: string;
  schema: unknown;
  uses: Set<Definition>;
}

/** Turns a spec's schemas into JSON Schemas of requests. What is referred to is converted once, and shared. */
export class Schemas {
  readonly #documents: Documents;
  readonly #definitions = new Map<string, Definition>();
  readonly #names = new Set<string>();

  constructor(documents: Documents) {
    this.#documents = documents;
  }

  /** The schema of one argument. A bare reference is written out, which models read more easily. */
  async ofArgument(place: Place, uses: Set<Definition>): Promise<JsonObject> {
    const isBare = isReference(place) && place.entries().length === 1;
    const schema = await this.#convert(isBare ? await this.#documents.target(place) : place, uses);
    return isObject(schema) ? schema : {};
  }

  async #convert(place: Place, uses: Set<Definition>): Promise<unknown> {
    if (typeof place.value === 'boolean') return place.value;
    if (place.value === undefined || place.value === null) return {};
    if (!isObject(place.value)) throw place.fault('a schema must be an object');
    if (place.path.length > MAX_DEPTH) throw place.fault('the schema is nested too deeply');
    const wrongType = [place.value.type ?? []].flat().find((type) => !TYPES.includes(type));
    if (wrongType !== undefined) throw place.fault(`${quote(String(wrongType))} is not a type`);

    const readOnly = await this.#readOnlyIn(place);
    const entries: [string, unknown][] = [];
    if (isReference(place)) entries.push(['$ref', `#/$defs/${(await this.#define(place, uses)).name}`]);
    for (const [key, inner] of place.entries()) {
      if (LEFT_OUT.test(key) || (inner.value === null && key !== 'const')) continue;
      entries.push([key, await this.#convertKeyword(key, inner, uses, readOnly)]);
    }
    return modernise(Object.fromEntries(entries));
  }

  async #convertKeyword(key: string, place: Place, uses: Set<Definition>, readOnly: Set<string>) {
    if (key === 'required' && Array.isArray(place.value))
      return [...new Set(place.value)].filter((name) => !readOnly.has(name));
    if (HOLDS_ONE.test(key)) return this.#convert(place, uses);
    if (!HOLDS_LIST.test(key) && !HOLDS_NAMED.test(key)) return place.value;
    const members: [string, unknown][] = [];
    for (const [name, member] of place.entries()) {
      if (key === 'properties' && readOnly.has(name)) continue;
      const schema = await this.#convert(member, uses);
      // One part of an `allOf` may require what another part calls read-only.
      if (key === 'allOf' && isObject(schema) && Array.isArray(schema.required))
        schema.required = schema.required.filter((required) => !readOnly.has(required));
      members.push([name, schema]);
    }
    return HOLDS_LIST.test(key) ? members.map(([, schema]) => schema) : Object.fromEntries(members);
  }

  async #define(reference: Place, uses: Set<Definition>): Promise<Definition> {
    // A circle of bare references would never end a validation.
    await this.#documents.follow(reference);
    const target = await this.#documents.target(reference);
    const key = JSON.stringify([target.url, target.path]);
    let definition = this.#definitions.get(key);
    if (!definition) {
      const title = target.path.at(-1) ?? target.url.pathname.split('/').at(-1) ?? '';
      definition = { name: claimName(asWord(title) || 'schema', this.#names), schema: {}, uses: new Set() };
      // Known before it is converted, so that it can refer to itself.
      this.#definitions.set(key, definition);
      definition.schema = await this.#convert(target, definition.uses);
    }
    uses.add(definition);
    return definition;
  }

  /** The properties that only responses have. */
  async #readOnlyIn(schema: Place, names = new Set<string>(), seen = new Set<unknown>()): Promise<Set<string>> {
    if (seen.has(schema.value)) return names;
    seen.add(schema.value);
    for (const [name, property] of schema.at('properties').entries())
      if ((property.at('readOnly').value ?? (await this.#documents.follow(property)).at('readOnly').value) === true)
        names.add(name);
    for (const [, part] of schema.at('allOf').entries())
      await this.#readOnlyIn(await this.#documents.follow(part), names, seen);
    return names;
  }
}

/** The `$defs` for a schema that uses these definitions. */
export function definitionsFor(uses: Set<Definition>): JsonObject {
  const reached = new Set(uses);
  // A set's iterator also visits what is added on the way.
  for (const definition of reached) for (const used of definition.uses) reached.add(used);
  return Object.fromEntries([...reached].map(({ name, schema }) => [name, schema]));
}
