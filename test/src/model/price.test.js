import { expect, test } from 'vitest';
import { costOf } from '../../../src/model/price.ts';

const M = 1e6;
const price = { input: 2, output: 10, cachedInput: 0.2, cacheWrite: 2.5 };
const counts = { prompt: 7 * M, cached: 4 * M, cacheWrites: 2 * M, completion: M };

test.each([
  ['each kind of token once', price, counts, 2 + 0.8 + 5 + 10],
  ['the cache as input, where it has no price', { input: 2, output: 10 }, counts, 14 + 10],
  ['writes for an hour at twice the input', price, { ...counts, longCacheWrites: M }, 2 + 0.8 + 2.5 + 4 + 10],
  [
    'writes for an hour at their own price',
    { ...price, longCacheWrite: 3 },
    { ...counts, longCacheWrites: 2 * M },
    2 + 0.8 + 6 + 10,
  ],
  ['a long prompt at its own rates', { ...price, longPrompt: { above: M, input: 4, output: 15 } }, counts, 28 + 15],
  ['a prompt at the limit as usual', { ...price, longPrompt: { above: 7 * M, input: 4, output: 15 } }, counts, 17.8],
  ["by the operator's price before the provider's figure", price, { ...counts, cost: 1 }, 17.8],
  ["by the provider's figure otherwise", undefined, { ...counts, cost: 1 }, 1],
])('prices %s', (_, rates, tokens, cost) => {
  expect(costOf(rates, tokens)).toBeCloseTo(cost);
});
