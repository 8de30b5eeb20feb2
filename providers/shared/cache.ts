import type { ModelRequest } from '../../src/model/provider.ts';
import { hashOf, type JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { isOpenAiModel } from './openai-models.ts';

export const SHORT_MARK = { type: 'ephemeral' };
const LONG_MARK = { type: 'ephemeral', ttl: '1h' };
/** A mark finds an earlier one only within 20 blocks, and an iteration adds up to four. */
const ITERATIONS_PER_LONG_MARK = 4;

/** Claude caches a prompt only up to such a mark, and charges extra for writing it. */
export function cacheMark({ cache }: ModelRequest): JsonObject | undefined {
  return cache && (cache.lifetime === 'short' ? SHORT_MARK : LONG_MARK);
}

/**
 * The mark at a prompt's end. Only what a mark adds to the cache is billed at its rate, so with `mixed` most tool
 * results, which are large, are written for minutes, and the next long mark takes them into the hour.
 */
export function endMark(request: ModelRequest): JsonObject | undefined {
  return request.cache && (endsWithLongMark(request) ? LONG_MARK : SHORT_MARK);
}

export function endsWithLongMark({ cache, messages }: ModelRequest): boolean {
  if (cache?.lifetime !== 'mixed') return cache?.lifetime === 'long';
  const sinceQuestion = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  return sinceQuestion.filter(({ role }) => role === 'assistant').length % ITERATIONS_PER_LONG_MARK === 0;
}

/** One for each agent. A key for each conversation would keep them from sharing the system prompt. */
export function cacheKey({ cache, model }: ModelRequest, { isOpenAi }: Quirks): string | undefined {
  return cache && (isOpenAi || isOpenAiModel(model)) ? hashOf(cache.group) : undefined;
}
