import { ConfigError } from '../../src/support/errors.ts';
import type { JsonObject } from '../../src/support/json.ts';
import { head } from '../../src/support/text.ts';
import { lenientCheck } from '../../src/tools/schema/check.ts';
import { logLeftOut, logUnchecked } from '../../src/tools/schema/log.ts';
import type { Tool } from '../../src/tools/tool.ts';
import type { ToolEnvironment } from '../environment.ts';
import { endpointTool } from '../http/endpoint.ts';
import type { OpenApiConfig } from './config.ts';
import type { Documents, SpecPart } from './documents.ts';
import { type Parameter, parametersOf, requestBodyOf } from './inputs.ts';
import { included, type Operation, operationsIn, serverOf } from './operations.ts';
import { type RequestPlan, requestFor } from './request.ts';
import { Schemas } from './schemas.ts';

const MAX_DESCRIPTION_CHARS = 1024;

interface Spec {
  root: SpecPart;
  documents: Documents;
}

/** One tool for each included operation of the spec that can be called. Throws if that leaves none. */
export async function toolsOf(
  source: string,
  config: OpenApiConfig,
  spec: Spec,
  environment: ToolEnvironment,
): Promise<Tool[]> {
  const { include = ['*'], headers } = config;
  const { logger } = environment;
  const leftOut: [tool: string, fault: ConfigError][] = [];
  const leaveOut = ({ name }: Operation, fault: unknown) => {
    if (!(fault instanceof ConfigError) || include.includes(name)) throw fault;
    leftOut.push([name, fault]);
  };

  const all = await operationsIn(spec.root, spec.documents, (fault) => leftOut.push(['?', fault]));
  if (all.length === 0) throw leftOut[0]?.[1] ?? spec.root.fault('there are no operations under "paths"');
  const schemas = new Schemas(spec.documents);
  const plans = new Map<Operation, RequestPlan>();
  const written = new Map<string, JsonObject>();
  for (const operation of included(all, include, spec.root)) {
    try {
      const plan = await planOf(operation, config, spec);
      written.set(operation.name, await argumentsSchema(plan, schemas));
      plans.set(operation, plan);
    } catch (error) {
      leaveOut(operation, error);
    }
  }

  const mended = schemas.mend(written);
  const tools: Tool[] = [];
  for (const [operation, plan] of plans) {
    const name = `${source}.${operation.name}`;
    const { parameters = {}, uncallable } = mended.get(operation.name) ?? {};
    const endpoint = {
      name,
      description: descriptionOf(operation),
      parameters,
      policy: {},
      method: operation.method,
      base: plan.base,
      headers,
      validate: lenientCheck(name, parameters, logger),
      requestFor: (args: JsonObject) => requestFor(plan, args),
    };
    if (uncallable) leaveOut(operation, operation.part.fault(uncallable));
    else tools.push(endpointTool(endpoint, environment));
  }
  if (tools.length === 0) throw leftOut[0]?.[1];
  for (const [name, { message }] of leftOut) logLeftOut(logger, `${source}.${name}`, message);
  logUnchecked(logger, source, schemas.dropped);
  return tools;
}

async function planOf(
  operation: Operation,
  { baseUrl, headers }: OpenApiConfig,
  { root, documents }: Spec,
): Promise<RequestPlan> {
  const body = await requestBodyOf(operation, root, documents);
  if (body?.required && !body.format)
    throw operation.part.fault(`its body (${body.mediaType}) is neither JSON, a form nor text`);
  const base = baseUrl ? new URL(baseUrl) : serverOf(operation, root);
  const ownHeaders = [...Object.keys(headers ?? {}), ...keyHeadersOf(root)].map((name) => name.toLowerCase());
  const isConfigured = (parameter: Parameter) =>
    parameter.in === 'header'
      ? ownHeaders.includes(parameter.name.toLowerCase())
      : base.searchParams.has(parameter.name);
  const parameters = await parametersOf(operation, documents, isConfigured);
  return { base, path: operation.path, parameters, body: body?.format && body };
}

/** The headers that the spec itself calls credentials. */
function keyHeadersOf(root: SpecPart): string[] {
  const schemes = [...root.at('components', 'securitySchemes').entries(), ...root.at('securityDefinitions').entries()];
  return schemes.flatMap(([, scheme]) => (scheme.at('in').value === 'header' ? String(scheme.at('name').value) : []));
}

function descriptionOf({ method, path, part }: Operation): string {
  const texts = ['summary', 'description'].map((key) => String(part.at(key).value ?? '').trim()).filter(Boolean);
  const text = [...new Set(texts)].join('\n') || `${method} ${path}`;
  return head(part.at('deprecated').value === true ? `Deprecated. ${text}` : text, MAX_DESCRIPTION_CHARS);
}

async function argumentsSchema({ parameters, body }: RequestPlan, schemas: Schemas): Promise<JsonObject> {
  const inputs = body ? [...parameters, body] : parameters;
  const properties: [string, JsonObject][] = [];
  for (const input of inputs) {
    // The schema of an XML body describes elements, but what the model has to write is the text.
    const schema =
      input === body && body.format === 'text'
        ? { type: 'string', description: `Sent as ${body.mediaType}` }
        : await schemas.ofArgument(input.schema);
    properties.push([input.argument, { ...schema, ...(input.description && { description: input.description }) }]);
  }
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: inputs.filter(({ required }) => required).map(({ argument }) => argument),
    additionalProperties: false,
  };
}
