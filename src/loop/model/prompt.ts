import type { ActiveRun } from '../../live/active-run.ts';
import type { InternalMessage } from '../../log/entries.ts';
import { asDirected, historyOf, iterationsLeft, type RunState, wholeHistory } from '../../log/state.ts';
import type { Model } from '../../model/catalog.ts';
import { type ModelView, modelView } from '../../model/history.ts';
import type { CacheHints, HostedTool, ModelRequest } from '../../model/provider.ts';
import { estimateMessage, estimateTool, sum } from '../../model/tokens.ts';
import { ToolAliases } from '../../model/tool-aliases.ts';
import { mendToolName } from '../../model/tool-names.ts';
import { type Message, textOf, toolCallsOf } from '../../protocol/messages.ts';
import { head } from '../../support/text.ts';
import type { DeferredTools } from '../../tools/search/search-tools.ts';
import type { Tool } from '../../tools/tool.ts';
import { deferredOf, type ToolLookup, toolOf } from '../calls/lookup.ts';
import { withReferenceLabel } from '../calls/references.ts';
import { budgetFor, fitToBudget } from '../compaction/budget.ts';
import { hasAttachments, type Presented, presentFiles } from '../files/present.ts';
import type { Wrapper } from './call-unwrapper.ts';
import { ANSWER_NOW, dueNotes, standingInstructions, withNotes } from './instructions.ts';
import { forcedTool, searchNotes, standingOverview, withCallsWrapped } from './tool-search.ts';

/** What a prompt is made from, beside the run's own state. */
export interface PromptSources {
  /** The conversation before the run. */
  earlier: InternalMessage[];
  tools: ToolLookup;
  /** From `presentHistory`. */
  presented?: Presented;
}

export interface Prompt {
  request: ModelRequest;
  /** The tool's own name, for the one that a model has written. */
  toolMeantBy(written: string): string;
  /** Present where the run has tool search. */
  wrapper?: Wrapper;
  deferredNames?(): string[];
  /** A new call must not take the id of an earlier one. */
  usedCallIds: Set<string>;
  /** Whether callers may see only the name of a call to this tool. */
  isHidden(name: string): boolean;
  /** What the server says at the prompt's end for the first time. */
  notes: string[];
  /** Tools are switched off in words alone. */
  pleadsForAnswer: boolean;
}

/** Reads what the next prompt needs of its files. Nothing, where it has no attachments. */
export function presentHistory(run: ActiveRun, model: Model): Promise<Presented> | undefined {
  const { state, earlier } = run;
  const history = historyOf(state, earlier);
  if (!hasAttachments(history)) return undefined;
  return run.read(() => presentFiles(fitToBudget(history, budgetFor(state, model)), run));
}

/** The run's next request to a model. With `insists`, tools are switched off even where that costs the cache. */
export function buildPrompt(
  run: RunState,
  model: Model,
  { earlier, tools: registry, presented }: PromptSources,
  insists = false,
): Prompt {
  const state = asDirected(run);
  const { spec } = state;
  const selected = toolsOf(state, registry);
  const tools = selected.filter(({ hosted }) => !hosted);
  const hostedTools = hostedToolsFor(model, selected);
  const aliases = new ToolAliases(spec.tools);
  // A listed tool that a hook has taken off this call does not become a deferred one.
  const deferred = deferredOf(run.spec, registry);
  const fitted = presented?.history ?? fitToBudget(historyOf(state, earlier), budgetFor(state, model));
  const history = spec.search && deferred ? withCallsWrapped(fitted, spec.search, deferred) : fitted;
  const forced = mustAnswer(state) ? undefined : forcedTool(state, deferred);
  const toolChoice =
    spec.search && forced ? { name: spec.search.use } : toolChoiceFor(state, [...tools, ...hostedTools], aliases);
  const pleadsForAnswer =
    !insists && toolChoice === 'none' && state.toolChoice === 'auto' && losesCacheToChoice(model, history);
  const notes = [
    ...dueNotes(state, history),
    ...searchNotes(state, history, forced),
    ...(pleadsForAnswer ? [ANSWER_NOW] : []),
  ];
  const { system, messages } = viewOf(state, history, notes, model.provider.name, aliases);
  const request: ModelRequest = {
    model: model.name,
    system,
    messages,
    tools: tools.map(({ name, description, parameters, closedParameters, strict }) => ({
      name: aliases.aliasOf(name),
      description,
      parameters,
      ...(closedParameters && { closedParameters }),
      ...(strict && { strict }),
    })),
    hostedTools,
    toolChoice: pleadsForAnswer ? 'auto' : toolChoice,
    temperature: spec.temperature,
    topP: spec.topP,
    stop: spec.stop,
    seed: spec.seed,
    frequencyPenalty: spec.frequencyPenalty,
    presencePenalty: spec.presencePenalty,
    parallelToolCalls: spec.parallelToolCalls,
    verbosity: spec.verbosity,
    maxTokens: spec.maxTokens,
    thinking: spec.thinking,
    responseSchema: spec.responseSchema,
    options: model.options,
    cache: cacheHintsFor(state, model, tools, registry),
    ...(presented?.files && { files: presented.files }),
  };
  const usedCallIds = new Set<string>();
  for (const message of wholeHistory(state, earlier)) for (const { id } of toolCallsOf(message)) usedCallIds.add(id);
  const toolMeantBy = namesIn(request.tools, aliases, registry, deferred);
  const wrapper = spec.search && wrapperFor(spec.search.use, toolMeantBy, forced);
  return {
    request,
    toolMeantBy,
    wrapper,
    deferredNames: deferred?.names.bind(deferred),
    usedCallIds,
    isHidden: hiddenIn(state, registry),
    notes,
    pleadsForAnswer,
  };
}

