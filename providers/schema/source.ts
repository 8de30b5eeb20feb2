import { unescape as percentDecoded } from 'node:querystring';
import { type JsonObject, pointerPath, valueAt } from '../../src/support/json.ts';

const DEEPEST = 64;
const MOST_GROWTH = 10;
const SPARE_CHARACTERS = 20_000;

/** Its message completes "The schema of this tool …". */
export class Inexpressible extends Error {}

/** A schema being read. References can make a small one expand without end, so all work on it is charged here. */
export class SchemaSource {
  readonly root: JsonObject;
  #charactersLeft: number;

  constructor(root: JsonObject) {
    this.root = root;
    this.#charactersLeft = sizeOf(root) * MOST_GROWTH + SPARE_CHARACTERS;
  }

  charge(characters: number, depth = 0): void {
    this.#charactersLeft -= characters;
    if (depth > DEEPEST) throw new Inexpressible('is nested too deeply');
    if (this.#charactersLeft < 0) throw new Inexpressible('is too large once its references are written out');
  }

  /** `undefined` unless the reference is a JSON Pointer into this schema. */
  resolve(reference: string): unknown {
    this.charge(reference.length);
    if (reference !== '#' && !reference.startsWith('#/')) return undefined;
    const path = pointerPath(reference.slice(1)).map((key) => percentDecoded(key));
    return valueAt(this.root, path);
  }
}

export function sizeOf(value: unknown): number {
  try {
    return JSON.stringify(value)?.length ?? 0;
  } catch {
    throw new Inexpressible('cannot be written as JSON');
  }
}
