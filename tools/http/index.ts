import { z } from 'zod';
import { ConfigError } from '../../src/support/errors.ts';
import { stringifyExact } from '../../src/support/exact-json.ts';
import { isObject, type JsonObject, valueAt } from '../../src/support/json.ts';
import { quote, suggestion } from '../../src/support/text.ts';
import type { Tool, ToolPolicy } from '../../src/tools/tool.ts';
import { policySchema, toolNameSchema } from '../config.ts';
import type { ToolEnvironment } from '../environment.ts';
import { describeParameters, type ToolDefinition, toolDefinitionSchema } from '../function-tool.ts';
import { type HeadersConfig, headersSchema } from '../headers.ts';
import { endpointTool } from './endpoint.ts';
import type { HttpRequest } from './redirects.ts';
import { parseTemplate, type UrlTemplate } from './template.ts';
import { encode, fillPath, joinPairs, type Pair, PLACEHOLDER, placeholdersIn, urlFrom } from './url.ts';

const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE'] as const;
const URL_RULE = 'must be an http or https address, with {placeholders} only in its path and its query values';

export interface HttpToolDefinition extends ToolPolicy {
  name: string;
  description?: string;
  /** A zod schema, or a JSON Schema. Without it, each placeholder in `url` is a required string. */
  parameters?: ToolDefinition<unknown>['parameters'];
  method?: (typeof METHODS)[number];
  /** `{name}` stands for an argument. */
  url: string;
  headers?: HeadersConfig;
  /** Where the arguments go that `url` does not name. By default `query` for GET, HEAD and DELETE, else `json`. */
  sendAs?: 'query' | 'json' | 'form';
}

export const httpToolSchema = z.strictObject({
  name: toolNameSchema,
  description: z.string().optional(),
  parameters: toolDefinitionSchema.shape.parameters,
  method: z.string().toUpperCase().pipe(z.enum(METHODS)).optional(),
  url: z.string().refine(parseTemplate, URL_RULE),
  headers: headersSchema.optional(),
  sendAs: z.enum(['query', 'json', 'form']).optional(),
  ...policySchema.shape,
});

export function httpTool(definition: HttpToolDefinition, environment: ToolEnvironment): Tool {
  const { name, description = '', parameters: given, method = 'GET', url, headers, sendAs, ...policy } = definition;
  const template = parseTemplate(url);
  if (!template) throw new ConfigError(`The url of the tool ${quote(name)} ${URL_RULE}.`);
  const described = describeParameters(name, given ?? stringsNamed(template.placeholders), environment.logger);
  const declared = declaredIn(described.parameters)?.concat(Object.keys(policy.bind ?? {}));
  const missing = declared && template.placeholders.find((placeholder) => !declared.includes(placeholder));
  if (missing)
    throw new ConfigError(
      `The url of the tool ${quote(name)} has {${missing}}, which is not among its parameters.${suggestion(missing, declared)}`,
    );

  const place = sendAs ?? (['GET', 'HEAD', 'DELETE'].includes(method) ? 'query' : 'json');
  const requestFor = (args: JsonObject): Omit<HttpRequest, 'method'> => {
    const others = Object.entries(args).filter(
      ([key]) => !template.placeholders.includes(key) && (declared?.includes(key) ?? true),
    );
    if (place === 'query') return { url: fill(template, args, others), headers: {} };
    const [type, body] =
      place === 'json'
        ? ['application/json', stringifyExact(Object.fromEntries(others))]
        : ['application/x-www-form-urlencoded', joinPairs(pairsOf(others))];
    return { url: fill(template, args, []), headers: { 'content-type': type }, body };
  };
  const endpoint = { name, description, policy, method, base: template.base, headers, requestFor, ...described };
  return endpointTool(endpoint, environment);
}

function stringsNamed(names: string[]): JsonObject {
  const properties = Object.fromEntries(names.map((name) => [name, { type: 'string' }]));
  return { type: 'object', properties, required: Object.keys(properties) };
}

/** `undefined` where the schema invites arguments beyond its `properties`. */
function declaredIn(schema: JsonObject): string[] | undefined {
  const open = ['additionalProperties', 'patternProperties', 'allOf', 'anyOf', 'oneOf', '$ref'].some(
    (key) => schema[key],
  );
  return isObject(schema.properties) && !open ? Object.keys(schema.properties) : undefined;
}

function fill({ base, path, query }: UrlTemplate, args: JsonObject, others: [string, unknown][]): URL {
  const argument = (name: string) => valueAt(args, [name]) ?? undefined;
  const expand = (name: string) => encode(argument(name) ?? '');
  const named = [...query]
    .filter(([, value]) => placeholdersIn(value).every((name) => argument(name) !== undefined))
    .map(([name, value]): Pair => [encode(name), value.replace(PLACEHOLDER, (_, inner: string) => expand(inner))]);
  return urlFrom(base, fillPath(path, expand), [...named, ...pairsOf(others.filter(([name]) => !query.has(name)))]);
}

function pairsOf(entries: [string, unknown][]): Pair[] {
  return entries.flatMap(([name, value]) => [value ?? []].flat().map((item): Pair => [encode(name), encode(item)]));
}
