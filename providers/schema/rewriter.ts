import { isObject, type JsonObject } from '../../src/support/json.ts';
import { asList, asObject } from '../shared/loose-json.ts';
import { allowsObject, flatten } from './flatten.ts';
import { plainKeywords, standardKeywords, typesOf } from './keywords.ts';
import { Inexpressible, type SchemaSource, sizeOf } from './source.ts';

/** `inline` has its references and `allOf` written out, and an `enum` for each `const`. `plain` also keeps to OpenAPI's keywords. */
export type SchemaForm = 'standard' | 'inline' | 'plain';

/** Rewrites one schema with standard keywords only. */
export class SchemaRewriter {
  /** Set where a part had to be left open. */
  loss: string | undefined;
  readonly #source: SchemaSource;
  readonly #isPlain: boolean;
  readonly #writesOut: boolean;
  /** Each target of a reference, with its name under `$defs`. The root is reshaped, so old pointers may not hold. */
  readonly #definitions = new Map<unknown, string>();
  readonly #beingWrittenOut = new Set<unknown>();

  constructor(source: SchemaSource, form: SchemaForm) {
    this.#source = source;
    this.#isPlain = form === 'plain';
    this.#writesOut = form !== 'standard';
  }

  rewriteRoot(): JsonObject {
    const flat = flatten(this.#source.root, this.#source);
    if (!allowsObject(flat)) throw new Inexpressible('does not describe an object');
    const root = this.#rewrite({ ...flat, type: 'object', nullable: false, enum: undefined, const: undefined }, 0);
    root.properties ??= {};

    const definitions: JsonObject = {};
    // Rewriting one definition may add more, which this loop then reaches.
    for (const [target, name] of this.#definitions) definitions[name] = this.#rewrite(target, 0);
    return this.#definitions.size > 0 ? { ...root, $defs: definitions } : root;
  }

  #rewrite(value: unknown, depth: number): JsonObject {
    const mustMerge = this.#writesOut && asList(asObject(value).allOf).length > 1;
    const schema = mustMerge ? flatten(value, this.#source, depth) : asObject(value);
    const keywords = this.#isPlain ? plainKeywords(schema) : standardKeywords(schema);
    this.#source.charge(sizeOf(keywords) + Object.keys(schema).length, depth);
    return {
      ...(typeof schema.$ref === 'string' && this.#reference(schema.$ref, depth)),
      ...this.#combinators(schema, depth + 1),
      ...keywords,
      ...(this.#writesOut && keywords.const !== undefined && { enum: [keywords.const] }),
      ...this.#objectKeywords(schema, depth + 1),
      ...this.#arrayKeywords(schema, depth + 1),
    };
  }

  #reference(reference: string, depth: number): JsonObject {
    const target = this.#source.resolve(reference);
    if (target === undefined) {
      this.loss = 'refers to a schema outside itself, so the model sees that part as open';
      return {};
    }
    if (!this.#writesOut) {
      const label = /\w{0,40}$/.exec(reference.slice(-40))?.[0] || 'root';
      const name = this.#definitions.get(target) ?? `${label}_${this.#definitions.size}`;
      this.#definitions.set(target, name);
      return { $ref: `#/$defs/${name}` };
    }
    if (this.#beingWrittenOut.has(target)) {
      this.loss = 'is recursive, which this API cannot express, so the model sees the inner levels as open objects';
      return { type: 'object' };
    }
    this.#beingWrittenOut.add(target);
    const written = this.#rewrite(target, depth + 1);
    this.#beingWrittenOut.delete(target);
    return written;
  }

  #combinators(schema: Readonly<JsonObject>, depth: number): JsonObject {
    // `oneOf` becomes `anyOf`, which tells a model the same and which every API takes.
    const anyOf = asList(schema.anyOf ?? schema.oneOf).map((branch) => this.#rewrite(branch, depth));
    const allOf = asList(schema.allOf).map((branch) => this.#rewrite(branch, depth));
    return {
      ...(allOf.length > 0 && (this.#writesOut ? allOf[0] : { allOf })),
      ...(anyOf.length > 0 && (this.#isPlain ? withNullAsFlag(anyOf) : { anyOf })),
    };
  }

  #objectKeywords(schema: Readonly<JsonObject>, depth: number): JsonObject {
    const keywords: JsonObject = {};
    const properties = asObject(schema.properties);
    this.#source.charge(sizeOf(Object.keys(properties)) + sizeOf(schema.required));
    if (isObject(schema.properties)) {
      const allowed = Object.entries(properties).filter(([, property]) => property !== false);
      keywords.properties = Object.fromEntries(allowed.map(([name, inner]) => [name, this.#rewrite(inner, depth)]));
    }
    const required = asList(schema.required).filter(
      (name) => typeof name === 'string' && (!this.#isPlain || Object.hasOwn(properties, name)),
    );
    if (required.length > 0) keywords.required = [...new Set(required)];

    const { additionalProperties: others, patternProperties } = schema;
    if (!this.#isPlain && others !== undefined && patternProperties === undefined) {
      keywords.additionalProperties = typeof others === 'boolean' ? others : this.#rewrite(others, depth);
    }
    return keywords;
  }

  /** OpenAI and Gemini refuse an array without `items`, and a tuple has none. */
  #arrayKeywords(schema: Readonly<JsonObject>, depth: number): JsonObject {
    if (!typesOf(schema).includes('array') && schema.items === undefined) return {};
    const forms = [...asList(schema.prefixItems), schema.items].flat().filter(isObject);
    return { items: this.#rewrite(forms.length > 1 ? { anyOf: forms } : forms[0], depth) };
  }
}

/** In a plain schema, a branch that allows only null has been reduced to `{ nullable: true }`. */
function withNullAsFlag(branches: JsonObject[]): JsonObject {
  const others = branches.filter((branch) => !branch.nullable || branch.type || branch.anyOf);
  const flag = others.length < branches.length && { nullable: true };
  return { ...(others.length > 1 ? { anyOf: others } : others[0]), ...flag };
}
