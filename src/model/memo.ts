import type { Hold, Memory } from '../support/memory.ts';

/** Less than this is made again in a few microseconds, and would add much to a stream's memory. */
const WORTH_KEEPING_BYTES = 32_768;

/**
 * Where a provider leaves what it has made of a run's request, since the next one begins with the same.
 * It only saves work, and may be empty at any time.
 */
export class Memo {
  readonly #memory: Memory;
  readonly #hold: Hold;
  #kept: object[] = [];

  constructor(memory: Memory) {
    this.#memory = memory;
    this.#hold = memory.hold();
  }

  /** The one that was left here, or else a new one. */
  get<Kept extends object>(Kind: new () => Kept): Kept {
    const kept = this.#kept.find((each) => each instanceof Kind);
    if (kept) return kept as Kept;
    const made = new Kind();
    this.#kept.push(made);
    return made;
  }

  /** Says how much it all weighs now. It stays only while the node has so much room that nobody is refused for it. */
  weigh(bytes: number): void {
    this.#hold.resize(bytes);
    if (bytes < WORTH_KEEPING_BYTES || this.#memory.isShort) this.clear();
  }

  clear(): void {
    this.#kept = [];
    this.#hold.resize(0);
  }
}
