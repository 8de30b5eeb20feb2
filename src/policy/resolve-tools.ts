import type { Logger } from 'pino';
import type { RunSpec } from '../log/entries.ts';
import type { Model } from '../model/catalog.ts';
import type { ModelTool } from '../model/provider.ts';
import { type ClientTool, MAX_TOOLS } from '../protocol/chat-request.ts';
import { Refusal } from '../protocol/refusal.ts';
import { quote, suggestion } from '../support/text.ts';
import { declaredParameters, passedOnParameters } from '../tools/caller-schema.ts';
import type { ToolRegistry } from '../tools/registry.ts';
import { SEARCH_TOOLS } from '../tools/search/search-tools.ts';
import type { Selection } from '../tools/selection.ts';
import { inScope, type ToolScope } from '../tools/tool-set.ts';
import { type Merged, patternsOf, toolsOfAgent } from './agents.ts';
import type { Permissions } from './roles.ts';

type ServerTools = Selection['tools'];

const limitOf = ({ provider }: Model) => provider.maxTools ?? MAX_TOOLS;

/** The tools of a run. Those that are deferred stay patterns, so their number costs a request nothing. */
export async function resolveTools(
  merged: Merged,
  models: [Model, ...Model[]],
  registry: ToolRegistry,
  allowed: Permissions,
  logger: Logger,
): Promise<Pick<RunSpec, 'tools' | 'search' | 'clientTools' | 'unavailable'>> {
  const scope = scopeOf(merged, registry, allowed);
  const selection = registry.select(scope);
  const clientTools = await clientToolsOf(merged, selection.tools, logger);
  const clientNames = clientTools.map(({ name }) => name);
  const isTaken = (name: string) => clientNames.includes(name) || selection.tools.has(name);
  const fitFor = (model: Model) => {
    const { listed, overview, overflow } = selection.divide(limitOf(model) - clientTools.length);
    const search = overview !== undefined && {
      scope,
      find: freeName(SEARCH_TOOLS.find, isTaken),
      use: freeName(SEARCH_TOOLS.use, isTaken),
      overview,
      notice: overflow > 0 ? overflowNotice(model, overflow) : undefined,
    };
    // Sorted, so that neither a request's order nor a server's changes the start of the prompt.
    const tools = [...new Set([...listed, ...clientNames, ...(search ? [search.find, search.use] : [])])].sort();
    return { tools, search: search || undefined };
  };
  // The list must suit the fallbacks too, since it stays the same. One that cannot be suited fails only when it is tried.
  const [model] = models;
  const tightest = models.reduce((least, next) => (limitOf(next) < limitOf(least) ? next : least));
  let offer = fitFor(tightest);
  if (offer.tools.length > limitOf(tightest)) offer = fitFor(model);
  if (offer.tools.length > limitOf(model)) {
    throw new Refusal(
      'invalid_request',
      `${offer.tools.length} tools are selected that cannot be deferred, and ${model.id} takes at most ${limitOf(model)}. Name fewer in tools.`,
      { field: 'tools' },
    );
  }
  const unavailable = selection.sources.filter(({ problem }) => problem).map(({ name }) => name);
  return {
    ...offer,
    clientTools: clientTools.length > 0 ? clientTools : undefined,
    unavailable: unavailable.length > 0 ? unavailable : undefined,
  };
}

const overflowNotice = (model: Model, count: number) =>
  `${model.id} takes at most ${limitOf(model)} tools, so ${count} are deferred: the model must search for them.`;

function freeName(wanted: string, isTaken: (name: string) => boolean): string {
  let name = wanted;
  for (let count = 2; isTaken(name); count++) name = `${wanted}_${count}`;
  return name;
}

/** A request that names a tool which it may not use is refused, as if there were none. An agent simply comes without it. */
function scopeOf({ settings, agent }: Merged, registry: ToolRegistry, allowed: Permissions): ToolScope {
  const patterns = patternsOf(settings.tools) ?? ['*'];
  const isAgentsOwn = settings.tools === agent?.tools;
  const limits = [...(isAgentsOwn ? [] : [toolsOfAgent(agent)]), allowed.toolPatterns].filter(
    (limit) => !limit.includes('*'),
  );
  const { unknown } = registry.select(isAgentsOwn ? [patterns] : [patterns, ...limits]);
  if (unknown === undefined) return [patterns, ...limits];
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
): Promise<ModelTool[]> {
  const mended = async (tools: ModelTool[], mend: typeof declaredParameters) => {
    const callable: ModelTool[] = [];
    for (const tool of tools) {
      const parameters = await mend(tool.name, tool.parameters, logger);
      if (parameters) callable.push({ ...tool, parameters });
    }
    return callable;
  };
  const added = await mended(modelToolsOf(addedTools), passedOnParameters);
  const declared = await mended(modelToolsOf(settings.tools ?? [], serverTools), declaredParameters);
  return [...declared.filter(({ name }) => !added.some((tool) => tool.name === name)), ...added];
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
