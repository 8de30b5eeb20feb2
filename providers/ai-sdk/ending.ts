import type { ModelOutcome, TokenCounts } from '../../src/model/provider.ts';
import { endedEarly, ReportedFailure } from '../dialect.ts';
import { asCount, asObject, asText } from '../shared/loose-json.ts';

/** `reason` is that of the `finish` part, if one came. Throws unless the answer is whole. */
export function finishOf(reason: unknown): ModelOutcome['finish'] {
  const { unified = 'interrupted', raw } = asObject(reason);
  // Packages write a `finish` part even for a stream that broke off. It then lacks the vendor's reason.
  if (unified === 'interrupted' || (unified === 'other' && !raw)) throw endedEarly();
  if (unified === 'error' || /^malformed/i.test(asText(raw)))
    throw new ReportedFailure({ message: `The answer ended with ${asText(raw) || 'an error'}` });
  if (raw === 'pause_turn') return 'pause';
  if (unified === 'length' || raw === 'model_context_window_exceeded') return 'length';
  return unified === 'content-filter' || raw === 'refusal' ? 'refusal' : 'stop';
}

export function countsOf(usage: unknown): TokenCounts | undefined {
  const { inputTokens, outputTokens, raw } = asObject(usage);
  const input = asObject(inputTokens);
  const output = asObject(outputTokens);
  const prompt = asCount(input.total);
  if (prompt === undefined) return undefined;
  return {
    prompt,
    completion: asCount(output.total) ?? 0,
    cached: asCount(input.cacheRead),
    cacheWrites: asCount(input.cacheWrite) || undefined,
    longCacheWrites: asCount(asObject(asObject(raw).cache_creation).ephemeral_1h_input_tokens) || undefined,
    reasoning: asCount(output.reasoning),
  };
}
