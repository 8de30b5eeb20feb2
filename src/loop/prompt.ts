import type { Model } from '../model/catalog.ts';
import { modelView } from '../model/history.ts';
import type { ModelRequest } from '../model/provider.ts';
import { ToolAliases } from '../model/tool-aliases.ts';
import type { Message } from '../protocol/messages.ts';
import type { ActiveRun } from '../runs/active-run.ts';
import type { RunState } from '../runs/state.ts';
import { toolOf } from '../tools/client-tool.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import type { Tool } from '../tools/tool.ts';
import { mustAnswer } from './decide.ts';
import { referenceInstructions, withReferenceLabel } from './references.ts';

export interface Prompt {
  request: ModelRequest;
  aliases: ToolAliases;
  /** A new call must not take the id of an earlier one. */
  usedCallIds: Set<string>;
  /** Whether callers may see only the name of a call to this tool. */
  isHidden(name: string): boolean;
}

/** The run's next request to a model. */
export function buildPrompt(run: ActiveRun, model: Model, registry: ToolRegistry): Prompt {
  const { state } = run;
  const { spec } = state;
  const tools = spec.tools.flatMap((name) => toolOf(spec, registry, name) ?? []);
  const aliases = new ToolAliases(spec.tools);
  const instructions = [spec.system, spec.references && referenceInstructions(spec.context)];
  const history: Message[] = [
    ...instructions.map((content): Message => ({ role: 'system', content: content || '' })),
    ...(spec.references ? run.history().map(withReferenceLabel) : run.history()),
  ];
  const { system, messages } = modelView(history, model.provider.name, aliases);
  const request: ModelRequest = {
    model: model.name,
    system,
    messages,
    tools: tools.map(({ name, description, parameters }) => ({ name: aliases.aliasOf(name), description, parameters })),
    toolChoice: toolChoiceFor(state, tools, aliases),
    temperature: spec.temperature,
    maxTokens: spec.maxTokens,
    thinking: spec.thinking,
  };
  const calls = history.flatMap((message) => (message.role === 'assistant' && message.tool_calls) || []);
  return { request, aliases, usedCallIds: new Set(calls.map(({ id }) => id)), isHidden: hiddenIn(state, registry) };
}

// A call to a hidden tool is hidden even where the run was not given that tool.
const hiddenIn =
  ({ spec }: RunState, registry: ToolRegistry) =>
  (name: string) =>
    (toolOf(spec, registry, name) ?? registry.get(name))?.policy.visibility === 'name';

function toolChoiceFor(state: RunState, tools: Tool[], aliases: ToolAliases): ModelRequest['toolChoice'] {
  const choice = state.toolChoice;
  if (tools.length === 0) return 'auto';
  if (choice === 'none' || mustAnswer(state)) return 'none';
  if (typeof choice === 'string') return choice;
  return tools.some(({ name }) => name === choice.name) ? { name: aliases.aliasOf(choice.name) } : 'auto';
}
