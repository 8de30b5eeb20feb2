import type { RunSpec } from '../../log/entries.ts';
import type { ModelTool } from '../../model/provider.ts';
import { agentToolOf, type Targets } from '../../tools/agent-tools.ts';
import { checkIfPossible } from '../../tools/caller-schema.ts';
import { refusingLongIntegers } from '../../tools/long-integers.ts';
import type { OwnersTools } from '../../tools/owners-tools.ts';
import { DeferredTools, findTools, useTool } from '../../tools/search/search-tools.ts';
import { signInToolName, type Tool } from '../../tools/tool.ts';
import { inScope, mayMatchUnder, prefixOf } from '../../tools/tool-set.ts';

export type ToolLookup = Pick<OwnersTools, 'get' | 'select' | 'standInFor' | 'governed'>;

export type RunTools = Pick<RunSpec, 'tools' | 'search' | 'signIns' | 'clientTools'> & Targets;

/** One of a run's tools: the caller's own, or the server's. */
export function toolOf(spec: RunTools, registry: ToolLookup, name: string): Tool | undefined {
  const declared = spec.clientTools?.find((tool) => tool.name === name);
  if (declared) return clientTool(declared);
  const agentTool = agentToolOf(spec, name);
  if (agentTool) return registry.governed(agentTool);
  const deferred = deferredOf(spec, registry);
  if (deferred && name === spec.search?.find) return findTools(spec.search, deferred);
  if (name === spec.search?.use) return useTool(spec.search);
  if (!spec.tools.includes(name)) return deferred?.get(name);
  return registry.get(name) ?? (isSignInTool(name) ? standInOf(spec, registry, name) : undefined);
}

/** What runs for a call of a tool that the run could have, were its owner signed in. It waits for that. */
export function standInOf({ signIns }: RunTools, registry: ToolLookup, name: string): Tool | undefined {
  if (!signIns) return undefined;
  const isAllowed = isSignInTool(name) ? mayMatchUnder(prefixOf(name), signIns.scope) : inScope(signIns.scope)(name);
  return isAllowed ? registry.standInFor(name) : undefined;
}

export const isSignInTool = (name: string): boolean => name === signInToolName(prefixOf(name));

/** Nothing, for a run without tool search. */
export const deferredOf = ({ search, tools }: RunTools, registry: ToolLookup): DeferredTools | undefined =>
  search && new DeferredTools(() => registry.select(search.scope), tools);

function clientTool(declared: ModelTool): Tool {
  return {
    ...declared,
    runsOnClient: true,
    policy: {},
    // The caller's JSON parser may round what ours does not.
    validate: refusingLongIntegers((args) => checkIfPossible(declared.parameters, args)),
    execute() {
      throw new Error('Only the caller can run this tool.');
    },
  };
}
