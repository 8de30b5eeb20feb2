import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { type Dialect, type Ignore, ignoreFor } from '../dialect.ts';
import { withKeysForClaude } from '../schema/claude-keys.ts';
import { parametersFor } from '../schema/parameters.ts';
import { claudeFormat } from '../schema/response-format.ts';
import { cacheMark, endMark, SHORT_MARK } from '../shared/cache.ts';
import { asObject } from '../shared/loose-json.ts';
import { SHAPING, withoutSampling } from '../shared/sampling.ts';
import { nearestLevel } from '../shared/thinking.ts';
import { containerOf } from './hosted.ts';
import { type Message, toMessages } from './messages.ts';
import { type ModelTraits, traitsOf } from './models.ts';
import { Prefix } from './prefix.ts';
import { AnthropicReader } from './reader.ts';

const BUDGETS = { minimal: 1024, low: 2048, medium: 8192, high: 24_576, xhigh: 32_768, max: 65_536 };
const SMALLEST_BUDGET = 1024;

export const anthropicDialect: Dialect = {
  path: '/v1/messages',
  formatFor: claudeFormat,
  prepare(request, quirks, sink, format) {
    const ignore = ignoreFor(sink);
    const { hostedTools = [] } = request;
    const traits = traitsOf(request.model, quirks);
    const maxTokens = request.maxTokens ?? traits.defaultMaxTokens;
    const { stop } = withoutSampling(request, [...SHAPING, 'seed', 'verbosity'], ignore);

    const systemWith = (mark?: JsonObject) =>
      request.system?.trim() ? [{ type: 'text', text: request.system, cache_control: mark }] : undefined;
    const hosted = hostedTools.map(({ definition }) => definition);
    const functions = request.tools.map((tool) => ({
      name: tool.name,
      description: tool.description,
      input_schema: withKeysForClaude(parametersFor(tool, quirks, ignore)),
    }));
    const prefix = request.memo?.get(Prefix) ?? new Prefix();
    // Stored fingerprints are of this form, whatever marks and flags are sent.
    prefix.begin([systemWith(SHORT_MARK), [...hosted, ...functions]]);
    const messages = toMessages(request.messages, prefix);

    // Marks of their own let conversations share the tools and the system prompt, or at least the tools.
    const mark = cacheMark(request);
    // Without the flag, each argument is held back until it is whole.
    const tools: JsonObject[] = [...hosted, ...functions.map((tool) => ({ ...tool, eager_input_streaming: true }))];
    if (tools.length > 0) tools.push({ ...tools.pop(), cache_control: mark });
    const body: JsonObject = {
      model: request.model,
      max_tokens: maxTokens,
      stream: true,
      cache_control: endMark(request),
      system: systemWith(mark),
      messages,
      stop_sequences: stop,
      container: hosted.length > 0 ? containerOf(request.messages) : undefined,
      ...(tools.length > 0 && { tools, tool_choice: toolChoice(request, traits, ignore) }),
      ...(traits.thinking === 'budget'
        ? budgetedThinking(request, maxTokens, messages, ignore)
        : adaptiveThinking(request, traits, ignore)),
    };
    if (format) body.output_config = { ...asObject(body.output_config), format };
    return { body, reader: new AnthropicReader(sink, prefix, hostedTools) };
  },
};

function toolChoice(request: ModelRequest, traits: ModelTraits, ignore: Ignore): JsonObject {
  const { model, toolChoice: choice, hostedTools } = request;
  if (choice === 'none') return { type: choice };
  const limit = request.parallelToolCalls === false && { disable_parallel_tool_use: true };
  if (choice !== 'auto' && !traits.takesForcedChoice)
    ignore('tool_choice', `${model} cannot be forced to call a tool.`);
  if (choice === 'auto' || !traits.takesForcedChoice) return { type: 'auto', ...limit };
  if (choice === 'required') return { type: 'any', ...limit };
  const hosted = hostedTools?.find(({ name }) => name === choice.name);
  return { type: 'tool', name: hosted?.definition.name ?? choice.name, ...limit };
}

function adaptiveThinking({ model, thinking }: ModelRequest, traits: ModelTraits, ignore: Ignore): JsonObject {
  if (thinking === false) {
    if (traits.off) return { thinking: { type: traits.off } };
    ignore('thinking', `${model} always thinks.`);
  }
  if (thinking === undefined && traits.thinking === 'off_by_default') return {};
  return {
    // Otherwise thinking arrives empty, and with it what the model says between calls.
    thinking: { type: 'adaptive', display: 'summarized' },
    output_config: typeof thinking === 'string' ? { effort: nearestLevel(thinking, traits.levels) } : undefined,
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