/** What a model reads of a history. It goes by its arguments alone, so an admin can be shown the same long afterwards. */
export function viewOf(
  state: RunState,
  history: InternalMessage[],
  notes: string[],
  provider: string,
  aliases: ToolAliases,
): ModelView {
  return modelView(
    [
      ...instructionsOf(state),
      ...withNotes(state.spec.references ? history.map(withReferenceLabel) : history, notes),
      ...correctionOf(state),
      ...feedbackOf(state),
    ],
    provider,
    aliases,
    state.iterations.at(-1)?.finish === 'pause',
  );
}

/** What the provider last counted, plus an estimate of what has come since. */
export function promptSize(state: RunState, model: Model, { earlier, tools: registry }: PromptSources): number {
  const history = historyOf(state, earlier);
  const estimate = (messages: InternalMessage[]) =>
    sum(fitToBudget(messages, budgetFor(state, model)), estimateMessage);
  const at = history.findLastIndex((message) => message.private?.size);
  const counted = history[at]?.private?.size;
  // A count from before the last summary was of another prompt.
  if (counted && counted.summaryId === history[0]?.private?.summaryId)
    return counted.tokens + estimate(history.slice(at + 1));
  return sum(toolsOf(state, registry), estimateTool) + estimate([...instructionsOf(state), ...history]);
}

const toolsOf = ({ spec }: RunState, registry: ToolLookup) =>
  spec.tools.flatMap((name) => toolOf(spec, registry, name) ?? []);

const hostedToolsFor = ({ provider }: Model, tools: Tool[]): HostedTool[] =>
  tools.flatMap(({ name, hosted }) => {
    const definition = hosted?.get(provider.name);
    return definition ? { name, definition } : [];
  });

const instructionsOf = (state: RunState): Message[] => [
  ...[...standingInstructions(state), ...standingOverview(state)].map(
    (content): Message => ({ role: 'system', content }),
  ),
  // It is the caller's word, so it has a user's weight, also with an agent that takes no system messages.
  ...(state.spec.preface ? [{ role: 'user' as const, content: state.spec.preface }] : []),
];

const losesCacheToChoice = ({ provider, name }: Model, history: InternalMessage[]): boolean =>
  history.some(({ role }) => role === 'assistant') && provider.cachesToolChoice?.(name) === true;

function cacheHintsFor(
  { owner, spec, conversation, input }: RunState,
  model: Model,
  tools: Tool[],
  registry: ToolLookup,
): CacheHints | undefined {
  if (model.cache === 'off') return undefined;
  const mayWait =
    !spec.unattended &&
    (tools.some(({ policy }) => policy.approval) || (spec.search && registry.select(spec.search.scope).hasApprovals));
  const usual = mayWait ? 'mixed' : 'short';
  // A caller that keeps its own history sends the same opening every time.
  const thread = conversation?.id ?? head(textOf(input.find(({ role }) => role === 'user')?.content), 200);
  return {
    lifetime: model.cache ?? (spec.stepMode ? 'long' : usual),
    group: spec.agent ?? '',
    session: `${owner}\n${thread}`,
  };
}

/** The model reads this until one of its answers is kept. The rejected answers are not there to be shown. */
const feedbackOf = ({ feedback }: RunState): Message[] =>
  feedback.map((said) => ({ role: 'user', content: `Your answer was withheld from the user. Answer again. ${said}` }));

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

const namesIn =
  (offered: ModelRequest['tools'], aliases: ToolAliases, registry: ToolLookup, deferred?: DeferredTools) =>
  (written: string) => {
    const name = aliases.originalOf(written);
    const listed = offered.map((tool) => tool.name);
    // The exact name of a tool that is not on offer is no misspelling of one that is.
    if (name !== written || listed.includes(name) || registry.get(name)) return name;
    // Nor is that of a tool which its source has yet to list.
    const awaited = written.includes('.') ? written : written.replace('__', '.');
    if (registry.standInFor(awaited)) return awaited;
    return aliases.originalOf(mendToolName(written, [...listed, ...(deferred?.names() ?? [])]) ?? written);
  };

const wrapperFor = (use: string, toolMeantBy: Prompt['toolMeantBy'], forced?: Tool): Wrapper => ({
  name: use,
  toolMeantBy(written) {
    const name = toolMeantBy(written);
    // The vendor holds the model only to `use_tool`, and not to the name inside.
    return name === use || (forced && name !== forced.name) ? undefined : name;
  },
});

// A call to a hidden tool is hidden even where the run was not given that tool. One that is left as `use_tool` may be meant for one.
const hiddenIn =
  ({ spec }: RunState, registry: ToolLookup) =>
  (name: string) =>
    name === spec.search?.use
      ? registry.select(spec.search.scope).hasHidden
      : (toolOf(spec, registry, name) ?? registry.get(name) ?? registry.standInFor(name))?.policy.visibility === 'name';

/** Whether the next model call is the last, and is to be made with tools switched off. */
const mustAnswer = (state: RunState): boolean => state.spec.onMaxIterations === 'answer' && iterationsLeft(state) <= 1;

function toolChoiceFor(state: RunState, tools: { name: string }[], aliases: ToolAliases): ModelRequest['toolChoice'] {
  const choice = state.toolChoice;
  if (tools.length === 0) return 'auto';
  if (choice === 'none' || mustAnswer(state)) return 'none';
  if (typeof choice === 'string') return choice;
  return tools.some(({ name }) => name === choice.name) ? { name: aliases.aliasOf(choice.name) } : 'auto';
}
