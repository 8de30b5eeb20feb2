import type { Logger } from 'pino';
import type { RunSpec } from '../log/entries.ts';
import { deferredOf, type RunTools, standInOf, type ToolLookup } from '../loop/calls/lookup.ts';
import type { Model, ModelCatalog } from '../model/catalog.ts';
import { type ChatRequest, ROOT } from '../protocol/chat-request.ts';
import type { Message } from '../protocol/messages.ts';
import { Refusal } from '../protocol/refusal.ts';
import { ConfigError, messageOf } from '../support/errors.ts';
import { quote } from '../support/text.ts';
import { answerSchema } from '../tools/caller-schema.ts';
import type { OwnersTools } from '../tools/owners-tools.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import { signInToolName, type Who } from '../tools/tool.ts';
import { prefixOf } from '../tools/tool-set.ts';
import type { Agents, Merged } from './agents.ts';
import { resolveTools } from './resolve-tools.ts';
import { type Permissions, Roles } from './roles.ts';
import { checkTargets } from './targets.ts';

const DEFAULT_MAX_ITERATIONS = 10;

/** What this server has to run with. */
export interface ResolveDependencies {
  agents: Agents;
  models: ModelCatalog;
  tools: ToolRegistry;
  logger: Logger;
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
  { agents, models, tools, logger }: ResolveDependencies,
  allowed: Permissions,
  who?: Who,
): Promise<RunSpec> {
  const registry = tools.of(who);
  const { settings } = merged;
  const [model, ...fallbacks] = resolveModels(merged, models, allowed);
  const chosen = await resolveTools(merged, [model, ...fallbacks], registry, allowed, { agents, logger });
  const responseSchema = settings.response_schema && (await answerSchema(settings.response_schema, logger));
  const toolChoice = untilSignedIn(settings.tool_choice ?? 'auto', chosen, registry);
  // A source that is down is no fault of the request's.
  if (!chosen.unavailable) checkToolChoice(toolChoice, chosen, registry);
  return {
    agent: settings.agent,
    refusedRoles: merged.refusedRoles,
    locksToolChoice: merged.locksToolChoice,
    model: model.id,
    fallbackModels: fallbacks.length > 0 ? fallbacks.map(({ id }) => id) : undefined,
    ...chosen,
    carried: chosen.handoffs && { settings: merged.given ?? {}, addedTools: merged.addedTools },
    stepMode: merged.unattended ? undefined : settings.step_mode,
    unattended: merged.unattended || undefined,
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
    responseSchema,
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

/** A tool that the owner may get by signing in is forced as far as it can be: the model must ask for the sign-in. */
function untilSignedIn(choice: RunSpec['toolChoice'], spec: RunTools, registry: OwnersTools): RunSpec['toolChoice'] {
  if (typeof choice !== 'object' || registry.get(choice.name) || !standInOf(spec, registry, choice.name)) return choice;
  return { name: signInToolName(prefixOf(choice.name)) };
}

export function checkToolChoice(choice: RunSpec['toolChoice'], spec: RunTools, registry: ToolLookup): void {
  if (choice === 'required' && spec.tools.length === 0) {
    throw new Refusal('invalid_request', 'tool_choice is "required", but no tool is selected.', {
      field: 'tool_choice',
    });
  }
  if (
    typeof choice === 'object' &&
    !spec.tools.includes(choice.name) &&
    !deferredOf(spec, registry)?.get(choice.name)
  ) {
    throw new Refusal(
      'unknown_tool',
      `tool_choice names ${quote(choice.name)}, which is not among the selected tools.`,
      { field: 'tool_choice' },
    );
  }
}

/** A mistake in an agent is the operator's, and should not wait for a caller to find it. */
export async function checkAgents(deps: ResolveDependencies): Promise<void> {
  checkTargets(deps.agents, deps.tools);
  const everything = new Roles({}).permissions({});
  for (const [name] of deps.agents.list()) {
    await resolveSpec(deps.agents.check({ agent: name }, everything), deps, everything).catch((error) => {
      throw new ConfigError(`agents.${name}: ${messageOf(error)}`);
    });
  }
}
