import { unescape as percentDecoded } from 'node:querystring';
import { stringifyExact } from '../../src/support/exact-json.ts';
import { isObject } from '../../src/support/json.ts';
import { quote } from '../../src/support/text.ts';

export const PLACEHOLDER = /\{([^{}]+)\}/g;

export const placeholdersIn = (template: string) => [...template.matchAll(PLACEHOLDER)].map(([, name = '']) => name);

/** A name and a value, both percent-encoded. */
export type Pair = [name: string, value: string];

export const joinPairs = (pairs: Pair[]) => pairs.map((pair) => pair.join('=')).join('&');

export const plainText = (value: unknown) =>
  isObject(value) || Array.isArray(value) ? stringifyExact(value) : String(value);

export const encode = (value: unknown) => encodeURIComponent(plainText(value).toWellFormed());

/** `expand` gives a placeholder's percent-encoded value. Throws where that would lead to another resource. */
export function fillPath(template: string, expand: (name: string) => string): string {
  const fillSegment = (segment: string) => {
    const names = placeholdersIn(segment);
    if (names.length === 0) return segment;
    const filled = segment.replace(PLACEHOLDER, (_, name: string) => {
      const value = expand(name);
      if (value === '') throw new Error(`${quote(name)} is part of the path, and must not be empty`);
      return value;
    });
    // Slashes are encoded, but some servers decode them, or drop a `;…`, before they resolve dots.
    if (/(^|[/\\])\.\.?($|[/\\;])/.test(percentDecoded(filled)))
      throw new Error(`${names.map(quote).join(', ')} is part of the path, and must not have "." or ".." as a segment`);
    return filled;
  };
  return template.split('/').map(fillSegment).join('/');
}

/** Sets only the path and the query, so the host stays the base's. So do the base's own query parameters. */
export function urlFrom(base: URL, path: string, query: Pair[]): URL {
  const url = new URL(base);
  const added = query.filter(([name]) => !base.searchParams.has(percentDecoded(name)));
  url.pathname = path;
  url.search = [base.search.slice(1), joinPairs(added)].filter(Boolean).join('&');
  return url;
}
