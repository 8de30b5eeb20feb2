import type { ModelRequest } from '../../src/model/provider.ts';
import type { Ignore } from '../dialect.ts';

const REASONS = /^(o\d|gpt-([5-9]|\d\d\b))(?!.*-chat)/;
const NEVER_REASONS = /^(gpt-[34]|chatgpt-|gpt-.*-chat)/;
const ALWAYS_REASONS = /^(o\d|gpt-5(-|$)|gpt-.*-(pro|codex)|gpt-6.*-(sol|astra))/;
const CHAT_TOOLS_EXCLUDE_REASONING = /^gpt-(5\.[4-9]|[6-9])/;

export const isReasoningModel = (model: string) => REASONS.test(model);

/** A name that is not one of OpenAI's, such as an Azure deployment, gets the effort that was asked for. */
export function reasoningEffort({ model, thinking }: ModelRequest, ignore: Ignore): string | undefined {
  if (thinking === undefined) return undefined;
  if (NEVER_REASONS.test(model)) {
    if (thinking) ignore('thinking', `${model} does not think.`);
    return undefined;
  }
  if (thinking) return thinking === true ? 'medium' : thinking;
  if (REASONS.test(model) && !ALWAYS_REASONS.test(model)) return 'none';
  ignore('thinking', `There is no known way to switch off thinking for ${model}.`);
  return undefined;
}

/** From GPT-5.4, Chat Completions takes tools only with reasoning switched off. */
export function chatReasoningEffort(request: ModelRequest, ignore: Ignore): string | undefined {
  const { model, tools, thinking } = request;
  if (tools.length === 0 || !CHAT_TOOLS_EXCLUDE_REASONING.test(model) || ALWAYS_REASONS.test(model)) {
    return reasoningEffort(request, ignore);
  }
  if (thinking) ignore('thinking', `${model} can think beside tools only through the Responses API.`);
  return 'none';
}

export function temperatureFor(request: ModelRequest, effort: string | undefined, ignore: Ignore): number | undefined {
  const { model, temperature } = request;
  if (temperature === undefined || !REASONS.test(model) || effort === 'none') return temperature;
  ignore('temperature', `${model} takes no temperature while it reasons.`);
  return undefined;
}
