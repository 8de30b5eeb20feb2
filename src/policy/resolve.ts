import type { RunSpec } from '../log/entries.ts';
import type { Model, ModelCatalog } from '../model/catalog.ts';
import type { ModelTool } from '../model/provider.ts';
import { type ChatRequest, type ClientTool, MAX_TOOLS, ROOT } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { ConfigError, messageOf } from '../support/errors.ts';
import { quote } from '../support/text.ts';
import { checkSchema } from '../tools/caller-schema.ts';
import type { Selection, ToolRegistry } from '../tools/registry.ts';
import { type Agents, type Merged, patternsOf, toolsOfAgent } from './agents.ts';
import { type Permissions, Roles } from './roles.ts';

const DEFAULT_MAX_ITERATIONS = 10;

/** What this server has to run with. */
interface Offer {
  models: ModelCatalog;
  tools: ToolRegistry;
}

export function resolveInput({
  message,
  messages,
  conversation_id,
  parent_message_id: parent,
  if_busy,
}: ChatRequest): Message[] {
  const refuse = (why: string) => new Refusal('invalid_request', why);
  if (message !== undefined && messages) throw refuse('Give message or messages, not both.');
  if (conversation_id === undefined && (parent || if_busy))
    throw refuse(`${parent ? 'parent_message_id' : 'if_busy'} needs a conversation_id.`);
  if (parent && if_busy === 'steer')
    throw refuse('A message that steers a run joins its branch, and cannot have a parent_message_id.');
  const input: Message[] = message === undefined ? (messages ?? []) : [{ role: 'user', content: message }];
  const regenerates = parent !== undefined && parent !== ROOT;
  if (input.length === 0 && !regenerates) throw refuse('Give a message, or messages with at least one entry.');
  return input;
}

/** Fills in defaults and looks up names, so that a run means the same after a restart with other settings. */
export async function resolveSpec(
  merged: Merged,
  { models, tools: registry }: Offer,
  allowed: Permissions,
): Promise<RunSpec> {
  const { settings } = merged;
  const [model, ...fallbacks] = resolveModels(merged, models, allowed);
  const { names, unavailable } = selectTools(merged, registry, allowed);
  const clientTools = await clientToolsOf(merged, names);
  // Sorted, so that neither a request's order nor a server's changes the start of the prompt.
  const tools = [...new Set([...names, ...clientTools.map(({ name }) => name)])].sort();
  const maxTools = model.provider.maxTools ?? MAX_TOOLS;
  if (tools.length > maxTools) {
    throw new Refusal(
      'invalid_request',
      `${tools.length} tools are selected, and ${model.id} takes at most ${maxTools}. Name fewer in tools.`,
      { field: 'tools' },
    );
  }
  if (settings.response_schema) await checkSchema(settings.response_schema, 'response_schema');
  const toolChoice = settings.tool_choice ?? 'auto';
  // A source that is down is no fault of the request's.
  if (unavailable.length === 0) checkToolChoice(toolChoice, tools);
  return {
    agent: settings.agent,
    refusedRoles: merged.refusedRoles,
    locksToolChoice: merged.locksToolChoice,
    model: model.id,
    fallbackModels: fallbacks.length > 0 ? fallbacks.map(({ id }) => id) : undefined,
    tools,
    clientTools: clientTools.length > 0 ? clientTools : undefined,
    stepMode: merged.unattended ? undefined : settings.step_mode,
    unattended: merged.unattended || undefined,
    unavailable: unavailable.length > 0 ? unavailable : undefined,
    context: settings.context,
    references: settings.references,
    toolChoice,
    system: settings.system,
    temperature: settings.temperature,
    topP: settings.top_p,
    stop: settings.stop?.length ? [settings.stop].flat().map((text) => text.toWellFormed()) : undefined,
    seed: settings.seed,
    frequencyPenalty: settings.frequency_penalty,
    presencePenalty: settings.presence_penalty,
    parallelToolCalls: settings.parallel_tool_calls,
    verbosity: settings.verbosity,
    maxTokens: settings.max_tokens,
    thinking: settings.thinking,
    responseSchema: settings.response_schema,
    maxTotalTokens: settings.max_total_tokens,
    compactAtTokens: settings.compact_at_tokens,
    timeoutMs: settings.timeout_ms,
    maxIterations: settings.max_iterations ?? DEFAULT_MAX_ITERATIONS,
    onMaxIterations: settings.on_max_iterations ?? 'error',
  };
}

