import { sum } from '../harness/numbers.js';

export const writtenIn = ({ written }) => sum(Object.values(written));
export const promptIn = (usage) => usage.plain + usage.read + writtenIn(usage);

/** In dollars. */
export function costOf({ price, lifetimes }, { plain, read, written, output = 0 }) {
  const writes = sum(Object.entries(written).map(([lifetime, tokens]) => tokens * lifetimes[lifetime].price));
  return (plain * price.input + read * price.read + writes + output * price.output) / 1e6;
}

export const billOf = (rules, usages) => ({
  total: sum(usages.map((usage) => costOf(rules, usage))),
  input: sum(usages.map((usage) => costOf(rules, { ...usage, output: 0 }))),
});
