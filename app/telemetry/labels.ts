const MAX_NAMES = 200;
const MAX_NAME_CHARS = 128;

/** The values of a label whose names come from callers or models. Each costs memory for good, so they are capped. */
export class BoundedLabel {
  readonly #names: Set<string>;
  #room = MAX_NAMES;

  /** The names that the operator has listed take none of the room. */
  constructor(listed: string[] = []) {
    this.#names = new Set(listed);
  }

  /** A new name is let in only if it `isReal`, so that made-up ones cannot crowd out the rest. */
  of(name: string, isReal: boolean): string {
    if (this.#names.has(name)) return name;
    if (!isReal || this.#room === 0 || name.length > MAX_NAME_CHARS) return 'other';
    this.#room--;
    this.#names.add(name);
    return name;
  }
}
