import { createRequire } from 'node:module';
import { z } from 'zod';
import { FIELDS, INTRODUCTION, PARAMETERS, SCHEMA_NOTES } from './descriptions.ts';
import { OPERATIONS, type Row } from './operations.ts';
import { SCHEMAS, type SchemaName } from './schemas.ts';

export type Schema = z.core.JSONSchema.JSONSchema;
export type Content = Record<string, { schema?: Schema }>;
export type Operation = ReturnType<typeof operationOf>;
export type ApiDocument = ReturnType<typeof buildDocument>;

const uriOf = (name: string) => `#/components/schemas/${name}`;
const content = (type: string, name?: SchemaName): Content =>
  name ? { [type]: { schema: { $ref: uriOf(name) } } } : {};

export function buildDocument() {
  const { version }: { version: string } = createRequire(import.meta.url)('#package');
  const paths: Record<string, Record<string, Operation>> = {};
  for (const [tag, rows] of Object.entries(OPERATIONS)) {
    for (const [route, row] of Object.entries(rows)) {
      const [method = '', pattern = ''] = route.split(' ');
      const path = pattern.replace(/:(\w+)/g, '{$1}').replace('*', '{path}');
      paths[path] = { ...paths[path], [method.toLowerCase()]: operationOf(tag, path, row) };
    }
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Stepstream API', version, description: INTRODUCTION },
    // Relative to the document, and so right under any path prefix.
    servers: [{ url: '.' }],
    security: [{ bearer: [] }],
    tags: Object.keys(OPERATIONS).map((name) => ({ name })),
    paths,
    components: {
      schemas: namedSchemas(),
      securitySchemes: {
        bearer: { type: 'http', scheme: 'bearer', description: 'An API key or a JWT.' },
        readToken: { type: 'apiKey', in: 'query', name: 'token', description: PARAMETERS.token },
      },
    },
  };
}

function operationOf(tag: string, path: string, row: Row) {
  const { access, body } = row;
  const hasOwner = access !== 'public' && access !== 'operator';
  return {
    operationId: row.id,
    tags: [tag],
    summary: row.summary,
    security: access === 'public' ? [] : access === 'token' ? [{ bearer: [] }, { readToken: [] }] : undefined,
    parameters: [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name = '']) => parameter('path', name, z.string())),
      ...Object.entries(row.query?.shape ?? {}).map(([name, schema]) => parameter('query', name, schema)),
      ...[...(row.headers ?? []), ...(hasOwner ? ['X-On-Behalf-Of'] : [])].map((name) =>
        parameter('header', name, z.string().max(255).optional()),
      ),
    ],
    requestBody: body && { content: content('application/json', body) },
    responses: responsesOf(path, row),
  };
}

function parameter(place: 'path' | 'query' | 'header', name: string, type: z.ZodType) {
  const { $schema, ...schema } = z.toJSONSchema(type);
  return { name, in: place, required: !type.safeParse(undefined).success, description: PARAMETERS[name], schema };
}

function responsesOf(path: string, { access, json, events, file, empty, refusal: foreign }: Row) {
  const refusal = (description: string) => ({
    description,
    content: foreign ? { [foreign]: {} } : content('application/json', 'Refusal'),
  });
  const responses: Record<string, { description: string; content?: Content }> = {};
  if (json || events || file) {
    responses[200] = {
      description: json && events ? 'Events, or one JSON body where `stream` is false.' : 'OK.',
      content: {
        ...content('text/event-stream', events),
        ...content('application/json', json),
        ...(file && { [file]: {} }),
      },
    };
  }
  if (empty) responses[204] = { description: empty };
  if (access !== 'public') responses[401] = refusal('The key or token is missing, or not valid.');
  if (access === 'operator') responses[403] = refusal('This needs an API key, or the role `operator`.');
  if (path.includes('{id}')) responses[404] = refusal('There is none with this id, or it is not yours.');
  responses.default = refusal('Any other refusal. A 429 or 503 has `Retry-After`.');
  return responses;
}

function namedSchemas(): Record<string, Schema> {
  const registry = z.registry<{ id: string }>();
  for (const [id, schema] of Object.entries(SCHEMAS)) registry.add(schema, { id });
  // Responses too are written as input: as output they would forbid the fields that a later version adds.
  const { schemas } = z.toJSONSchema(registry, { io: 'input', uri: uriOf, override: dropNoise });
  return Object.fromEntries(
    Object.entries(schemas).map(([name, { $schema, $id, ...schema }]) => [name, described(name as SchemaName, schema)]),
  );
}

function described(name: SchemaName, schema: Schema): Schema {
  for (const [field, description] of Object.entries(FIELDS[name] ?? {})) {
    const property = schema.properties?.[field];
    if (typeof property === 'object') property.description = description;
  }
  return { description: SCHEMA_NOTES[name], ...schema };
}

/** zod spells out the bounds of a safe integer, and a long pattern for what `format` has already said. */
function dropNoise({ jsonSchema: schema }: { jsonSchema: Schema }): void {
  if (schema.maximum === Number.MAX_SAFE_INTEGER) delete schema.maximum;
  if (schema.minimum === Number.MIN_SAFE_INTEGER) delete schema.minimum;
  if (schema.format === 'date-time') delete schema.pattern;
}
