import { messageOf } from '../../src/support/errors.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { head } from '../../src/support/text.ts';
import { compileSchema } from '../../src/tools/json-schema.ts';
import type { Tool } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { endpointTool } from '../http/endpoint.ts';
import type { OpenApiConfig } from './config.ts';
import type { Documents, Place } from './documents.ts';
import { type Parameter, parametersOf, requestBodyOf } from './inputs.ts';
import { included, type Operation, operationsIn, serverOf } from './operations.ts';
import { type RequestPlan, requestFor } from './request.ts';
import { type Definition, definitionsFor, Schemas } from './schemas.ts';

// Up to here, schemas are compiled at once, so that a fault shows at start. Beyond it, each at its first call.
const MAX_EAGER_OPERATIONS = 30;
const MAX_DESCRIPTION_CHARS = 1024;

/** One tool for each included operation of the spec at `root`. */
export async function toolsOf(
  source: string,
  { baseUrl, headers, include = ['*'] }: OpenApiConfig,
  { root, documents }: { root: Place; documents: Documents },
  environment: ToolEnvironment,
): Promise<Tool[]> {
  const operations = included(await operationsIn(root, documents), include, root);
  const schemas = new Schemas(documents);
  const ownHeaders = [...Object.keys(headers ?? {}), ...keyHeadersOf(root)].map((name) => name.toLowerCase());
  const tools: Tool[] = [];
  for (const operation of operations) {
    const { method, path, place } = operation;
    const name = `${source}.${operation.name}`;
    const body = await requestBodyOf(operation, documents);
    if (body?.required && !body.format) {
      const cause = `its body (${body.mediaType}) is neither JSON, a form nor text`;
      if (include.includes(operation.name)) throw place.fault(cause);
      environment.logger.warn(`The tool ${name} is left out: ${cause}.`);
      continue;
    }
    const base = baseUrl ? new URL(baseUrl) : serverOf(operation, root);
    const isConfigured = (parameter: Parameter) =>
      parameter.in === 'header'
        ? ownHeaders.includes(parameter.name.toLowerCase())
        : base.searchParams.has(parameter.name);
    const plan: RequestPlan = {
      base,
      path,
      parameters: await parametersOf(operation, documents, isConfigured),
      body: body?.format && body,
    };
    const parameters = await argumentsSchema(plan, schemas);
    const validator = once(() => compileAt(place, parameters));
    if (operations.length <= MAX_EAGER_OPERATIONS) validator();
    const endpoint = {
      name,
      description: descriptionOf(operation),
      parameters,
      policy: {},
      method,
      base,
      headers,
      validate: (args: JsonObject) => validator()(args),
      requestFor: (args: JsonObject) => requestFor(plan, args),
    };
    tools.push(endpointTool(endpoint, environment));
  }
  return tools;
}

/** The headers that the spec itself calls credentials. */
function keyHeadersOf(root: Place): string[] {
  const schemes = root.at('components', 'securitySchemes').entries();
  return schemes.flatMap(([, scheme]) => (scheme.at('in').value === 'header' ? String(scheme.at('name').value) : []));
}

function descriptionOf({ method, path, place }: Operation): string {
  const texts = ['summary', 'description'].map((key) => String(place.at(key).value ?? '').trim()).filter(Boolean);
  const text = [...new Set(texts)].join('\n') || `${method} ${path}`;
  return head(place.at('deprecated').value === true ? `Deprecated. ${text}` : text, MAX_DESCRIPTION_CHARS);
}

async function argumentsSchema({ parameters, body }: RequestPlan, schemas: Schemas): Promise<JsonObject> {
  const inputs = body ? [...parameters, body] : parameters;
  const uses = new Set<Definition>();
  const properties: [string, JsonObject][] = [];
  for (const input of inputs) {
    // The schema of an XML body describes elements, but what the model has to write is the text.
    const schema =
      input === body && body.format === 'text'
        ? { type: 'string', description: `Sent as ${body.mediaType}` }
        : await schemas.ofArgument(input.schema, uses);
    properties.push([input.argument, { ...schema, ...(input.description && { description: input.description }) }]);
  }
  const schema = {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: inputs.filter(({ required }) => required).map(({ argument }) => argument),
    additionalProperties: false,
  };
  if (uses.size === 0) return schema;
  // In a large spec each operation can reach most schemas, so they are gathered only for the tools that get used.
  return Object.defineProperty(schema, '$defs', { enumerable: true, get: once(() => definitionsFor(uses)) });
}

function compileAt(place: Place, schema: JsonObject) {
  try {
    return compileSchema(schema);
  } catch (error) {
    if (!(error instanceof RangeError)) throw place.fault(messageOf(error));
    // A chain of hundreds of references overflows the compiler's stack. The API will check the values itself.
    const properties = Object.fromEntries(Object.keys(schema.properties ?? {}).map((name) => [name, true]));
    return compileSchema({ properties, required: schema.required, additionalProperties: false });
  }
}

function once<Value>(make: () => Value): () => Value {
  let value: Value | undefined;
  return () => {
    value ??= make();
    return value;
  };
}
