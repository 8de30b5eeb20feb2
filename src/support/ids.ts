import { randomFillSync } from 'node:crypto';
import { clock } from './clock.ts';

const ALPHABET = '0123456789ABCDEFGHJKMNPQRSTVWXYZ';
const RANDOM_LENGTH = 16;

function writeTime(id: Buffer, time: number): void {
  for (let at = 9, rest = time; at >= 0; at--, rest = Math.floor(rest / 32)) id[at] = ALPHABET.charCodeAt(rest % 32);
}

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
    writeTime(id, lastTime);
    for (let at = 10; at < id.length; at++) id[at] = ALPHABET.charCodeAt(pool.readUInt8(used++) % 32);
    return id.toString('latin1');
  };
}

/** 26 characters that cannot be guessed, and that sort in the order in which this process made them. */
export const newId = idMaker(randomFillSync);

/** Sorts below every id that was made at this time or later. */
export function belowIdsSince(ms: number): string {
  const prefix = Buffer.alloc(10);
  writeTime(prefix, Math.max(0, ms) * 32);
  return prefix.toString('latin1');
}

export const isId = (text: string): boolean => /^[0-9A-Z]{26}$/.test(text);
