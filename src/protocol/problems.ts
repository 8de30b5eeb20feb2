import type { z } from 'zod';
import { isObject } from '../support/json.ts';
import { quote, suggestion } from '../support/text.ts';
import { Refusal } from './refusal.ts';

type Issue = z.core.$ZodIssue;

const MAX_PROBLEMS = 5;

/** Words for what zod found, each with its place: `messages[0].role: …`. */
export function describeIssues(issues: readonly Issue[], within: PropertyKey[] = []): string[] {
  return issues.slice(0, MAX_PROBLEMS).flatMap((issue) => {
    const path = [...within, ...issue.path];
    // Of a union's branches, the one that accepted the value's type is the one that was meant.
    const meant = issue.code === 'invalid_union' ? issue.errors.filter((branch) => !refusesOutright(branch)) : [];
    if (meant[0]) return describeIssues(meant[0], path);
    const message = issue.message.replace(/^Invalid (input|option): /, '');
    return path.length > 0 ? `${placeOf(path)}: ${message}` : message;
  });
}

function refusesOutright(branch: Issue[]): boolean {
  return branch.some(({ path, code }) => path.length === 0 && (code === 'invalid_type' || code === 'invalid_value'));
}

function placeOf(path: PropertyKey[]): string {
  return path.map((key, at) => (typeof key === 'number' ? `[${key}]` : `${at ? '.' : ''}${String(key)}`)).join('');
}

/** An error map that names the nearest known key, and what a union accepts. */
export const explainIssue: z.core.$ZodErrorMap = (issue) => {
  if (issue.code === 'unrecognized_keys') {
    const { shape } = (issue.inst as z.ZodObject)._zod.def;
    const [key = ''] = issue.keys;
    return `Unknown field ${quote(key)}.${suggestion(key, Object.keys(shape))}`;
  }
  if (issue.code === 'invalid_union' && issue.errors.length > 0) {
    const accepted = issue.errors.flat().flatMap((inner) => {
      if (inner.code === 'invalid_value') return inner.values.map((value) => JSON.stringify(value));
      return inner.code === 'invalid_type' ? inner.expected : [];
    });
    return `expected ${[...new Set(accepted)].join(' or ')}`;
  }
  return undefined;
};

/** Checks a request's body or query. A `null` field counts as absent. */
export function parseRequest<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  if (!isObject(input)) throw new Refusal('invalid_request', 'The body must be a JSON object.');
  const present = Object.fromEntries(Object.entries(input).filter(([, value]) => value !== null));
  const result = schema.safeParse(present, { error: explainIssue });
  if (result.success) return result.data;
  const { issues } = result.error;
  const problems = describeIssues(issues);
  const code = issues.some((issue) => issue.code === 'unrecognized_keys') ? 'unknown_field' : 'invalid_request';
  throw new Refusal(code, problems.join('; '), { problems });
}

/** A parameter that is left empty counts as absent. */
export function parseQuery<Schema extends z.ZodType>(schema: Schema, query: unknown): z.output<Schema> {
  return parseRequest(schema, Object.fromEntries(Object.entries(query as object).filter(([, value]) => value !== '')));
}
