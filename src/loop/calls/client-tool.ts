import type { RunSpec } from '../../log/entries.ts';
import type { ModelTool } from '../../model/provider.ts';
import { checkIfPossible } from '../../tools/caller-schema.ts';
import { refusingLongIntegers } from '../../tools/long-integers.ts';
import type { ToolRegistry } from '../../tools/registry.ts';
import type { Tool } from '../../tools/tool.ts';

export type ToolLookup = Pick<ToolRegistry, 'get'>;

/** One of a run's tools: the caller's own, or the server's. */
export function toolOf(spec: RunSpec, registry: ToolLookup, name: string): Tool | undefined {
  const declared = spec.clientTools?.find((tool) => tool.name === name);
  if (declared) return clientTool(declared);
  return spec.tools.includes(name) ? registry.get(name) : undefined;
}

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
