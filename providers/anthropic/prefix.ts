import { createHash, type Hash } from 'node:crypto';
import { unmarkIntegers } from '../../src/support/exact-json.ts';
import { withoutMarks } from '../../src/support/slots.ts';

/**
 * Claude's signature binds thinking to the system prompt, the tools and every earlier message, and the API
 * refuses it under any others. This is a fingerprint of those. Nothing is hashed until one is asked for,
 * and nothing twice.
 */
export class Prefix {
  #hash: Hash | undefined;
  #unhashed: unknown[] = [];

  add(part: unknown): void {
    if (this.#hash) this.#hash.update(withoutMarks(unmarkIntegers(JSON.stringify(part))));
    else this.#unhashed.push(part);
  }

  fingerprint(): string {
    if (!this.#hash) {
      this.#hash = createHash('sha256');
      for (const part of this.#unhashed.splice(0)) this.add(part);
    }
    return this.#hash.copy().digest('base64url').slice(0, 22);
  }
}
