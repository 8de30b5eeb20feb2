import { z } from 'zod';
import { claimName } from '../../src/support/text.ts';
import { isTextType } from '../http/read-body.ts';
import { placeholdersIn } from '../http/url.ts';
import type { Documents, SpecPart } from './documents.ts';
import type { Operation } from './operations.ts';
import { type Style, styleSchema } from './styles.ts';
import { bodyOfParameters, collectionStyleOf, isInBody, schemaOfParameter } from './swagger.ts';

// These say who is calling, or how the request travels. Neither is the model's to say.
const RESERVED_HEADER =
  /^(accept(-encoding)?|authorization|cookie|host|content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|expect|te|trailer|idempotency-key|proxy-.*|(x-)?forwarded(-.*)?|x-(http-)?method(-override)?)$/;

const PLACES = ['path', 'query', 'header', 'cookie'] as const;
const notesSchema = z.object({
  description: z.string().optional().catch(undefined),
  required: z.union([z.boolean(), z.stringbool()]).optional().catch(undefined),
});
const parameterSchema = z.object({
  name: z.string().min(1),
  in: z.enum(PLACES),
  ...notesSchema.shape,
  ...styleSchema.shape,
});
const requestBodySchema = notesSchema.extend({ content: z.record(z.string(), z.unknown()).default({}) });

interface Input extends z.output<typeof notesSchema> {
  /** What the model calls it. */
  argument: string;
  schema: SpecPart;
}

export interface Parameter extends Input, Style {
  name: string;
  in: (typeof PLACES)[number];
  /** Described by `content`, and so sent as one piece of text. */
  mediaType?: string;
}

export interface RequestBody extends Input {
  /** Absent where no format of this body can be written. */
  format?: 'json' | 'form' | 'multipart' | 'text';
  mediaType: string;
  /** How a form's fields are written. */
  styles: Map<string, Style>;
  /** The fields that are sent as files. */
  files: string[];
}

/** The path's own come first, so that the operation's can take their places. */
async function listedParameters({ part, pathItem }: Operation, documents: Documents): Promise<SpecPart[]> {
  const found: SpecPart[] = [];
  for (const holder of [pathItem, part]) {
    const list = await documents.follow(holder.at('parameters'));
    if (!Array.isArray(list.value ?? [])) throw list.fault('must be a list');
    for (const [, entry] of list.entries()) found.push(await documents.follow(entry));
  }
  return found;
}

/** `isConfigured` tells the parameters that the server fills in itself. */
export async function parametersOf(
  operation: Operation,
  documents: Documents,
  isConfigured: (parameter: Parameter) => boolean,
): Promise<Parameter[]> {
  const { path, part } = operation;
  // A placeholder that the spec forgot to describe still needs a value.
  const placeholders = placeholdersIn(path);
  const found = new Map<string, Parameter>(
    placeholders.map((name) => [`path ${name}`, { name, in: 'path', argument: name, schema: part.at('schema') }]),
  );
  const listed = await listedParameters(operation, documents);
  for (const given of listed.filter((parameter) => !isInBody(parameter))) {
    const fields = { ...collectionStyleOf(given), ...given.as(parameterSchema) };
    const [mediaType, holder = given] = given.at('content').entries()[0] ?? [];
    const key = `${fields.in} ${fields.in === 'header' ? fields.name.toLowerCase() : fields.name}`;
    found.set(key, { ...fields, argument: fields.name, mediaType, schema: schemaOfParameter(holder) });
  }
  const isOffered = (parameter: Parameter) => {
    if (parameter.in === 'path') return placeholders.includes(parameter.name);
    if (parameter.in === 'header' && RESERVED_HEADER.test(parameter.name.toLowerCase())) return false;
    return parameter.in !== 'cookie' && !isConfigured(parameter);
  };
  const offered = PLACES.flatMap((where) => [...found.values()].filter((one) => one.in === where && isOffered(one)));
  const hasBody = part.at('requestBody').value !== undefined || listed.some(isInBody);
  const unused = new Set(offered.map(({ name }) => name).filter((name) => !(hasBody && name === 'body')));
  const taken = new Set(unused);
  return offered.map((parameter) => ({
    ...parameter,
    required: parameter.required || parameter.in === 'path',
    argument: unused.delete(parameter.name) ? parameter.name : claimName(`${parameter.in}_${parameter.name}`, taken),
  }));
}

/** In order of preference. */
const FORMATS: [RequestBody['format'], (mediaType: string) => boolean][] = [
  ['json', (type) => type === 'application/json'],
  // A JSON Patch is a list of steps, which specs that also take other patches seldom describe.
  ['json', (type) => type === 'application/merge-patch+json'],
  ['json', (type) => /[/+]json$|^(\*|application)\/\*$/.test(type)],
  ['form', (type) => type === 'application/x-www-form-urlencoded'],
  ['multipart', (type) => type === 'multipart/form-data'],
  ['text', isTextType],
];

export async function requestBodyOf(
  operation: Operation,
  root: SpecPart,
  documents: Documents,
): Promise<RequestBody | undefined> {
  if (operation.method === 'GET' || operation.method === 'HEAD') return undefined;
  const own = await documents.follow(operation.part.at('requestBody'));
  const consumes = operation.part.at('consumes').value ?? root.at('consumes').value;
  const part = own.value ? own : bodyOfParameters(await listedParameters(operation, documents), consumes);
  if (!part) return undefined;
  const { content, ...notes } = part.as(requestBodySchema);
  const types = Object.keys(content);
  if (types.length === 0) return undefined;
  const [format, type = types.join(', ')] =
    FORMATS.flatMap(([format, fits]) =>
      types.filter((type) => fits(type.toLowerCase().replace(/\s*;.*/, ''))).map((type) => [format, type] as const),
    )[0] ?? [];
  const media = part.at('content', type);
  const encodings = media.at('encoding').entries();
  return {
    ...notes,
    argument: 'body',
    format,
    mediaType: type.includes('*') ? (format === 'json' ? 'application/json' : 'text/plain') : type,
    schema: media.at('schema'),
    styles: new Map(encodings.map(([field, encoding]) => [field, encoding.as(styleSchema)])),
    files: format === 'multipart' ? await fileFieldsIn(media.at('schema'), documents) : [],
  };
}

async function fileFieldsIn(schema: SpecPart, documents: Documents): Promise<string[]> {
  const form = await documents.follow(schema).catch(() => schema);
  const isFile = (field: SpecPart) =>
    field.at('format').value === 'binary' || field.at('contentMediaType').value === 'application/octet-stream';
  return form
    .at('properties')
    .entries()
    .flatMap(([name, field]) => (isFile(field) || isFile(field.at('items')) ? name : []));
}
