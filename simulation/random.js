/** One stream of choices from a seed. The generator is sfc32. */
export class Random {
  #state;

  constructor(seed) {
    this.#state = Int32Array.of(0x9e3779b9, seed, Math.floor(seed / 2 ** 32), 1);
    // Neighbouring seeds begin alike.
    for (let round = 0; round < 20; round++) this.fraction();
  }

  fraction() {
    const state = this.#state;
    const sum = state[0] + state[1] + state[3]++;
    state[0] = state[1] ^ (state[1] >>> 9);
    state[1] = state[2] + (state[2] << 3);
    state[2] = ((state[2] << 21) | (state[2] >>> 11)) + sum;
    return (sum >>> 0) / 2 ** 32;
  }

  chance(share) {
    return this.fraction() < share;
  }

  /** With both ends. */
  whole(least, most) {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  /** Every order of magnitude is as likely, so a delay meets races of any width. */
  spread(least, most) {
    return least * (most / least) ** this.fraction();
  }

  pick(items) {
    return items[this.whole(0, items.length - 1)];
  }

  /** One of the keys, by the weights that are their values. */
  weighted(weights) {
    const entries = Object.entries(weights);
    let rest = this.fraction() * entries.reduce((sum, [, weight]) => sum + weight, 0);
    for (const [key, weight] of entries) {
      rest -= weight;
      if (rest < 0) return key;
    }
    return undefined;
  }

  fill(bytes) {
    for (let at = 0; at < bytes.length; at++) bytes[at] = this.fraction() * 256;
    return bytes;
  }
}
