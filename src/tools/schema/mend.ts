import { isObject, type JsonObject, pointerKey } from '../../support/json.ts';
import { claimName, quote } from '../../support/text.ts';
import { dropContradictions } from './contradictions.ts';
import { allowOverlap, isEarlierDraft, modernise, withNull, withoutNewerKeywords } from './dialects.ts';
import { mendKeywords, typeNamed } from './keywords.ts';
import { compiles, translatePattern } from './patterns.ts';
import { References, referenceIn } from './references.ts';
import { entriesOf, HOLDS_DEFINITIONS, HOLDS_LIST, HOLDS_NAMED, HOLDS_ONE, type Report } from './shape.ts';

export interface MendOptions {
  /**
   * For a tool whose own server checks its arguments again. What cannot be run here, or lets no value pass, is dropped.
   * Otherwise ours is the only check, so it is never loosened by a guess.
   */
  isLenient?: boolean;
  /** The patterns to drop although they can be read. */
  skipsPattern?(pattern: string): boolean;
}

export interface Mended {
  /** In JSON Schema 2020-12. Its references lead to its root, or to the root's definitions. */
  schema: JsonObject;
  /** What was dropped, each with its place. No value that its author meant to allow is refused for that. */
  dropped: string[];
  /** Those of them that the schema's author must correct. */
  faults: string[];
  /** Those of them that the schema's own draft does not know, so that no check which it asks for is lost. */
  ignored?: string[];
}

/** Every JSON Schema passes through here before a model sees it, or a value is held to it. */
export function mendSchema(schema: JsonObject, options: MendOptions = {}): Mended {
  const mended = mendAs(schema, options);
  if (mended.faults.length === 0 || options.isLenient || !isEarlierDraft(schema)) return mended;
  // The faults may all be in keywords that mean nothing in that draft.
  const earlier = mendAs(schema, { ...options, asDraft7: true });
  if (earlier.faults.length > 0) return mended;
  const ignored = mended.faults.map((fault) => `${fault}, so all keywords newer than draft 7 are ignored`);
  return { ...earlier, dropped: [...earlier.dropped, ...ignored], ignored };
}

interface MenderOptions extends MendOptions {
  asDraft7?: true;
}

function mendAs(schema: JsonObject, options: MenderOptions): Mended {
  const mended = new Mender(schema, options, false).run();
  // Only now is it known that a reference may lead to something that was loosened.
  return mended.dropped.length > 0 ? new Mender(schema, options, true).run() : mended;
}

interface Definition {
  holder: string;
  name: string;
  given: unknown;
}

