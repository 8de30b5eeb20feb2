import { isObject, type JsonObject } from '../../src/support/json.ts';
import { asList } from '../../src/tools/schema/shape.ts';
import { SpecPart } from './documents.ts';
import type { Style } from './styles.ts';

// What Swagger 2.0 says of a request in other words than OpenAPI 3. Specs that were converted by hand mix the two.

const FORM = 'application/x-www-form-urlencoded';
const MULTIPART = 'multipart/form-data';

const COLLECTION_STYLES = new Map<unknown, Style>([
  ['csv', { explode: false }],
  ['ssv', { style: 'spaceDelimited' }],
  ['tsv', { style: 'tabDelimited' }],
  ['pipes', { style: 'pipeDelimited' }],
  ['multi', { explode: true }],
]);

export const isInBody = (parameter: SpecPart) => /^(body|formData)$/.test(String(parameter.at('in').value));

/** A parameter's `schema`, or else the keywords that it has itself. */
export function schemaOfParameter(parameter: SpecPart): SpecPart {
  if (!isObject(parameter.value) || parameter.value.schema || !parameter.value.type) return parameter.at('schema');
  const { name, in: _, required, collectionFormat, allowEmptyValue, style, explode, ...schema } = parameter.value;
  return new SpecPart(parameter.url, parameter.path, schema.type === 'file' ? { ...schema, format: 'binary' } : schema);
}

export function collectionStyleOf(parameter: SpecPart): Style | undefined {
  if (parameter.at('type').value !== 'array') return undefined;
  return COLLECTION_STYLES.get(parameter.at('collectionFormat').value ?? 'csv');
}

/** The `requestBody` that these parameters amount to. */
export function bodyOfParameters(parameters: SpecPart[], consumes: unknown): SpecPart | undefined {
  const types = asList(consumes).map(String);
  const whole = parameters.findLast((parameter) => parameter.at('in').value === 'body');
  if (whole) {
    const { description, required, schema } = whole.value as JsonObject;
    const content = (types.length > 0 ? types : ['application/json']).map((type) => [type, { schema }]);
    return new SpecPart(whole.url, whole.path, { description, required, content: Object.fromEntries(content) });
  }
  const fields = parameters.filter(isInBody);
  const [first] = fields;
  if (!first) return undefined;
  const nameOf = (field: SpecPart) => String(field.at('name').value);
  const byName = (read: (field: SpecPart) => unknown) =>
    Object.fromEntries(fields.map((one) => [nameOf(one), read(one)]));
  const required = fields.filter((field) => field.at('required').value === true).map(nameOf);
  const schema = { type: 'object', properties: byName((field) => schemaOfParameter(field).value), required };
  const hasFile = fields.some((field) => field.at('type').value === 'file');
  const type = hasFile || (types.includes(MULTIPART) && !types.includes(FORM)) ? MULTIPART : FORM;
  const content = { [type]: { schema, encoding: byName((field) => collectionStyleOf(field) ?? {}) } };
  return new SpecPart(first.url, first.path, { required: required.length > 0, content });
}

/** What is not said is taken from the spec's own address. */
export function addressIn(root: SpecPart, operation: SpecPart): string {
  const [host, basePath = ''] = ['host', 'basePath'].map((key) => root.at(key).value);
  const schemes = asList(operation.at('schemes').value ?? root.at('schemes').value);
  const isPlain = schemes.length > 0 ? !schemes.includes('https') : root.url.protocol === 'http:';
  const origin = host ? `${isPlain ? 'http' : 'https'}://${host}` : '';
  return `${origin}/${String(basePath).replace(/^\//, '')}`;
}
