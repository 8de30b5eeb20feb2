import { mendToolName } from '../../model/tool-names.ts';
import { numbersIn, stringifyExact, tryParseExact } from '../../support/exact-json.ts';
import { isObject, type JsonObject, MAX_JSON_DEPTH } from '../../support/json.ts';
import type { Tool } from '../../tools/tool.ts';
import {
  admits,
  declares,
  requiredBy,
  type Shape,
  schemasOfItem,
  schemasOfProperty,
  shapesOf,
} from './schema-shapes.ts';

/** A caller's schema can branch without end, and this runs on the event loop. */
const MAX_STEPS = 100_000;
const CHARS_PER_STEP = 100;
const ENUM_VALUES_PER_STEP = 20;

/** Where nothing was changed, `value` is the very value that was read. */
interface Reading {
  value: unknown;
  fits: boolean;
}

/**
 * The arguments with each value in the type that the schema leaves no doubt about, or else the same object.
 * `json` is the text that they came from. The result is still to be validated.
 */
export function mendTypes(
  args: JsonObject,
  { name, parameters }: Pick<Tool, 'name' | 'parameters'>,
  json = '',
): JsonObject {
  try {
    const mender = new Mender(parameters, json);
    const { value } = mender.read(mender.withoutEnvelope(args, name), [parameters], 0);
    return isObject(value) ? value : args;
  } catch {
    // Too much work, or a broken `$ref`. The model is told what the validator found.
    return args;
  }
}

class Mender {
  readonly #root: JsonObject;
  /** How each number was written, because version 3.10 is not "3.1". */
  readonly #spellings = new Map<number, Set<string>>();
  #steps = 0;

  constructor(root: JsonObject, json: string) {
    this.#root = root;
    this.#noteSpellings(json);
  }

  /** Some models write the whole call, `{ name, arguments }`, where its arguments belong. */
  withoutEnvelope(args: JsonObject, tool: string): unknown {
    if ('name' in args && !mendToolName(String(args.name), [tool])) return args;
    const [key = '', ...others] = Object.keys(args).filter((name) => name !== 'name');
    if (others.length > 0 || !['arguments', 'parameters', 'args', 'input'].includes(key)) return args;
    const shapes = shapesOf([this.#root], this.#root, this.#spend);
    if (shapes.some((shape) => Object.keys(args).some((name) => declares(shape, name)))) return args;
    const inner = isObject(args[key]) ? args[key] : this.#converted(args[key]);
    return isObject(inner) ? inner : args;
  }

  read(value: unknown, schemas: unknown[], depth: number): Reading {
    if (depth > MAX_JSON_DEPTH) return { value, fits: false };
    const shapes = shapesOf(schemas, this.#root, this.#spend);
    for (const { enum: listed } of shapes.flat())
      if (Array.isArray(listed)) this.#spend(listed.length / ENUM_VALUES_PER_STEP);
    const readAs = (candidate: unknown) =>
      shapes.filter((shape) => admits(shape, candidate)).map((shape) => this.#readParts(candidate, shape, depth));
    let readings = readAs(value);
    if (readings.length === 0) {
      const converted = this.#converted(value);
      if (converted !== undefined) readings = readAs(converted);
    }
    const fitting = readings.filter(({ fits }) => fits);
    if (fitting.some((reading) => reading.value === value)) return { value, fits: true };
    // A lone reading is kept even if it does not fit, so that the model hears only of what is really wrong.
    const [first, ...others] = fitting.length > 0 ? fitting : readings;
    if (first && others.every((other) => this.#textOf(other) === this.#textOf(first))) return first;
    // Two readings count as fitting, or a branch further out would win by default. The validator refuses the value.
    return { value, fits: fitting.length > 0 };
  }

  #readParts(value: unknown, shape: Shape, depth: number): Reading {
    if (isObject(value)) return this.#readProperties(value, shape, depth);
    if (!Array.isArray(value)) return { value, fits: true };
    const items = value.map((item, index) => this.read(item, schemasOfItem(shape, index), depth + 1));
    const changed = items.some((item, index) => item.value !== value[index]);
    return { value: changed ? items.map((item) => item.value) : value, fits: items.every(({ fits }) => fits) };
  }

  #readProperties(object: JsonObject, shape: Shape, depth: number): Reading {
    const required = requiredBy(shape);
    this.#spend(required.length);
    const kept: [string, unknown][] = [];
    let fits = required.every((key) => Object.hasOwn(object, String(key)));
    let changed = false;
    for (const [key, given] of Object.entries(object)) {
      const reading = this.read(given, schemasOfProperty(shape, key), depth + 1);
      const isNull = given === null || given === 'null';
      const notGiven = isNull && !reading.fits && declares(shape, key) && !required.includes(key);
      changed ||= notGiven || reading.value !== given;
      if (notGiven) continue;
      fits &&= reading.fits;
      kept.push([key, reading.value]);
    }
    return { value: changed ? Object.fromEntries(kept) : object, fits };
  }

  /** The one other value that this one can stand for. */
  #converted(value: unknown): unknown {
    if (typeof value === 'boolean' || typeof value === 'bigint') return String(value);
    if (typeof value === 'number') {
      const [spelling = String(value), other] = this.#spellings.get(value) ?? [];
      return other ? undefined : spelling;
    }
    if (typeof value !== 'string') return undefined;
    this.#spend(value.length / CHARS_PER_STEP);
    if (/^\s*(true|false)\s*$/i.test(value)) return /true/i.test(value);
    const parsed = tryParseExact(value);
    if (typeof parsed === 'string') return this.#converted(parsed);
    if (typeof parsed === 'object') this.#noteSpellings(value);
    return parsed === Infinity || parsed === -Infinity ? undefined : parsed;
  }

  #noteSpellings(json: string): void {
    for (const { literal } of numbersIn(json))
      this.#spellings.set(Number(literal), (this.#spellings.get(Number(literal)) ?? new Set<string>()).add(literal));
  }

  #textOf({ value }: Reading): string {
    const text = stringifyExact(value);
    this.#spend(text.length / CHARS_PER_STEP);
    return text;
  }

  readonly #spend = (steps: number): void => {
    this.#steps += steps;
    if (this.#steps > MAX_STEPS) throw new RangeError('too many steps');
  };
}