/** The schemas of schemas that the compiler has. */
const META_SCHEMA = /^(http:\/\/json-schema\.org\/draft-07|https:\/\/json-schema\.org\/draft\/2020-12)\/schema(#|$)/;

class Mender {
  readonly #root: JsonObject;
  readonly #options: MenderOptions;
  readonly #doubtsReferences: boolean;
  readonly #references: References;
  /** The root's own definitions, and those that are made for whatever else is referred to. */
  readonly #definitions = new Map<unknown, Definition>();
  readonly #used = new Set<Definition>();
  readonly #names = new Set<string>();
  readonly #dropped = new Set<string>();
  readonly #faults = new Set<string>();
  /** Rises whenever a schema comes to allow more than was written. */
  #loosenings = 0;

  constructor(root: JsonObject, options: MenderOptions, doubtsReferences: boolean) {
    this.#root = root;
    this.#options = options;
    this.#doubtsReferences = doubtsReferences;
    this.#references = new References(root);
    for (const holder of ['$defs', 'definitions']) {
      for (const [name, given] of entriesOf(root[holder])) {
        this.#names.add(name);
        if (isObject(given)) this.#definitions.set(given, { holder, name, given });
      }
    }
  }

  run(): Mended {
    const schema = this.#mendObject(this.#root, '');
    const holders = new Map<string, [string, unknown][]>();
    // A set's iterator also visits what is added on the way, so a long chain of references needs no stack.
    for (const { holder, name, given } of this.#used) {
      const entries = holders.get(holder) ?? [];
      entries.push([name, this.#mend(given, `/${holder}/${name}`)]);
      holders.set(holder, entries);
    }
    for (const [holder, entries] of holders) schema[holder] = Object.fromEntries(entries);
    return { schema, dropped: [...this.#dropped], faults: [...this.#faults] };
  }

  #reportAt(path: string): Report {
    const drop = (cause: string) => {
      const note = path ? `${path}: ${cause}` : cause;
      this.#loosenings++;
      this.#dropped.add(note);
      return note;
    };
    return { unchecked: drop, fault: (cause) => this.#faults.add(drop(cause)) };
  }

  #mend(given: unknown, path: string): unknown {
    if (isObject(given)) return this.#mendObject(given, path);
    if (typeof given === 'boolean') return given;
    if (given === null || given === undefined) return {};
    this.#reportAt(path).fault('a schema must be an object');
    const type = typeof given === 'string' && typeNamed(given);
    return type ? { type } : {};
  }

  #mendObject(given: JsonObject, path: string): JsonObject {
    const report = this.#reportAt(path);
    const written = this.#withSharedProperties(given, report);
    const schema = modernise(this.#options.asDraft7 ? withoutNewerKeywords(written) : written);
    mendKeywords(schema, report);
    this.#mendPatterns(schema, report);
    if (this.#options.isLenient) dropContradictions(schema, given, this.#references, report);
    this.#mendReference(schema, given, report);
    const loosened = new Set<string>();
    for (const [key, value] of Object.entries(schema)) {
      if (typeof value === 'boolean' && HOLDS_ONE.test(key)) continue;
      const before = this.#loosenings;
      const mended = value === undefined ? value : this.#mendParts(key, value, `${path}/${key}`);
      if (mended === undefined) delete schema[key];
      else if (mended !== value) schema[key] = mended;
      if (this.#loosenings > before) loosened.add(key);
    }
    // Under these keywords, a part that allows more would make the whole allow less.
    if (loosened.has('oneOf')) allowOverlap(schema);
    if (loosened.has('not')) delete schema.not;
    if (loosened.has('contains')) delete schema.maxContains;
    if (loosened.has('if')) for (const key of ['if', 'then', 'else', 'unevaluatedProperties']) delete schema[key];
    return withNull(schema);
  }

  /** `undefined` drops the keyword. */
  #mendParts(key: string, value: unknown, path: string): unknown {
    if (HOLDS_DEFINITIONS.test(key)) return undefined;
    if (HOLDS_ONE.test(key)) return this.#mend(value, path);
    if (HOLDS_LIST.test(key)) {
      if (Array.isArray(value) && value.length > 0) return value.map((part, at) => this.#mend(part, `${path}/${at}`));
      return void this.#reportAt(path).fault('must be a list of at least one schema');
    }
    if (!HOLDS_NAMED.test(key)) return value;
    if (isObject(value))
      return Object.fromEntries(
        Object.entries(value).map(([name, part]) => [name, this.#mend(part, `${path}/${name}`)]),
      );
    // PHP writes an empty object as an empty list.
    return Array.isArray(value) && value.length === 0 ? {} : void this.#reportAt(path).fault('must be an object');
  }

  /** Reads `properties: {$ref}` as a reference to each of the properties there. */
  #withSharedProperties(given: JsonObject, report: Report): JsonObject {
    if (!isObject(given.properties) || typeof given.properties.$ref !== 'string') return given;
    const { $ref, ...own } = given.properties;
    const target = this.#references.target(given, $ref);
    if (!isObject(target)) {
      report.fault(`the $ref ${quote($ref)} points to nothing in this schema`);
      return { ...given, properties: own, additionalProperties: undefined };
    }
    const shared = Object.entries(target).map(([name, property]) => [name, this.#references.to(property ?? {}, name)]);
    return { ...given, properties: { ...Object.fromEntries(shared), ...own } };
  }

  #mendPatterns(schema: JsonObject, report: Report): void {
    const translate = (given: string) => {
      const { isLenient, skipsPattern } = this.#options;
      const result = skipsPattern?.(given) ? { failure: 'foreign' } : translatePattern(given);
      if ('pattern' in result) return result.pattern;
      // JSON Schema says that a pattern is JavaScript's, so one that can be read as that still checks.
      if (!isLenient && compiles(given, '')) return given;
      if (result.failure === 'broken') report.fault(`the pattern ${quote(given)} is not a regular expression`);
      else report[isLenient ? 'unchecked' : 'fault'](`the pattern ${quote(given)} has no equal in JavaScript`);
      return undefined;
    };
    const { pattern, patternProperties } = schema;
    if (typeof pattern === 'string') {
      // The model can still follow a pattern that nothing here can run.
      const hint = [schema.description, `Must match the pattern ${pattern}`].filter(Boolean).join('\n');
      schema.pattern = translate(pattern);
      if (schema.pattern === undefined) schema.description = hint;
    }
    if (!isObject(patternProperties)) return;
    const entries = Object.entries(patternProperties).map(([key, part]) => [translate(key), part]);
    const readable = entries.filter(([key]) => key !== undefined);
    schema.patternProperties = Object.fromEntries(readable);
    if (readable.length < entries.length) schema.additionalProperties = schema.unevaluatedProperties = undefined;
  }

  #mendReference(schema: JsonObject, given: JsonObject, report: Report): void {
    const ref = this.#options.asDraft7 ? given.$ref : referenceIn(given);
    if (ref === undefined) return;
    const target = this.#references.target(given);
    const subject = `the $ref ${quote(String(ref))}`;
    schema.$ref = undefined;
    if (target === undefined) {
      if (!this.#options.isLenient && META_SCHEMA.test(String(ref))) schema.$ref = ref;
      else report.fault(`${subject} points to nothing in this schema`);
    } else if (this.#references.closesCircle(given)) {
      report[this.#references.follow(given) === undefined ? 'fault' : 'unchecked'](`${subject} leads in a circle`);
    } else {
      if (this.#doubtsReferences) this.#loosenings++;
      schema.$ref = target === this.#root ? '#' : this.#pointerTo(target, String(ref));
    }
  }

  #pointerTo(target: unknown, ref: string): string {
    const newName = () => claimName(/\w+$/.exec(ref.slice(-64))?.[0] ?? 'schema', this.#names);
    const definition = this.#definitions.get(target) ?? { holder: '$defs', name: newName(), given: target };
    this.#definitions.set(target, definition);
    this.#used.add(definition);
    return `#/${definition.holder}/${encodeURIComponent(pointerKey(definition.name).toWellFormed())}`;
  }
}
