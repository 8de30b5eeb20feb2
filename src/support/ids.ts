import { randomFillSync } from 'node:crypto';
import { clock } from './clock.ts';

const ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
const RANDOM_LENGTH = 16;

/** One process's ids. `fill` gives it random bytes. */
export function idMaker(fill: (pool: Buffer) => void): () => string {
  // One call to the system's generator serves many ids.
  const pool = Buffer.alloc(RANDOM_LENGTH * 256);
  let used = pool.length;
  let lastTime = 0;
  return () => {
    if (used === pool.length) {
      fill(pool);
      used = 0;
    }
    lastTime = Math.max(lastTime + 1, clock.now() * 32);
    const id = Buffer.allocUnsafe(10 + RANDOM_LENGTH);
    for (let at = 9, rest = lastTime; at >= 0; at--, rest = Math.floor(rest / 32))
      id[at] = ALPHABET.charCodeAt(rest % 32);
    for (let at = 10; at < id.length; at++) id[at] = ALPHABET.charCodeAt(pool.readUInt8(used++) % 32);
    return id.toString('latin1');
  };
}

/** 26 characters that cannot be guessed, and that sort in the order in which this process made them. */
export const newId = idMaker(randomFillSync);

export const isId = (text: string): boolean => /^[0-9A-Z]{26}$/.test(text);
