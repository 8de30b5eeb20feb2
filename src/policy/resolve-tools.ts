import type { Logger } from 'pino';
import type { RunSpec } from '../log/entries.ts';
import { isSignInTool } from '../loop/calls/lookup.ts';
import { type Offer, offerOf, toolLimitOf } from '../loop/offer.ts';
import type { Model } from '../model/catalog.ts';
import type { ModelTool } from '../model/provider.ts';
import type { ClientTool } from '../protocol/chat-request.ts';
import { Refusal } from '../protocol/refusal.ts';
import { quote, suggestion } from '../support/text.ts';
import { agentToolNames, type Targets } from '../tools/agent-tools.ts';
import { declaredParameters, passedOnParameters } from '../tools/caller-schema.ts';
import type { OwnersTools } from '../tools/owners-tools.ts';
import type { Selection } from '../tools/selection.ts';
import { inScope, prefixOf, type ToolScope } from '../tools/tool-set.ts';
import { type Agents, type Merged, patternsOf, toolsOfAgent } from './agents.ts';
import type { Permissions } from './roles.ts';
import { targetsOf } from './targets.ts';

type ServerTools = Selection['tools'];

/** The tools of a run. Those that are deferred stay patterns, so their number costs a request nothing. */
export async function resolveTools(
  merged: Merged,
  models: [Model, ...Model[]],
  registry: OwnersTools,
  allowed: Permissions,
  { agents, logger }: { agents: Agents; logger: Logger },
): Promise<Offer & Targets & Pick<RunSpec, 'clientTools' | 'unavailable' | 'uncallable'>> {
  const scope = await scopeOf(merged, registry, allowed);
  const selection = registry.select(scope);
  const { clientTools, uncallable } = await clientToolsOf(merged, selection.tools, logger);
  const clientNames = clientTools.map(({ name }) => name);
  const targets = targetsOf(merged.agent, agents, allowed, clientNames);
  const offer = offerOf(scope, selection, [...clientNames, ...agentToolNames(targets)], models);
  const [model] = models;
  if (offer.tools.length > toolLimitOf(model)) {
    throw new Refusal(
      'invalid_request',
      `${offer.tools.length} tools are selected that cannot be deferred, and ${model.id} takes at most ${toolLimitOf(model)}. Name fewer in tools.`,
      { field: 'tools' },
    );
  }
  const unavailable = selection.sources.filter(({ problem }) => problem).map(({ name }) => name);
  return {
    ...offer,
    ...targets,
    clientTools: clientTools.length > 0 ? clientTools : undefined,
    unavailable: unavailable.length > 0 ? unavailable : undefined,
    uncallable: uncallable.length > 0 ? uncallable : undefined,
  };
}

/** A request that names a tool which it may not use is refused, as if there were none. An agent simply comes without it. */
async function scopeOf(
  { settings, agent, hasAgentsTools }: Merged,
  registry: OwnersTools,
  allowed: Permissions,
): Promise<ToolScope> {
  const isAgentsOwn = hasAgentsTools || settings.tools === agent?.tools;
  // A caller who picks from `GET /tools` has only the stand-in to pick.
  const widened = (name: string) => (isSignInTool(name) && registry.standInFor(name) ? `${prefixOf(name)}.*` : name);
  const named = patternsOf(settings.tools) ?? ['*'];
  const patterns = isAgentsOwn ? named : named.map(widened);
  const limits = [...(isAgentsOwn ? [] : [toolsOfAgent(agent)]), allowed.toolPatterns].filter(
    (limit) => !limit.includes('*'),
  );
  const scope = [patterns, ...limits];
  await registry.load(scope);
  const unknown = isAgentsOwn ? registry.unknownToAll(patterns) : registry.select(scope).unknown;
  if (unknown === undefined) return scope;
  const known = registry.list().map(({ name }) => name);
  throw new Refusal(
    'unknown_tool',
    `Unknown tool ${quote(unknown)}.${suggestion(unknown, known.filter(inScope(limits)))}`,
  );
}

/**
 * Another protocol's client cannot see the agent's tools, and often has not written its own. So one of its tools takes
 * the place of any with the same name, and what is wrong in its schema is left for the client to check.
 */
async function clientToolsOf(
  { settings, addedTools = [] }: Merged,
  serverTools: ServerTools,
  logger: Logger,
): Promise<{ clientTools: ModelTool[]; uncallable: string[] }> {
  const uncallable: string[] = [];
  const mended = async (tools: ModelTool[], mend: typeof declaredParameters) => {
    const callable: ModelTool[] = [];
    for (const tool of tools) {
      const parameters = await mend(tool.name, tool.parameters, logger);
      if (parameters) callable.push({ ...tool, parameters });
      else uncallable.push(tool.name);
    }
    return callable;
  };
  const added = await mended(modelToolsOf(addedTools), passedOnParameters);
  const declared = await mended(modelToolsOf(settings.tools ?? [], serverTools), declaredParameters);
  const kept = declared.filter(({ name }) => !added.some((tool) => tool.name === name));
  return { clientTools: [...kept, ...added], uncallable };
}

function modelToolsOf(entries: (string | ClientTool)[], serverTools?: ServerTools): ModelTool[] {
  const declared = entries.flatMap((entry) => (typeof entry === 'string' ? [] : entry.function));
  const taken = new Set<string>();
  return declared.map(({ name, description, parameters, strict }) => {
    if (taken.has(name) || serverTools?.has(name))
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
