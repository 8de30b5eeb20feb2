import { z } from 'zod';
import { runInputSchema } from '../protocols/ag-ui/request.ts';
import { uiRequestSchema } from '../protocols/ai-sdk/request.ts';
import { completionRequestSchema } from '../protocols/openai/request.ts';
import { compactRequestSchema, responseRequestSchema } from '../protocols/responses/request.ts';
import { SCHEMAS } from '../schemas.ts';

export type Schema = z.core.JSONSchema.JSONSchema;

const NAMED = {
  ...SCHEMAS,
  ChatCompletionRequest: completionRequestSchema,
  OpenResponseRequest: responseRequestSchema,
  CompactResponseRequest: compactRequestSchema,
  UiChatRequest: uiRequestSchema,
  RunAgentInput: runInputSchema,
};

const names = z.registry<{ id: string }>();
for (const [id, schema] of Object.entries(NAMED)) names.add(schema, { id });

const uri = (name: string) => `#/components/schemas/${name}`;

/** `bodies` are those that routes take. */
export function namedSchemas(bodies: unknown[]): Record<string, Schema> {
  // Responses too are written as input: as output they would forbid the fields that a later version adds.
  const { schemas } = z.toJSONSchema(names, { io: 'input', uri, override: dropNoise });
  for (const [name, schema] of Object.entries(NAMED)) if (bodies.includes(schema)) allowNulls(schemas[name] ?? {});
  return Object.fromEntries(Object.entries(schemas).map(([name, { $schema, $id, ...schema }]) => [name, schema]));
}

/** A body's `null` field counts as absent. It is dropped before the body is parsed, so the zod schema does not say so. */
function allowNulls({ properties = {}, required = [] }: Schema): void {
  for (const [name, field] of Object.entries(properties)) {
    if (required.includes(name) || typeof field !== 'object') continue;
    const { description, ...rest } = field;
    const branches = field.anyOf ?? [rest];
    if (branches.some(({ type }) => [type].flat().includes('null'))) continue;
    properties[name] = { ...(field.anyOf && rest), anyOf: [...branches, { type: 'null' }], description };
  }
}

/** Bodies and responses have names, which generated clients give to their types. */
export function referenceTo(schema: z.ZodType): Schema {
  const name = names.get(schema)?.id;
  if (!name) throw new Error('A route has a body or a response whose schema is not in SCHEMAS.');
  return { $ref: uri(name) };
}

/** Parameters arrive as text, and are described as what they are read as. */
export function parametersOf(schema: z.ZodObject): Schema {
  const required = Object.keys(schema.shape).filter((name) => !schema.shape[name].safeParse(undefined).success);
  return { type: 'object', properties: z.toJSONSchema(schema).properties, required };
}

/** zod spells out the bounds of a safe integer, and a long pattern for what `format` has already said. */
function dropNoise({ jsonSchema: schema }: { jsonSchema: Schema }): void {
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.format === 'date-time') delete schema.pattern;
}

/** The name of the schema that this one refers to, if it is a reference. */
export const referredName = ({ $ref }: Schema): string | undefined => $ref?.split('/').at(-1);

/** A keyword may hold one schema or a list of them, and `true` or `false` in place of any. */
export const schemasIn = (value: unknown): Schema[] =>
  [value].flat().filter((item): item is Schema => typeof item === 'object' && item !== null);
