import type { RunSpec } from '../../log/entries.ts';
import type { ModelTool } from '../../model/provider.ts';
import { checkIfPossible } from '../../tools/caller-schema.ts';
import { refusingLongIntegers } from '../../tools/long-integers.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import { DeferredTools, findTools, useTool } from '../../tools/search/search-tools.ts';
import type { Tool } from '../../tools/tool.ts';

export type ToolLookup = Pick<ToolRegistry, 'get' | 'select'>;

export type RunTools = Pick<RunSpec, 'tools' | 'search' | 'clientTools'>;

/** One of a run's tools: the caller's own, or the server's. */
export function toolOf(spec: RunTools, registry: ToolLookup, name: string): Tool | undefined {
  const declared = spec.clientTools?.find((tool) => tool.name === name);
  if (declared) return clientTool(declared);
  const deferred = deferredOf(spec, registry);
  if (deferred && name === spec.search?.find) return findTools(spec.search, deferred);
  if (name === spec.search?.use) return useTool(spec.search);
  return spec.tools.includes(name) ? registry.get(name) : deferred?.get(name);
}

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
