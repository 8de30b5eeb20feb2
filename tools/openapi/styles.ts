import { z } from 'zod';
import { isObject } from '../../src/support/json.ts';
import { encode, type Pair } from '../http/url.ts';

// How OpenAPI writes arrays and objects into a path, a query, a header or a form.

export const styleSchema = z.object({
  style: z
    .enum(['simple', 'label', 'matrix', 'form', 'spaceDelimited', 'pipeDelimited', 'tabDelimited', 'deepObject'])
    .optional(),
  explode: z.boolean().optional().catch(undefined),
});

export type Style = z.output<typeof styleSchema>;

type Write = (value: unknown) => string;

const DELIMITERS: Record<string, string> = { spaceDelimited: ' ', pipeDelimited: '|', tabDelimited: '\t' };

const delimiterOf = (style = '', write: Write) => (DELIMITERS[style] ? write(DELIMITERS[style]) : ',');

/** An object's members are `key=value` when exploded, and otherwise keys and values in turn. */
function itemsOf(value: unknown, explode: boolean, write: Write): string[] {
  if (!isObject(value)) return [value].flat().map(write);
  return Object.entries(value).flatMap((entry) => (explode ? entry.map(write).join('=') : entry.map(write)));
}

export function simpleText(value: unknown, { style, explode = false }: Style, write: Write): string {
  return itemsOf(value, explode, write).join(delimiterOf(style, write));
}

export function pathText(name: string, value: unknown, { style, explode = false }: Style): string {
  const items = itemsOf(value, explode, encode);
  if (style === 'label') return `.${items.join(explode ? '.' : ',')}`;
  if (style !== 'matrix') return items.join(delimiterOf(style, encode));
  if (!explode) return `;${encode(name)}=${items.join(',')}`;
  return items.map((item) => (isObject(value) ? `;${item}` : `;${encode(name)}=${item}`)).join('');
}

export function formPairs(name: string, value: unknown, { style = 'form', explode = style === 'form' }: Style): Pair[] {
  if (value === undefined || value === null) return [];
  if (style === 'deepObject') return deepPairs(name, value);
  if (explode && isObject(value)) return Object.entries(value).flatMap(([key, inner]) => repeated(key, inner));
  if (explode) return repeated(name, value);
  const items = itemsOf(value, false, encode);
  return items.length > 0 ? [[encode(name), items.join(delimiterOf(style, encode))]] : [];
}

const repeated = (name: string, value: unknown) =>
  [value ?? []].flat().map((item): Pair => [encode(name), encode(item)]);

function deepPairs(name: string, value: unknown): Pair[] {
  if (typeof value !== 'object' || value === null) return repeated(name, value);
  return Object.entries(value).flatMap(([key, inner]) => deepPairs(`${name}[${key}]`, inner));
}
