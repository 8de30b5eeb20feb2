import { FormData } from 'undici';
import { stringifyExact } from '../../src/support/exact-json.ts';
import { isObject, type JsonObject, valueAt } from '../../src/support/json.ts';
import { quote } from '../../src/support/text.ts';
import type { HttpRequest } from '../http/redirects.ts';
import { encode, fillPath, joinPairs, type Pair, plainText, urlFrom } from '../http/url.ts';
import type { Parameter, RequestBody } from './inputs.ts';
import { formPairs, pathText, simpleText } from './styles.ts';

/** All that is needed to turn an operation's arguments into a request. */
export interface RequestPlan {
  base: URL;
  path: string;
  parameters: Parameter[];
  body: RequestBody | undefined;
}

export function requestFor(plan: RequestPlan, args: JsonObject): Omit<HttpRequest, 'method'> {
  const segments = new Map<string, string>();
  const query: Pair[] = [];
  const headers: Record<string, string> = { accept: 'application/json, */*;q=0.8' };
  for (const parameter of plan.parameters) {
    const given = valueAt(args, [parameter.argument]);
    if (given === undefined || given === null) continue;
    const value = parameter.mediaType?.includes('json') ? stringifyExact(given) : given;
    if (parameter.in === 'path') segments.set(parameter.name, pathText(parameter.name, value, parameter));
    else if (parameter.in === 'query') query.push(...queryPairs(parameter, value, plan.parameters));
    else headers[parameter.name.toLowerCase()] = headerText(parameter, value);
  }
  // Some specs tell two operations on one path apart by a fixed query, or by a fragment.
  const [, template = '', fixedQuery] = /^([^?#]*)(?:\?([^#]*))?/.exec(plan.path) ?? [];
  const base = new URL(plan.base);
  base.search = [base.search.slice(1), fixedQuery].filter(Boolean).join('&');
  const path = base.pathname.replace(/\/+$/, '') + fillPath(template, (name) => segments.get(name) ?? '');
  const url = urlFrom(base, path, query);
  if (!plan.body || args.body === undefined) return { url, headers };
  // undici writes a multipart body's type itself, with the boundary.
  if (plan.body.format !== 'multipart') headers['content-type'] = plan.body.mediaType;
  return { url, headers, body: bodyOf(plan.body, args.body) };
}

/** An exploded object's keys become query parameters, and must not stand in for another, which may be bound. */
function queryPairs(parameter: Parameter, value: unknown, all: Parameter[]): Pair[] {
  const pairs = formPairs(parameter.name, value, parameter);
  const other = all.find(
    (one) => one !== parameter && one.in === 'query' && pairs.some(([name]) => name === encode(one.name)),
  );
  if (other) throw new Error(`${quote(parameter.argument)} must not set ${quote(other.name)}, a parameter of its own`);
  return pairs;
}

function headerText(parameter: Parameter, value: unknown): string {
  const text = simpleText(value, parameter, plainText);
  if (/^[\t\x20-\x7e\xa0-\xff]*$/.test(text)) return text;
  throw new Error(`${quote(parameter.argument)} is sent as a header, and must be one line of Latin-1 text`);
}

function bodyOf({ format, styles, files }: RequestBody, value: unknown): string | FormData {
  if (format === 'json') return stringifyExact(value);
  if (format === 'text') return plainText(value);
  if (!isObject(value)) throw new Error('"body" is sent as a form, and must be an object');
  const fields = Object.entries(value);
  if (format === 'form')
    return joinPairs(
      fields.flatMap(([name, field]) =>
        // Without a style of its own, an object in a form is JSON.
        formPairs(name, isObject(field) && !styles.has(name) ? plainText(field) : field, styles.get(name) ?? {}),
      ),
    );
  const form = new FormData();
  for (const [name, field] of fields) {
    for (const text of [field ?? []].flat().map(plainText)) {
      if (files.includes(name)) form.append(name, new Blob([text]), name);
      else form.append(name, text);
    }
  }
  return form;
}
