import type { ModelRequest } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Quirks } from '../quirks.ts';
import { fitsClaudeGrammar, fitsStrictMode, hasFreeFormObject } from './grammars.ts';
import { adaptSchema, formOf } from './parameters.ts';
import type { SchemaForm } from './rewriter.ts';

const OPENAI_WITHOUT_SCHEMAS = /^(gpt-3|gpt-4(-|$)|gpt-4o-2024-05-13|chatgpt-|o1-(mini|preview))/;
const CLAUDE_WITH_SCHEMAS = /claude-[a-z]+-(4[-.][5-9]|[5-9])(?!\d)/;

/** The format as both of OpenAI's dialects take it; `undefined` where the instruction must do alone. */
export function openAiFormat({ responseSchema, model, tools }: ModelRequest, quirks: Quirks): JsonObject | undefined {
  if (quirks.responseFormat === 'refused' || OPENAI_WITHOUT_SCHEMAS.test(model)) return undefined;
  const schema = adaptWhole(responseSchema, formOf(quirks));
  if (!schema) return undefined;
  if (quirks.responseFormat === 'openai') return { name: 'answer', schema, strict: fitsStrictMode(schema) };
  // Other servers force the text through a grammar, which can shut out tool calls and properties it was not told of.
  return tools.length > 0 || hasFreeFormObject(schema) ? undefined : { name: 'answer', schema };
}

export function claudeFormat({ responseSchema, model }: ModelRequest): JsonObject | undefined {
  if (!CLAUDE_WITH_SCHEMAS.test(model)) return undefined;
  const schema = adaptWhole(responseSchema);
  // Only a schema without recursion can be written out in full.
  const fits = schema && fitsClaudeGrammar(schema) && adaptWhole(responseSchema, 'plain');
  return fits ? { type: 'json_schema', schema } : undefined;
}

/** `undefined` unless the schema describes an object, and no part of it had to be left open. */
function adaptWhole(original: JsonObject | undefined, form: SchemaForm = 'standard'): JsonObject | undefined {
  if (original?.type !== 'object') return undefined;
  const { schema, loss } = adaptSchema(original, form);
  return loss ? undefined : schema;
}
