import type { InternalMessage } from '../../log/entries.ts';
import type { RunState } from '../../log/state.ts';
import { historyOf, iterationsLeft, wholeHistory } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { modelView } from '../../model/history.ts';
import type { ModelRequest } from '../../model/provider.ts';
import { estimateMessage, estimateTool, sum } from '../../model/tokens.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import type { Message } from '../../protocol/messages.ts';
import type { Tool } from '../../tools/tool.ts';
import type { ToolLookup } from '../calls/client-tool.ts';
import { toolOf } from '../calls/client-tool.ts';
import { referenceInstructions, withReferenceLabel } from '../calls/references.ts';
import { budgetFor, fitResults } from '../compaction/budget.ts';
import { withoutOlderMedia } from './media.ts';

/** What a prompt is made from, beside the run's own state. */
export interface PromptSources {
  /** The conversation before the run. */
  earlier: InternalMessage[];
  tools: ToolLookup;
}

export interface Prompt {
  request: ModelRequest;
  aliases: ToolAliases;
  /** A new call must not take the id of an earlier one. */
  usedCallIds: Set<string>;
  /** Whether callers may see only the name of a call to this tool. */
  isHidden(name: string): boolean;
}

/** The run's next request to a model. */
export function buildPrompt(state: RunState, model: Model, { earlier, tools: registry }: PromptSources): Prompt {
  const { spec } = state;
  const tools = toolsOf(state, registry);
  const aliases = new ToolAliases(spec.tools);
  const current = historyOf(state, earlier);
  const history = fitResults(state.fit.dropsMedia ? withoutOlderMedia(current) : current, budgetFor(state, model));
  const { system, messages } = modelView(
    [
      ...instructionsOf(state),
      ...(spec.references ? history.map(withReferenceLabel) : history),
      ...correctionOf(state),
    ],
    model.provider.name,
    aliases,
  );
  const request: ModelRequest = {
    model: model.name,
    system,
    messages,
    tools: tools.map(({ name, description, parameters }) => ({ name: aliases.aliasOf(name), description, parameters })),
    toolChoice: toolChoiceFor(state, tools, aliases),
    temperature: spec.temperature,
    maxTokens: spec.maxTokens,
    thinking: spec.thinking,
    responseSchema: spec.responseSchema,
  };
  const calls = wholeHistory(state, earlier).flatMap(
    (message) => (message.role === 'assistant' && message.tool_calls) || [],
  );
  return { request, aliases, usedCallIds: new Set(calls.map(({ id }) => id)), isHidden: hiddenIn(state, registry) };
}

/** What the provider last counted, plus an estimate of what has come since. */
export function promptSize(state: RunState, model: Model, { earlier, tools: registry }: PromptSources): number {
  const history = historyOf(state, earlier);
  const estimate = (messages: InternalMessage[]) => sum(fitResults(messages, budgetFor(state, model)), estimateMessage);
  const at = history.findLastIndex((message) => message.private?.size);
  const counted = history[at]?.private?.size;
  // A count from before the last summary was of another prompt.
  if (counted && counted.summaryId === history[0]?.private?.summaryId)
    return counted.tokens + estimate(history.slice(at + 1));
  return sum(toolsOf(state, registry), estimateTool) + estimate([...instructionsOf(state), ...history]);
}

const toolsOf = ({ spec }: RunState, registry: ToolLookup) =>
  spec.tools.flatMap((name) => toolOf(spec, registry, name) ?? []);

function instructionsOf({ spec }: RunState): Message[] {
  const texts = [spec.system, spec.references && referenceInstructions(spec.context)];
  return texts.flatMap((content) => (content ? { role: 'system', content } : []));
}

/** A wrong answer and what was wrong with it. The model reads them once, and they never join the history. */
function correctionOf({ correction }: RunState): Message[] {
  if (!correction) return [];
  return [
    { role: 'assistant', content: correction.answer },
    {
      role: 'user',
      content: `That answer does not fit the JSON Schema: ${correction.problems}. Answer again, with the JSON alone.`,
    },
  ];
}

// A call to a hidden tool is hidden even where the run was not given that tool.
const hiddenIn =
  ({ spec }: RunState, registry: ToolLookup) =>
  (name: string) =>
    (toolOf(spec, registry, name) ?? registry.get(name))?.policy.visibility === 'name';

/** Whether the next model call is the last, and is to be made with tools switched off. */
const mustAnswer = (state: RunState): boolean => state.spec.onMaxIterations === 'answer' && iterationsLeft(state) <= 1;

function toolChoiceFor(state: RunState, tools: Tool[], aliases: ToolAliases): ModelRequest['toolChoice'] {
  const choice = state.toolChoice;
  if (tools.length === 0) return 'auto';
  if (choice === 'none' || mustAnswer(state)) return 'none';
  if (typeof choice === 'string') return choice;
  return tools.some(({ name }) => name === choice.name) ? { name: aliases.aliasOf(choice.name) } : 'auto';
}
