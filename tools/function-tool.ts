import type { Logger } from 'pino';
import { z } from 'zod';
import { describeIssues } from '../src/protocol/problems.ts';
import { ConfigError, messageOf } from '../src/support/errors.ts';
import { isObject, type JsonObject } from '../src/support/json.ts';
import { refusingLongIntegers, roundedStrings } from '../src/tools/long-integers.ts';
import { guardedCheck } from '../src/tools/schema/check.ts';
import { logLeftOut, logUnchecked } from '../src/tools/schema/log.ts';
import { mendParameters } from '../src/tools/schema/parameters.ts';
import type { Approval, Tool, ToolContext, ToolPolicy } from '../src/tools/tool.ts';
import { functionSchema, policySchema, toolNameSchema } from './config.ts';

/** What is needed of a zod schema, so that one made with the operator's own copy of zod fits too. */
export interface ZodLike<Args> {
  safeParseAsync(
    value: unknown,
  ): Promise<{ success: true; data: Args } | { success: false; error: { issues: unknown } }>;
}

export interface ToolDefinition<Args = JsonObject> extends ToolPolicy<Args> {
  name: string;
  description?: string;
  /** A zod schema, or a JSON Schema. Without it the tool takes no arguments. */
  parameters?: ZodLike<Args> | JsonObject;
  execute(args: Args, context: ToolContext): unknown;
}

/** A tool with arguments of any type. Its functions have no signature here, so one that is written in place gets `JsonObject`. */
export interface TypedTool extends Omit<ToolDefinition<unknown>, 'execute' | 'approval'> {
  execute: CallableFunction;
  approval?: Approval | CallableFunction;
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

export function functionTool<Args>(definition: ToolDefinition<Args>, logger?: Logger): Tool {
  const { name, description = '', parameters, execute, ...policy }: ToolDefinition<unknown> = definition;
  const described = describeParameters(name, parameters, logger);
  return { name, description, policy, execute, ...described, validate: refusingLongIntegers(described.validate) };
}

export function describeParameters(
  name: string,
  given: ToolDefinition<unknown>['parameters'],
  logger?: Logger,
): Pick<Tool, 'parameters' | 'validate' | 'isUncallable'> {
  try {
    const described = isZodLike(given) ? fromZod(given) : fromJsonSchema(name, given as JsonObject | undefined, logger);
    const { type = 'object' } = described.parameters;
    if (type !== 'object') throw new Error(`they must describe an object, not ${JSON.stringify(type)}`);
    return described;
  } catch (error) {
    throw new ConfigError(`The parameters of the tool "${name}" cannot be used: ${messageOf(error)}`);
  }
}

function fromJsonSchema(name: string, given: JsonObject = { type: 'object', properties: {} }, logger?: Logger) {
  const { schema, dropped, faults, uncallable } = mendParameters(given);
  // The operator wrote it, and can correct it.
  if (faults.length > 0) throw new Error(faults.join('; '));
  if (logger && uncallable) logLeftOut(logger, name, uncallable);
  else if (logger) logUnchecked(logger, name, dropped);
  return { parameters: schema, validate: guardedCheck(schema), isUncallable: uncallable !== undefined };
}

export const isZodLike = (value: unknown): value is z.ZodType => isObject(value) && 'safeParseAsync' in value;

/** What a model must write for the schema to accept it. */
export function jsonSchemaOf(schema: z.ZodType): JsonObject {
  if (!('_zod' in schema)) throw new Error('this is a zod 3 schema; use zod 4, or a JSON Schema');
  const { $schema, ...described } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return described;
}

function fromZod(schema: z.ZodType): Pick<Tool, 'parameters' | 'validate'> {
  return {
    parameters: jsonSchemaOf(schema),
    async validate(args) {
      const result = await schema.safeParseAsync(args);
      const problems = result.success ? roundedStrings(args, result.data) : describeIssues(result.error.issues);
      return result.success && problems.length === 0 ? { valid: true, value: result.data } : { valid: false, problems };
    },
  };
}
