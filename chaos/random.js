import { createHash } from 'node:crypto';

/** Choices that depend only on the seed and the name, and so not on what else has drawn from that seed. */
export function randomFor(seed, name) {
  let draws = 0;
  const fraction = () => createHash('sha256').update(`${seed} ${name} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(fraction() * limit);
  return {
    below,
    chance: (share) => fraction() < share,
    pick: (items) => items[below(items.length)],
    shuffle(items) {
      const rest = [...items];
      return items.flatMap(() => rest.splice(below(rest.length), 1));
    },
  };
}