/** Whoever may use an agent may use the models that it comes with. */
function resolveModels({ settings, agent }: Merged, models: ModelCatalog, allowed: Permissions): [Model, ...Model[]] {
  const agentsOwn = agent ? [agent.model, ...(agent.fallback_models ?? [])] : [];
  const resolve = (name: string | undefined) => {
    const model = models.resolve(name);
    if (agentsOwn.includes(name) || allowed.models(model.id)) return model;
    throw new Refusal(
      'forbidden',
      `Your roles do not allow the model ${quote(model.id)}. GET /models lists those that they do.`,
      { field: 'model' },
    );
  };
  return [resolve(settings.model), ...(settings.fallback_models ?? []).map(resolve)];
}

/** A request that names a tool which it may not use is refused. An agent simply comes without that tool. */
function selectTools({ settings, agent }: Merged, registry: ToolRegistry, allowed: Permissions): Selection {
  if (settings.tools === agent?.tools) {
    const { names, unavailable } = registry.select(patternsOf(settings.tools));
    return { names: names.filter(allowed.tools), unavailable };
  }
  const belowCeiling = toolsOfAgent(agent);
  return registry.select(patternsOf(settings.tools), (name) => belowCeiling(name) && allowed.tools(name));
}

/**
 * Another protocol's client cannot see the agent's tools, and often has not written its own. So one of its tools takes
 * the place of any with the same name, and a schema that cannot be compiled is left for the client to check.
 */
async function clientToolsOf({ settings, addedTools = [] }: Merged, serverTools: string[]): Promise<ModelTool[]> {
  const added = modelToolsOf(addedTools, []);
  const declared = modelToolsOf(settings.tools ?? [], serverTools);
  for (const { name, parameters } of declared)
    await checkSchema(parameters, 'tools', `tools: the parameters of ${quote(name)}`);
  return [...declared.filter(({ name }) => !added.some((tool) => tool.name === name)), ...added];
}

function modelToolsOf(entries: (string | ClientTool)[], serverTools: string[]): ModelTool[] {
  const declared = entries.flatMap((entry) => (typeof entry === 'string' ? [] : entry.function));
  const taken = new Set(declared.length > 0 ? serverTools : []);
  return declared.map(({ name, description, parameters, strict }) => {
    if (taken.has(name))
      throw new Refusal('invalid_request', `tools: two of them are named ${quote(name)}.`, { field: 'tools' });
    taken.add(name);
    return {
      name,
      description: description?.toWellFormed() ?? '',
      parameters: parameters ?? { type: 'object', properties: {} },
      ...(strict && { strict }),
    };
  });
}

export function checkToolChoice(choice: RunSpec['toolChoice'], tools: string[]): void {
  if (choice === 'required' && tools.length === 0) {
    throw new Refusal('invalid_request', 'tool_choice is "required", but no tool is selected.', {
      field: 'tool_choice',
    });
  }
  if (typeof choice === 'object' && !tools.includes(choice.name)) {
    throw new Refusal(
      'unknown_tool',
      `tool_choice names ${quote(choice.name)}, which is not among the selected tools.`,
      { field: 'tool_choice' },
    );
  }
}

/** A mistake in an agent is the operator's, and should not wait for a caller to find it. */
export async function checkAgents(deps: Offer & { agents: Agents }): Promise<void> {
  const everything = new Roles({}).permissions({});
  for (const [name] of deps.agents.list()) {
    await resolveSpec(deps.agents.check({ agent: name }, everything), deps, everything).catch((error) => {
      throw new ConfigError(`agents.${name}: ${messageOf(error)}`);
    });
  }
}
