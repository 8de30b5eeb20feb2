import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { fitsClaudeGrammar, fitsStrictMode, hasFreeFormObject } from './grammars.ts';
import { adaptSchema } from './parameters.ts';

const OPENAI_WITHOUT_SCHEMAS = /^(gpt-3|gpt-4(-|$)|gpt-4o-2024-05-13|chatgpt-|o1-(mini|preview))/;
const CLAUDE_WITH_SCHEMAS = /claude-[a-z]+-(4[-.][5-9]|[5-9])(?!\d)/;

/**
 * Moves the answer's schema into the system prompt. This is done beside a native format too:
 * the adapted copy may say less than the original, and a server may ignore it in silence.
 */
export function withSchemaInstruction({ responseSchema, ...request }: ModelRequest): ModelRequest {
  if (!responseSchema) return request;
  const instruction =
    'Your final answer must be one JSON value that fits this JSON Schema, with no other text and no code fence. ' +
    `This does not apply to tool calls that you make first.\n${JSON.stringify(responseSchema)}`;
  return { ...request, system: request.system ? `${request.system}\n\n${instruction}` : instruction };
}

/** The format as both of OpenAI's dialects take it; `undefined` where the instruction must do alone. */
export function openAiFormat({ responseSchema, model, tools }: ModelRequest, quirks: Quirks): JsonObject | undefined {
  if (quirks.responseFormat === 'refused' || OPENAI_WITHOUT_SCHEMAS.test(model)) return undefined;
  const schema = adaptWhole(responseSchema, quirks.plainSchemas);
  if (!schema) return undefined;
  if (quirks.responseFormat === 'openai') return { name: 'answer', schema, strict: fitsStrictMode(schema) };
  // Other servers force the text through a grammar, which can shut out tool calls and properties it was not told of.
  return tools.length > 0 || hasFreeFormObject(schema) ? undefined : { name: 'answer', schema };
}

export function claudeFormat({ responseSchema, model }: ModelRequest): JsonObject | undefined {
  if (!CLAUDE_WITH_SCHEMAS.test(model)) return undefined;
  const schema = adaptWhole(responseSchema);
  // Only a schema without recursion can be written out in full.
  const fits = schema && fitsClaudeGrammar(schema) && adaptWhole(responseSchema, true);
  return fits ? { type: 'json_schema', schema } : undefined;
}

/** `undefined` unless the schema describes an object, and no part of it had to be left open. */
function adaptWhole(original: JsonObject | undefined, isPlain = false): JsonObject | undefined {
  if (original?.type !== 'object') return undefined;
  const { schema, loss } = adaptSchema(original, isPlain);
  return loss ? undefined : schema;
}
