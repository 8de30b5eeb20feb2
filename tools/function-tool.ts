import { z } from 'zod';
import { describeIssues } from '../src/protocol/problems.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { isObject, type JsonObject } from '../src/support/json.ts';
import { compileSchema } from '../src/tools/json-schema.ts';
import { refusingLongIntegers, roundedStrings } from '../src/tools/long-integers.ts';
import type { Tool, ToolContext, ToolPolicy } from '../src/tools/tool.ts';
import { functionSchema, policySchema, toolNameSchema } from './config.ts';

/** What is needed of a zod schema, so that one made with the operator's own copy of zod fits too. */
export interface ZodLike<Args> {
  safeParseAsync(
    value: unknown,
  ): Promise<{ success: true; data: Args } | { success: false; error: { issues: unknown } }>;
}

export interface ToolDefinition<Args = JsonObject> extends ToolPolicy {
  name: string;
  description?: string;
  /** A zod schema, or a JSON Schema. Without it the tool takes no arguments. */
  parameters?: ZodLike<Args> | JsonObject;
  execute(args: Args, context: ToolContext): unknown;
}

/** Returns its argument. It exists to infer the type of `args` from a zod schema. */
export function defineTool<Args = JsonObject>(definition: ToolDefinition<Args>): ToolDefinition<Args> {
  return definition;
}

export const toolDefinitionSchema = z.strictObject({
  name: toolNameSchema,
  description: z.string().optional(),
  parameters: z
    .custom<NonNullable<ToolDefinition['parameters']>>(isObject, 'expected a zod schema or a JSON Schema')
    .optional(),
  execute: functionSchema<ToolDefinition<unknown>['execute']>(),
  ...policySchema.shape,
});

export function functionTool<Args>({
  name,
  description = '',
  parameters,
  execute,
  ...policy
}: ToolDefinition<Args>): Tool {
  const described = describeParameters(name, parameters);
  return { name, description, policy, execute, ...described, validate: refusingLongIntegers(described.validate) };
}

export function describeParameters(
  name: string,
  given: ToolDefinition<unknown>['parameters'],
): Pick<Tool, 'parameters' | 'validate'> {
  try {
    const described = given && 'safeParseAsync' in given ? fromZod(given) : fromJsonSchema(given);
    const { type = 'object' } = described.parameters;
    if (type !== 'object') throw new Error(`they must describe an object, not ${JSON.stringify(type)}`);
    return described;
  } catch (error) {
    throw new ConfigError(`The parameters of the tool "${name}" cannot be used: ${messageOf(error)}`);
  }
}

function fromJsonSchema(parameters: JsonObject = { type: 'object', properties: {} }) {
  return { parameters, validate: compileSchema(parameters) };
}

function fromZod(given: object): Pick<Tool, 'parameters' | 'validate'> {
  if (!('_zod' in given)) throw new Error('this is a zod 3 schema; use zod 4, or a JSON Schema');
  const schema = given as z.ZodType;
  const { $schema, ...parameters } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return {
    parameters,
    async validate(args) {
      const result = await schema.safeParseAsync(args);
      const problems = result.success ? roundedStrings(args, result.data) : describeIssues(result.error.issues);
      return result.success && problems.length === 0 ? { valid: true, value: result.data } : { valid: false, problems };
    },
  };
}
