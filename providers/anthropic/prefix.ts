import { createHash, type Hash } from 'node:crypto';
import { unmarkIntegers } from '../../src/support/exact-json.ts';
import { sameJson } from '../../src/support/json.ts';
import { withoutMarks } from '../../src/support/slots.ts';

/**
 * Claude's signature binds thinking to the system prompt, the tools and every earlier message, and the API
 * refuses it under any others. This is a fingerprint of those. Nothing is hashed until one is asked for,
 * and nothing twice, even in a later request, for as long as that begins with the same parts.
 */
export class Prefix {
  readonly #parts: unknown[] = [];
  /** By the number of parts that each is of. */
  readonly #fingerprints: (string | undefined)[] = [];
  /** How many of the parts the present request has had. */
  #length = 0;
  #hashed: { hash: Hash; length: number } | undefined;

  begin(preamble: unknown): void {
    this.#length = 0;
    this.add(preamble);
  }

  add(part: unknown): void {
    const at = this.#length++;
    if (at < this.#parts.length && !sameJson(this.#parts[at], part)) {
      this.#parts.length = at;
      this.#fingerprints.splice(at + 1);
      if (this.#hashed && this.#hashed.length > at) this.#hashed = undefined;
    }
    this.#parts[at] ??= part;
  }

  fingerprint(): string {
    const fingerprint = this.#fingerprints[this.#length] ?? this.#hash().copy().digest('base64url').slice(0, 22);
    this.#fingerprints[this.#length] = fingerprint;
    return fingerprint;
  }

  #hash(): Hash {
    if (!this.#hashed || this.#hashed.length > this.#length) this.#hashed = { hash: createHash('sha256'), length: 0 };
    const { hash, length } = this.#hashed;
    for (const part of this.#parts.slice(length, this.#length))
      hash.update(withoutMarks(unmarkIntegers(JSON.stringify(part))));
    this.#hashed.length = this.#length;
    return hash;
  }
}
