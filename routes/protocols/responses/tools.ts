import { z } from 'zod';
import { type ClientTool, MAX_TOOLS } from '../../../src/protocol/chat-request.ts';
import { listOf } from '../../../src/protocol/list-of.ts';
import { functionFor } from '../openai/tools.ts';
import { unsupportedType } from './unsupported-type.ts';

// Every kind of tool that the client runs is a plain function to the model.

const name = z.string().min(1).max(128);
const description = z.string().nullable().default(null);
const parameters = z.record(z.string(), z.unknown()).nullable().default(null);

const functionTool = z.object({
  type: z.literal('function'),
  name,
  description,
  parameters,
  strict: z.boolean().nullable().default(null),
});

const customTool = z.object({
  type: z.literal('custom'),
  name,
  description,
  format: z
    .discriminatedUnion('type', [
      z.object({ type: z.literal('text') }),
      z.object({ type: z.literal('grammar'), syntax: z.string(), definition: z.string() }),
    ])
    .nullish(),
});

const namespace = z.object({
  type: z.literal('namespace'),
  name,
  description,
  tools: listOf(z.discriminatedUnion('type', [functionTool, customTool], unsupportedType), MAX_TOOLS),
});

const toolSearch = z.object({
  type: z.literal('tool_search'),
  execution: z.enum(['client', 'server']).default('server'),
  description,
  parameters,
});

const webSearch = z.object({
  type: z.enum(['web_search', 'web_search_preview']),
  external_web_access: z.boolean().nullish(),
  filters: z.null('is not supported: the server cannot keep a search to certain domains').optional(),
});

export const toolsSchema = listOf(
  z.discriminatedUnion('type', [functionTool, customTool, namespace, toolSearch, webSearch], unsupportedType),
  MAX_TOOLS,
);

export type Tool = z.output<typeof toolsSchema>[number];

/** A tool that the client runs, taken out of its namespace. */
export type Callable = z.output<typeof functionTool | typeof customTool | typeof toolSearch> & {
  name: string;
  namespace?: string;
};

export const TOOL_SEARCH = 'tool_search';

/** The name by which the model knows a tool. `functions` is the namespace of those that name none. */
export function flatName({ name, namespace }: { name: string; namespace?: string | null }): string {
  return namespace && namespace !== 'functions' ? `${namespace}__${name}` : name;
}

export function callablesOf(tools: Tool[]): Callable[] {
  return tools.flatMap((tool): Callable | Callable[] => {
    if (tool.type === 'function' || tool.type === 'custom') return tool;
    if (tool.type === 'namespace') return tool.tools.map((inner) => ({ ...inner, namespace: tool.name }));
    // A search on the server has nothing to find, since deferred tools are offered at once.
    return tool.type === 'tool_search' && tool.execution === 'client' ? { ...tool, name: TOOL_SEARCH } : [];
  });
}

export function clientToolOf(tool: Callable): ClientTool {
  const named = { name: flatName(tool), description: tool.description };
  if (tool.type !== 'custom')
    return {
      type: 'function',
      function: { ...named, parameters: tool.parameters, strict: 'strict' in tool && tool.strict },
    };
  return functionFor({ ...named, grammar: tool.format?.type === 'grammar' ? tool.format : null });
}
