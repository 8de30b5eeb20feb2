import type { ModelTool } from '../../src/model/provider.ts';
import type { JsonObject } from '../../src/support/json.ts';
import type { Ignore } from '../dialect.ts';
import type { Quirks } from '../quirks.ts';
import { type SchemaForm, SchemaRewriter } from './rewriter.ts';
import { Inexpressible, SchemaSource } from './source.ts';

interface Adapted {
  schema: JsonObject;
  /** What the model is not told, if anything. */
  loss?: string;
}

const caches: Record<SchemaForm, WeakMap<JsonObject, Adapted>> = {
  standard: new WeakMap(),
  inline: new WeakMap(),
  plain: new WeakMap(),
};

export function formOf({ plainSchemas, dropsReferences }: Quirks): SchemaForm {
  if (plainSchemas) return 'plain';
  return dropsReferences ? 'inline' : 'standard';
}

/**
 * A tool's schema in a form that the API takes, since one refused schema fails the whole request.
 * It may allow more than the original, against which the loop still checks every call.
 */
export function parametersFor(tool: ModelTool, quirks: Quirks, ignore: Ignore): JsonObject {
  const adapted = adaptSchema((quirks.plainSchemas && tool.closedParameters) || tool.parameters, formOf(quirks));
  if (adapted.loss) ignore(`tools.${tool.name}`, `The schema of tool ${tool.name} ${adapted.loss}.`);
  return adapted.schema;
}

export function adaptSchema(original: JsonObject, form: SchemaForm): Adapted {
  const cache = caches[form];
  const adapted = cache.get(original) ?? adapt(original, form);
  cache.set(original, adapted);
  return adapted;
}

function adapt(original: JsonObject, form: SchemaForm): Adapted {
  try {
    const rewriter = new SchemaRewriter(new SchemaSource(original), form);
    const schema = rewriter.rewriteRoot();
    return { schema, loss: rewriter.loss };
  } catch (error) {
    if (!(error instanceof Inexpressible)) throw error;
    const loss = `${error.message}, so the model sees an open object in its place`;
    return { schema: { type: 'object', properties: {} }, loss };
  }
}
