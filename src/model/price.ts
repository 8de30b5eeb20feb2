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

/** A prompt's tokens by their rate. Each is in one part, even where a provider's figures do not add up. */
export function partsOf({ prompt, cached: read = 0, cacheWrites = 0, longCacheWrites = 0 }: TokenCounts) {
  const cached = Math.min(read, prompt);
  const writes = Math.min(cacheWrites, prompt - cached);
  const longWrites = Math.min(longCacheWrites, writes);
  return { fresh: prompt - cached - writes, cached, shortWrites: writes - longWrites, longWrites };
}

/** The operator's price comes first, since the provider's own figure may be in another currency. */
export function costOf(price: Price | undefined, counts: TokenCounts): number | undefined {
  if (!price) return counts.cost;
  const { fresh, cached, shortWrites, longWrites } = partsOf(counts);
  const rates = price.longPrompt && counts.prompt > price.longPrompt.above ? price.longPrompt : price;
  const { input, output, cachedInput = input, cacheWrite = input, longCacheWrite = 2 * input } = rates;
  const writes = shortWrites * cacheWrite + longWrites * longCacheWrite;
  return (fresh * input + cached * cachedInput + writes + counts.completion * output) / 1e6;
}
