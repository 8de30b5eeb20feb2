import { createRequire } from 'node:module';
import swagger from '@fastify/swagger';
import Fastify, { type FastifySchema, type RouteOptions } from 'fastify';
import { z } from 'zod';
import { MAX_HEADER_CHARS } from '../context.ts';
import { type Described, file, SCHEMAS } from '../schemas.ts';
import { namedSchemas, parametersOf, referenceTo, type Schema } from './json-schema.ts';

export type Content = Record<string, { schema?: Schema }>;

/** As much of OpenAPI as is read or written here. */
export interface ApiDocument {
  info: { title: string; version: string; description: string };
  servers: { url: string }[];
  tags: { name: string }[];
  paths: Record<string, Record<string, Operation>>;
  components: { schemas: Record<string, Schema> };
}

export interface Operation {
  operationId: string;
  tags: string[];
  summary: string;
  security?: object[];
  parameters?: { name: string; in: string; required?: boolean; description?: string; schema: Schema }[];
  requestBody?: { required?: boolean; content: Content };
  responses: Record<string, { description: string; content?: Content }>;
}

/** A route's `schema`, as the routes write it. */
interface Declaration extends FastifySchema {
  params?: z.ZodObject;
  querystring?: z.ZodObject;
  headers?: z.ZodObject;
  body?: z.ZodType;
  response?: Record<string, z.ZodType | Described>;
}

const INTRODUCTION = `A run answers one request. An iteration is one model call and the tools that it asked for. A step is one visible piece of a run.

Where the server has auth set up, send an API key or a JWT as \`Authorization: Bearer …\`. What belongs to another owner is a 404.

Bodies are JSON, in which a \`null\` field counts as absent. In responses, ignore fields, step types and codes that you don't know: all three can grow.`;

const BINARY: Schema = { type: 'string', format: 'binary' };
const UPLOAD: Operation['requestBody'] = {
  required: true,
  content: {
    'multipart/form-data': { schema: { type: 'object', properties: { file: BINARY }, required: ['file'] } },
    'application/octet-stream': { schema: BINARY },
  },
};

const onBehalfOf = z
  .string()
  .max(MAX_HEADER_CHARS)
  .optional()
  .describe('With an API key: the user to act for, who is an owner apart.');

/** The plugin gets the routes on a Fastify of its own, so that the server does not load it until it is asked. */
export async function buildDocument(routes: RouteOptions[]): Promise<ApiDocument> {
  const { version }: { version: string } = createRequire(import.meta.url)('#package');
  const declared = routes.filter(({ method, schema }) => method !== 'HEAD' && schema?.operationId);
  const app = Fastify({ exposeHeadRoutes: false })
    .setValidatorCompiler(() => () => true)
    .setSerializerCompiler(() => String);
  await app.register(swagger, {
    convertConstToEnum: false,
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Stepstream API', version, description: INTRODUCTION },
      security: [{ bearer: [] }],
      tags: [...new Set(declared.flatMap(({ schema }) => schema?.tags ?? []))].map((name) => ({ name })),
      components: {
        securitySchemes: {
          bearer: { type: 'http', scheme: 'bearer', description: 'An API key or a JWT.' },
          readToken: {
            type: 'apiKey',
            in: 'query',
            name: 'token',
            description: "The run's read token, in place of `Authorization`.",
          },
        },
      },
    },
  });
  for (const route of declared)
    app.route({ method: route.method, url: route.url.replace('*', ':path'), schema: describe(route), handler() {} });
  await app.ready();
  const document = app.swagger() as unknown as ApiDocument;
  document.components.schemas = namedSchemas(declared.map(({ schema }) => schema?.body));
  // Relative to the document, and so right under any path prefix. The plugin takes only absolute addresses.
  document.servers = [{ url: '.' }];
  for (const operation of Object.values(document.paths).flatMap((methods) => Object.values(methods))) {
    // The plugin calls every body required, but a missing one counts as an empty object.
    delete operation.requestBody?.required;
    // Told of this beforehand, it would leave out the `token` parameter, which generated clients already have.
    const route = declared.find(({ schema }) => schema?.operationId === operation.operationId);
    if (route?.config?.streamsBody) operation.requestBody = UPLOAD;
    if (route?.config?.access === 'token') operation.security = [{ bearer: [] }, { readToken: [] }];
  }
  return document;
}

/** A route's declaration in JSON Schema, with all that follows from its access rule. */
function describe({ url, schema, config: { access, refusalType } = {} }: RouteOptions): FastifySchema {
  const { params, querystring, headers = z.object({}), body, response = {}, ...words } = schema as Declaration;
  const hasOwner = access !== 'public' && access !== 'operator';
  const refusal = (description: string) =>
    typeof refusalType === 'string'
      ? file(refusalType, description)
      : json(refusalType ?? SCHEMAS.Refusal, description);
  const responses = {
    ...response,
    ...(access !== 'public' && { 401: refusal('The key or token is missing, or not valid.') }),
    ...(access === 'operator' && { 403: refusal('This needs an API key, or the role `operator`.') }),
    ...(access === 'admin' && { 403: refusal('This needs a role with `admin: true`.') }),
    ...(url.includes(':id') && { 404: refusal('There is none with this id, or it is not yours.') }),
    default: refusal('Any other refusal. A 429 or 503 has `Retry-After`.'),
  };
  return {
    ...words,
    ...(access === 'public' && { security: [] }),
    ...(params && { params: parametersOf(params) }),
    ...(querystring && { querystring: parametersOf(querystring) }),
    headers: parametersOf(hasOwner ? headers.extend({ 'X-On-Behalf-Of': onBehalfOf }) : headers),
    ...(body && { body: referenceTo(body) }),
    response: Object.fromEntries(Object.entries(responses).map(([status, each]) => [status, responseOf(each)])),
  };
}

const json = (schema: z.ZodType, description: string): Described => ({
  description,
  content: { 'application/json': { schema } },
});

function responseOf(response: z.ZodType | Described): object {
  const { description, content } = response instanceof z.ZodType ? json(response, 'OK.') : response;
  if (!content) return { description, type: 'null' };
  const types = Object.entries(content).map(([type, { schema }]) => [
    type,
    { schema: schema instanceof z.ZodUnknown ? {} : referenceTo(schema) },
  ]);
  return { description, content: Object.fromEntries(types) };
}
