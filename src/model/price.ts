import type { TokenCounts } from './provider.ts';

/** Per million tokens. */
interface Rates {
  input: number;
  output: number;
  /** The default of these two is `input`. */
  cachedInput?: number;
  cacheWrite?: number;
  /** For writes that are kept for an hour. The default is twice `input`, as Anthropic charges. */
  longCacheWrite?: number;
}

export interface Price extends Rates {
  /** The rates of a whole call whose prompt has more tokens than `above`. */
  longPrompt?: Rates & { above: number };
}

/** The operator's price comes first, since the provider's own figure may be in another currency. */
export function costOf(price: Price | undefined, counts: TokenCounts): number | undefined {
  if (!price) return counts.cost;
  const { prompt, completion, cached = 0, cacheWrites = 0, longCacheWrites = 0 } = counts;
  const rates = price.longPrompt && prompt > price.longPrompt.above ? price.longPrompt : price;
  const { input, output, cachedInput = input, cacheWrite = input, longCacheWrite = 2 * input } = rates;
  const writes = (cacheWrites - longCacheWrites) * cacheWrite + longCacheWrites * longCacheWrite;
  return ((prompt - cached - cacheWrites) * input + cached * cachedInput + writes + completion * output) / 1e6;
}
