import type { ModelRequest } from '../../src/model/provider.ts';
import { hashOf, type JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { isOpenAiModel } from './openai-models.ts';

export const SHORT_MARK = { type: 'ephemeral' };
const LONG_MARK = { type: 'ephemeral', ttl: '1h' };

/** Claude caches a prompt only up to such a mark, and charges extra for writing it. */
export function cacheMark({ cache }: ModelRequest): JsonObject | undefined {
  return cache && (cache.lifetime === 'long' ? LONG_MARK : SHORT_MARK);
}

/** One for each agent. A key for each conversation would keep them from sharing the system prompt. */
export function cacheKey({ cache, model }: ModelRequest, { isOpenAi }: Quirks): string | undefined {
  return cache && (isOpenAi || isOpenAiModel(model)) ? hashOf(cache.group) : undefined;
}
