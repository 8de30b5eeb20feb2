import type { ModelCatalog } from '../model/catalog.ts';
import { type ChatRequest, MAX_TOOLS, type RunSettings } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { quote } from '../support/text.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { RunSpec } from './entries.ts';

const DEFAULT_MAX_ITERATIONS = 10;

export function resolveInput({ message, messages }: ChatRequest): Message[] {
  if (message !== undefined && messages) throw new Refusal('invalid_request', 'Give message or messages, not both.');
  const input: Message[] = message === undefined ? (messages ?? []) : [{ role: 'user', content: message }];
  if (input.length === 0) throw new Refusal('invalid_request', 'Give a message, or messages with at least one entry.');
  return input;
}

/** Fills in defaults and looks up names, so that a run means the same after a restart with other settings. */
export function resolveSpec(settings: RunSettings, models: ModelCatalog, registry: ToolRegistry): RunSpec {
  const model = models.resolve(settings.model);
  const { names: tools, unavailable } = registry.select(settings.tools);
  const maxTools = model.provider.maxTools ?? MAX_TOOLS;
  if (tools.length > maxTools) {
    throw new Refusal(
      'invalid_request',
      `${tools.length} tools are selected, and ${model.id} takes at most ${maxTools}. Name fewer in tools.`,
    );
  }
  const toolChoice = settings.tool_choice ?? 'auto';
  // A source that is down is no fault of the request's.
  if (unavailable.length === 0) checkToolChoice(toolChoice, tools);
  return {
    model: model.id,
    tools,
    unavailable: unavailable.length > 0 ? unavailable : undefined,
    context: settings.context,
    references: settings.references,
    toolChoice,
    system: settings.system,
    temperature: settings.temperature,
    maxTokens: settings.max_tokens,
    thinking: settings.thinking,
    maxIterations: settings.max_iterations ?? DEFAULT_MAX_ITERATIONS,
    onMaxIterations: settings.on_max_iterations ?? 'error',
  };
}

export function checkToolChoice(choice: RunSpec['toolChoice'], tools: string[]): void {
  if (choice === 'required' && tools.length === 0) {
    throw new Refusal('invalid_request', 'tool_choice is "required", but no tool is selected.');
  }
  if (typeof choice === 'object' && !tools.includes(choice.name)) {
    throw new Refusal(
      'unknown_tool',
      `tool_choice names ${quote(choice.name)}, which is not among the selected tools.`,
    );
  }
}
