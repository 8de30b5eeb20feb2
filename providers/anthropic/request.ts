import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Dialect, Ignore } from '../dialect.ts';
import { withKeysForClaude } from '../schema/claude-keys.ts';
import { parametersFor } from '../schema/parameters.ts';
import { claudeFormat } from '../schema/response-format.ts';
import { asObject } from '../shared/loose-json.ts';
import { type Message, toMessages } from './messages.ts';
import { type ModelTraits, traitsOf } from './models.ts';
import { AnthropicReader } from './reader.ts';

const CACHE = { type: 'ephemeral' };
const BUDGETS = { low: 2048, medium: 8192, high: 24_576 };
const SMALLEST_BUDGET = 1024;

export const anthropicDialect: Dialect = {
  path: '/v1/messages',
  formatFor: claudeFormat,
  prepare(request, quirks, sink, format) {
    const ignore: Ignore = (setting, reason) => sink.settingIgnored(setting, reason);
    const traits = traitsOf(request.model);
    const maxTokens = request.maxTokens ?? traits.defaultMaxTokens;
    if (request.temperature !== undefined) ignore('temperature', "Anthropic's API takes no temperature.");

    // A cache mark of its own lets different conversations share the tools and the system prompt.
    const system = request.system?.trim() ? [{ type: 'text', text: request.system, cache_control: CACHE }] : undefined;
    const tools = request.tools.map((tool) => ({
      name: tool.name,
      description: tool.description,
      input_schema: withKeysForClaude(parametersFor(tool, quirks, ignore)),
    }));
    const { messages, prefix } = toMessages(request.messages, [system, tools]);
    const body: JsonObject = {
      model: request.model,
      max_tokens: maxTokens,
      stream: true,
      cache_control: CACHE,
      system,
      messages,
      ...(tools.length > 0 && { tools, tool_choice: toolChoice(request, traits, ignore) }),
      ...(traits.thinking === 'budget'
        ? budgetedThinking(request, maxTokens, messages, ignore)
        : adaptiveThinking(request, traits, ignore)),
    };
    if (format) body.output_config = { ...asObject(body.output_config), format };
    return { body, reader: new AnthropicReader(sink, prefix) };
  },
};

function toolChoice({ model, toolChoice: choice }: ModelRequest, traits: ModelTraits, ignore: Ignore): JsonObject {
  if (choice === 'auto' || choice === 'none') return { type: choice };
  if (traits.takesForcedChoice) return choice === 'required' ? { type: 'any' } : { type: 'tool', name: choice.name };
  ignore('tool_choice', `${model} cannot be forced to call a tool.`);
  return { type: 'auto' };
}

function adaptiveThinking({ model, thinking }: ModelRequest, traits: ModelTraits, ignore: Ignore): JsonObject {
  if (thinking === false) {
    if (traits.thinking !== 'always') return { thinking: { type: 'disabled' } };
    ignore('thinking', `${model} always thinks.`);
  }
  if (thinking === undefined && traits.thinking === 'off_by_default') return {};
  return {
    // Otherwise thinking arrives empty, and with it what the model says between calls.
    thinking: { type: 'adaptive', display: 'summarized' },
    output_config: typeof thinking === 'string' ? { effort: thinking } : undefined,
  };
}

function budgetedThinking(request: ModelRequest, maxTokens: number, messages: Message[], ignore: Ignore): JsonObject {
  const { model, thinking, toolChoice: choice } = request;
  if (!thinking) return {};

  let obstacle: string | undefined;
  if (maxTokens <= SMALLEST_BUDGET) obstacle = `unless max_tokens is above ${SMALLEST_BUDGET}`;
  else if (choice !== 'auto' && choice !== 'none') obstacle = 'while a tool is forced';
  else if (turnBeganWithoutThinking(messages)) obstacle = 'in a turn that began without thinking';
  if (obstacle) {
    ignore('thinking', `${model} cannot think ${obstacle}.`);
    return {};
  }
  const wanted = BUDGETS[thinking === true ? 'medium' : thinking];
  const budget = Math.max(SMALLEST_BUDGET, Math.min(wanted, Math.floor(maxTokens * 0.8)));
  return { thinking: { type: 'enabled', budget_tokens: budget } };
}

/** A turn lasts from the user's words through every round of tools. */
function turnBeganWithoutThinking(messages: Message[]): boolean {
  const question = messages.findLastIndex(({ role, content }) => role === 'user' && content[0]?.type !== 'tool_result');
  const opening = messages[question + 1]?.content[0]?.type;
  return opening !== undefined && opening !== 'thinking' && opening !== 'redacted_thinking';
}
