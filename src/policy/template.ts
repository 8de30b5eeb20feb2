import { Refusal } from '../protocol/refusal.ts';
import { type JsonObject, valueAt } from '../support/json.ts';
import type { Caller } from './caller.ts';

const VARIABLE = /\{\{\s*([\p{L}\p{N}_][\p{L}\p{N}_.-]*)\s*\}\}/gu;

/** Fills in `{{name}}`, in one pass, so a value is never read as a template. `context` cannot stand in for an identity. */
export function fillTemplate(
  template: string,
  { owner, claims }: Pick<Caller, 'owner' | 'claims'>,
  context: JsonObject = {},
): string {
  const variables = { ...context, owner, claims };
  return template.replace(VARIABLE, (_, name: string) => {
    const value = valueAt(variables, name.split('.'));
    if (value !== undefined && value !== null) return typeof value === 'string' ? value : JSON.stringify(value);
    const source = /^claims\b/.test(name) ? "the caller's token" : 'context';
    throw new Refusal('invalid_request', `The agent's prompt needs {{${name}}}, which ${source} does not have.`);
  });
}

/** The variables that a caller must supply. */
export function variablesIn(template = ''): string[] {
  const names = [...template.matchAll(VARIABLE)].map(([, name = '']) => name);
  return [...new Set(names)].filter((name) => !/^(owner$|claims\b)/.test(name));
}
