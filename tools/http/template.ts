import { unescape as percentDecoded } from 'node:querystring';
import { isWebUrl } from '../../src/support/urls.ts';
import { placeholdersIn } from './url.ts';

/** An HTTP tool's `url`, taken apart. */
export interface UrlTemplate {
  /** The origin, and the query parameters that have no placeholder. */
  base: URL;
  path: string;
  /** The query parameters that have one: each name, and its value's template. */
  query: Map<string, string>;
  placeholders: string[];
}

/** `undefined` unless it is a web address with placeholders only in its path and its query's values. */
export function parseTemplate(text: string): UrlTemplate | undefined {
  const [, origin = '', path = '/', search = ''] = /^(\w+:\/\/[^/?#\\{}]+)(\/[^?#]*)?(?:\?([^#]*))?$/.exec(text) ?? [];
  if (!isWebUrl(URL.parse(origin))) return undefined;
  const fixed: string[] = [];
  const query = new Map<string, string>();
  for (const pair of search.split('&')) {
    const [name = '', ...value] = pair.split('=');
    if (name.includes('{')) return undefined;
    if (placeholdersIn(pair).length === 0) fixed.push(pair);
    else query.set(percentDecoded(name), value.join('='));
  }
  const base = new URL(origin);
  base.search = fixed.join('&');
  return { base, path, query, placeholders: [path, ...query.values()].flatMap(placeholdersIn) };
}
