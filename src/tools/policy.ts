import { isObject, type JsonObject, valueAt } from '../support/json.ts';
import type { Tool, ToolContext, ToolPolicy } from './tool.ts';

/** A later policy wins over an earlier one, and all of them over the tool's own. Bindings add up. */
export function withPolicy(tool: Tool, policies: ToolPolicy[]): Tool {
  const all = [tool.policy, ...policies];
  const policy: ToolPolicy = Object.assign({}, ...all);
  const { properties } = tool.parameters;
  // A pattern covers many tools, and must not force an argument on those that don't take it.
  const takes = (name: string) =>
    !isObject(properties) || Object.hasOwn(properties, name) || Object.hasOwn(tool.policy.bind ?? {}, name);
  const bindings = all.flatMap(({ bind }) => Object.entries(bind ?? {})).filter(([name]) => takes(name));
  policy.bind = Object.fromEntries(bindings);
  return {
    name: tool.name,
    description: tool.description,
    parameters: bindings.length > 0 ? without(tool.parameters, Object.keys(policy.bind)) : tool.parameters,
    policy,
    validate: (args) => tool.validate(args),
    execute: (args, context) => tool.execute(args, context),
  };
}

function without(schema: JsonObject, names: string[]): JsonObject {
  const { properties, required } = schema;
  return {
    ...schema,
    ...(isObject(properties) && {
      properties: Object.fromEntries(Object.entries(properties).filter(([name]) => !names.includes(name))),
    }),
    ...(Array.isArray(required) && { required: required.filter((name) => !names.includes(name)) }),
  };
}

/** The model's arguments, with the bound ones put over them. Throws if a value to bind is missing. */
export function withBindings(
  args: JsonObject,
  { bind = {} }: ToolPolicy,
  sources: Pick<ToolContext, 'owner' | 'claims' | 'context'>,
): JsonObject {
  const bound = Object.entries(bind).map(([name, source]) => {
    const dot = source.indexOf('.');
    // A claim's own name may have dots in it, as `https://example.com/tenant` does.
    const value =
      valueAt(sources, [source.slice(0, dot), source.slice(dot + 1)]) ?? valueAt(sources, source.split('.'));
    if (value === undefined || value === null)
      throw new Error(`This tool needs ${source}, which the request does not have.`);
    return [name, value];
  });
  return { ...args, ...Object.fromEntries(bound) };
}
