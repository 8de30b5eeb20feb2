import type { Operation } from './document.ts';
import type { Schema } from './json-schema.ts';
import { eventsOf, type SampleEvent, sampleOf } from './samples.ts';

export type Route = Operation & { method: string; path: string };

const ORIGIN = 'http://localhost:3000';

/** A command for a POSIX shell, with variables for the key and for what the address needs. */
export function exampleRequest(route: Route, named: Record<string, Schema>): string {
  const { method, path, parameters = [], security, requestBody } = route;
  const variable = (name: string) => `$${name === 'path' ? 'MODEL' : name.toUpperCase()}`;
  const query = parameters.filter((each) => each.in === 'query' && each.required);
  const search = query.map(({ name }) => `${name}=${variable(name)}`).join('&');
  const address = ORIGIN + path.replace(/\{(\w+)\}/g, (_, name) => variable(name)) + (search && `?${search}`);
  const body = requestBody?.content['application/json']?.schema;
  const isImplied = method === (requestBody ? 'post' : 'get');
  return [
    `curl ${isStreamed(route) ? '-N ' : ''}${isImplied ? '' : `-X ${method.toUpperCase()} `}"${address}"`,
    security?.length !== 0 && '-H "Authorization: Bearer $KEY"',
    body && '-H "Content-Type: application/json"',
    body ? `-d '${JSON.stringify(sampleOf(body, named))}'` : requestBody && '-F file=@stock.csv',
  ]
    .filter(Boolean)
    .join(' \\\n  ');
}

/** What that command prints. There is none for an empty response, or a file. */
export function exampleResponse(route: Route, named: Record<string, Schema>): string | undefined {
  if (isStreamed(route)) return eventsOf(route.path, named).map(frameOf).join('\n\n');
  const schema = successOf(route)['application/json']?.schema;
  return schema?.$ref && JSON.stringify(sampleOf(schema, named), null, 2);
}

const successOf = ({ responses }: Route) => Object.values(responses)[0]?.content ?? {};

/** OpenAI's protocols stream only when they are asked to. */
const isStreamed = (route: Route) => 'text/event-stream' in successOf(route) && !route.path.startsWith('/v1/');

const frameOf = ({ data, ...fields }: SampleEvent) =>
  Object.entries({ ...fields, data: JSON.stringify(data) })
    .map(([name, value]) => `${name}: ${value}`)
    .join('\n');
