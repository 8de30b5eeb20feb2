import { once } from '../../src/support/caches.ts';
import { ConfigError } from '../../src/support/errors.ts';
import { isObject, type JsonObject } from '../../src/support/json.ts';
import { asWord, claimName } from '../../src/support/text.ts';
import { whyUncallable } from '../../src/tools/schema/contradictions.ts';
import { allowOverlap } from '../../src/tools/schema/dialects.ts';
import { mendSchema } from '../../src/tools/schema/mend.ts';
import { targetOf } from '../../src/tools/schema/references.ts';
import { asList, entriesOf, HOLDS_LIST, HOLDS_NAMED, HOLDS_ONE, partsOf } from '../../src/tools/schema/shape.ts';
import { type Documents, isReference, type SpecPart } from './documents.ts';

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
  async ofArgument(part: SpecPart): Promise<JsonObject> {
    const isBare = isReference(part) && part.entries().length === 1;
    const schema = await this.#orDropped(async () => this.#convert(isBare ? await this.#documents.target(part) : part));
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

  #follow = async (part: SpecPart) => (isReference(part) ? this.#orDropped(() => this.#documents.follow(part)) : part);

  async #convert(part: SpecPart): Promise<unknown> {
    if (!isObject(part.value)) return part.value;
    if (part.path.length > MAX_DEPTH) throw part.fault('the schema is nested too deeply');
    const readOnly = await this.#readOnlyIn(part);
    const entries: [string, unknown][] = [];
    if (isReference(part)) {
      const name = await this.#orDropped(() => this.#define(part));
      if (name) entries.push(['$ref', `#/$defs/${name}`]);
    }
    for (const [key, inner] of part.entries()) {
      if (LEFT_OUT.test(key) || (inner.value === null && key !== 'const')) continue;
      entries.push([key, await this.#convertKeyword(key, inner, readOnly)]);
    }
    const schema = Object.fromEntries(entries);
    const { example } = part.value;
    if (typeof example === 'string' || typeof example === 'number') schema.examples ??= [example];
    if (isReference(part.at('properties')) && !(await this.#follow(part.at('properties'))))
      delete schema.additionalProperties;
    // Specs write `oneOf` for "one of these shapes", and seldom see to it that an object fits only one.
    if (asList(schema.oneOf).filter((branch) => isObject(branch) && (branch.$ref || branch.properties)).length > 1)
      allowOverlap(schema);
    return schema;
  }

  async #convertKeyword(key: string, given: SpecPart, readOnly: Set<unknown>): Promise<unknown> {
    if (HOLDS_DATA.test(key)) return given.value;
    if (HOLDS_ONE.test(key) && !Array.isArray(given.value)) return this.#convert(given);
    if (HOLDS_NAMED.test(key) && isObject(given.value)) {
      const members: [string, unknown][] = [];
      for (const [name, member] of await this.#membersOf(given))
        if (key !== 'properties' || !readOnly.has(name)) members.push([name, await this.#convert(member)]);
      return Object.fromEntries(members);
    }
    // Bundlers resolve a `$ref` wherever it stands, so specs have them for descriptions and lists of values too.
    const part = await this.#follow(given);
    if (!Array.isArray(part?.value)) return part?.value;
    if (key === 'required') return part.value.filter((name) => !readOnly.has(name));
    if (!HOLDS_LIST.test(key) && !HOLDS_ONE.test(key)) return part.value;
    const schemas: unknown[] = [];
    for (const [, member] of part.entries()) {
      const schema = await this.#convert(member);
      // One part of an `allOf` may require what another part calls read-only.
      if (key === 'allOf' && isObject(schema) && Array.isArray(schema.required))
        schema.required = schema.required.filter((name) => !readOnly.has(name));
      schemas.push(schema);
    }
    return schemas;
  }

  /** With those that a `$ref` among them brings in. */
  async #membersOf(part: SpecPart): Promise<[string, SpecPart][]> {
    if (!isReference(part)) return part.entries();
    const shared = (await this.#follow(part))?.entries() ?? [];
    return [...shared, ...part.entries().filter(([name]) => name !== '$ref')];
  }

  async #define(reference: SpecPart): Promise<string> {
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
  async #readOnlyIn(schema?: SpecPart, names = new Set<unknown>(), seen = new Set<unknown>()): Promise<Set<unknown>> {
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
