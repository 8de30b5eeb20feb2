import { isObject, type JsonObject, valueAt } from '../support/json.ts';
import type { Tool, ToolContext, ToolPolicy } from './tool.ts';

export interface MatchedPolicy {
  policy: ToolPolicy;
  /** Whether it names this very tool. */
  exact: boolean;
}

/** A later policy wins over an earlier one, and all of them over the tool's own. Bindings add up. */
export function withPolicy(tool: Tool, matched: MatchedPolicy[]): Tool {
  const all = [{ policy: tool.policy, exact: true }, ...matched];
  const { properties } = tool.parameters;
  // A pattern covers many tools, and must not force an argument on those that don't take it.
  const takes = (name: string) => !isObject(properties) || Object.hasOwn(properties, name);
  const bindings = all.flatMap(({ policy, exact }) =>
    Object.entries(policy.bind ?? {}).filter(([name]) => exact || takes(name)),
  );
  const reserved = all.flatMap(({ policy }) => Object.keys(policy.bind ?? {}));
  return {
    name: tool.name,
    description: tool.description,
    instructions: tool.instructions,
    parameters: bindings.length > 0 ? without(tool.parameters, reserved) : tool.parameters,
    policy: Object.assign({}, ...all.map(({ policy }) => policy), { bind: Object.fromEntries(bindings) }),
    reserved,
    hosted: tool.hosted,
    isOperatorCode: tool.isOperatorCode,
    isUncallable: tool.isUncallable,
    validate: (args) => tool.validate(args),
    execute: (args, context) => tool.execute(args, context),
  };
}

/** The arguments without any that only the server may set. */
export function withoutBound(args: JsonObject, { reserved = [] }: Tool): JsonObject {
  return reserved.length > 0
    ? Object.fromEntries(Object.entries(args).filter(([name]) => !reserved.includes(name)))
    : args;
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

/** Throws if a value to bind is missing. */
export function boundArguments(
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
  return Object.fromEntries(bound);
}
