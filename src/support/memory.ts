import { getHeapStatistics } from 'node:v8';
import { isObject } from './json.ts';

export const MEGABYTE = 2 ** 20;

/** What a string, an object or a place in one costs, apart from its text. */
const VALUE_BYTES = 32;

/** What has been let in may grow this far beyond the limit before any of it is put out. */
const OVERFULL = 1.25;

/** About how many bytes of the heap a piece of JSON takes. */
export function weightOf(value: unknown): number {
  if (typeof value === 'string') {
    const bytes = Buffer.byteLength(value);
    // One character beyond Latin-1 makes every character of a string take two bytes.
    return VALUE_BYTES + (bytes === value.length ? bytes : Math.max(bytes, 2 * value.length));
  }
  let weight = VALUE_BYTES;
  if (Array.isArray(value)) for (const inner of value) weight += weightOf(inner);
  else if (isObject(value)) for (const key in value) weight += weightOf(value[key]);
  return weight;
}

export const inMegabytes = (bytes: number): string => `${(bytes / MEGABYTE).toFixed(1)} MB`;

/** A third of the heap. The rest is for the program itself, and for the copies that parsing and sending make. */
export function defaultMemoryLimit(): number {
  // V8's figure includes its young generation, which holds nothing for long and does not shrink with the flag.
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(' ')}`;
  const megabytes = Number([...flags.matchAll(/--max[-_]old[-_]space[-_]size=(\d+)/g)].at(-1)?.[1]) || Infinity;
  return Math.floor(Math.min(megabytes * MEGABYTE, getHeapStatistics().heap_size_limit) / 3);
}

/** A part of the budget, which its owner keeps in step with what it holds. */
export class Hold {
  readonly #totals: Totals;
  #bytes = 0;
  #isClosed = false;

  constructor(totals: Totals) {
    this.#totals = totals;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** It never refuses, so ask for room first. With 0, all is given back. */
  resize(bytes: number): void {
    if (this.#isClosed) return;
    this.#totals.used += bytes - this.#bytes;
    this.#totals.holds += Math.sign(bytes) - Math.sign(this.#bytes);
    this.#bytes = bytes;
  }

  /** Gives all back for good: what it was held for is over, so nobody would give back any more. */
  close(): void {
    this.resize(0);
    this.#isClosed = true;
  }
}

interface Totals {
  used: number;
  /** How many are not empty. */
  holds: number;
}

/** Counts the bytes that a node holds for requests, runs and readers. */
export class Memory {
  readonly limit: number;
  /** The most that a request may bring, and the most of a conversation that a run reads. */
  readonly maxInput: number;
  /** The most that a run's log may grow to. With its history, it then still fits an empty node. */
  readonly maxLog: number;
  readonly #totals: Totals = { used: 0, holds: 0 };

  constructor(limit: number) {
    this.limit = limit;
    this.maxInput = limit / 4;
    this.maxLog = limit / 2;
  }

  get used(): number {
    return this.#totals.used;
  }

  /** Whatever comes in must leave as much room again, so large things can never keep small ones out. */
  hasRoomFor(bytes: number): boolean {
    return this.used + bytes + Math.min(bytes, this.maxInput) <= this.limit;
  }

  /** The largest runs no longer fit. */
  get isShort(): boolean {
    return this.used > this.maxInput;
  }

  /** The laxer test, for work that this node has accepted and whose caller is waiting. */
  get isFull(): boolean {
    return this.used >= this.limit;
  }

  /** The node holds far too much, and this is one of the larger parts. */
  mustGiveWay({ bytes }: Hold): boolean {
    return this.used > this.limit * OVERFULL && bytes * this.#totals.holds >= this.used;
  }

  hold(bytes = 0): Hold {
    const hold = new Hold(this.#totals);
    hold.resize(bytes);
    return hold;
  }
}
