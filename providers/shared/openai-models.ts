import type { ModelRequest } from '../../src/model/provider.ts';
import { THINKING_LEVELS, type ThinkingLevel } from '../../src/protocol/chat-request.ts';
import type { Ignore } from '../dialect.ts';
import { SHAPING, withoutSampling } from './sampling.ts';
import { nearestLevel } from './thinking.ts';

const REASONS = /^(o\d|gpt-([5-9]|\d\d\b))(?!.*-chat)/;
const NEVER_REASONS = /^(gpt-[34]|chatgpt-|gpt-.*-chat)/;
const ALWAYS_REASONS = /^(o\d|gpt-5(-|$)|gpt-.*-(pro|codex|astra)|gpt-6\.\d+-sol)/;
const CHAT_TOOLS_EXCLUDE_REASONING = /^gpt-(5\.[4-9]|[6-9])/;
const TAKES_ORIGINAL_IMAGES = /^gpt-(5\.[4-9]|[6-9])/;
const CHARGES_FOR_CACHE_WRITES = /^gpt-(5\.[6-9]|[6-9])/;

/** The first match applies. Any other name gets the level that was asked for, and may refuse it. */
const LEVELS: [RegExp, readonly ThinkingLevel[]][] = [
  [/^gpt-5(-|$)/, ['minimal', 'low', 'medium', 'high']],
  [/^(o\d|gpt-5\.1|gpt-oss)/, ['low', 'medium', 'high']],
  [/^gpt-5\.[2-5]/, ['low', 'medium', 'high', 'xhigh']],
  [REASONS, ['low', 'medium', 'high', 'xhigh', 'max']],
];

/** Bedrock puts a region and the vendor before the name. */
const bare = (model: string) => model.replace(/^([\w-]+\.)?openai\./, '');

export const isReasoningModel = (model: string) => REASONS.test(bare(model));
export const isOpenAiModel = (model: string) => isReasoningModel(model) || NEVER_REASONS.test(bare(model));
export const takesOriginalImages = (model: string) => TAKES_ORIGINAL_IMAGES.test(bare(model));
export const chargesForCacheWrites = (model: string) => CHARGES_FOR_CACHE_WRITES.test(bare(model));

export function reasoningEffort({ model, thinking }: ModelRequest, ignore: Ignore): string | undefined {
  if (thinking === undefined) return undefined;
  const name = bare(model);
  if (NEVER_REASONS.test(name)) {
    if (thinking) ignore('thinking', `${model} does not think.`);
    return undefined;
  }
  if (thinking) return nearestLevel(thinking, LEVELS.find(([models]) => models.test(name))?.[1] ?? THINKING_LEVELS);
  if (REASONS.test(name) && !ALWAYS_REASONS.test(name)) return 'none';
  ignore('thinking', `There is no known way to switch off thinking for ${model}.`);
  return undefined;
}

/** From GPT-5.4, Chat Completions takes tools only with reasoning switched off. */
export function chatReasoningEffort(request: ModelRequest, ignore: Ignore): string | undefined {
  const { model, tools, thinking } = request;
  if (tools.length === 0 || !CHAT_TOOLS_EXCLUDE_REASONING.test(bare(model)) || ALWAYS_REASONS.test(bare(model))) {
    return reasoningEffort(request, ignore);
  }
  if (thinking) ignore('thinking', `${model} can think beside tools only through the Responses API.`);
  return 'none';
}

/** The request without the settings that its model refuses at this effort. */
export function forEffort(request: ModelRequest, effort: string | undefined, ignore: Ignore): ModelRequest {
  if (effort === 'none' || !isReasoningModel(request.model)) return request;
  return withoutSampling(request, [...SHAPING, 'stop'], ignore, ' while it reasons');
}
