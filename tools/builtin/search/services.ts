import { z } from 'zod';
import { type Env, textSetting, urlSetting } from '../../../src/support/env.ts';
import { ConfigError } from '../../../src/support/errors.ts';
import { basicAuth } from '../../../src/support/urls.ts';

const MAX_DIRECT_ANSWERS = 3;
const BRAVE_MAX_WORDS = 50;

export interface Hit {
  url?: string | null;
  title?: string | null;
  snippet?: string | null;
  date?: string | null;
}

export interface SearchService {
  name: string;
  headers: Record<string, string>;
  /** What must not appear in a result, should the service repeat it. */
  secret?: string;
  /** What an HTTP status means to the operator. */
  hints: Record<number, string>;
  /** Throws for a query that the service would refuse. */
  url(query: string, count: number): URL;
  /** `undefined` where the body is not this service's answer. */
  hits(body: unknown, count: number): Hit[] | undefined;
}

export function chooseService(env: Env): SearchService {
  const searxngUrl = urlSetting(env, 'SEARXNG_URL');
  if (searxngUrl) return searxng(searxngUrl);
  const key = textSetting(env, 'BRAVE_API_KEY');
  if (!key) throw new ConfigError('BUILTIN_TOOLS: web_search needs SEARXNG_URL or BRAVE_API_KEY');
  if (!/^[!-~]+$/.test(key)) throw new ConfigError('BRAVE_API_KEY: has a space, or a character that no key has');
  return brave(urlSetting(env, 'BRAVE_BASE_URL') ?? new URL('https://api.search.brave.com/res/v1'), key);
}

const text = z.string().nullish().catch(undefined);

/** One odd entry does not spoil the rest. */
const hitList = (hit: z.ZodType<Hit>) =>
  z.array(z.unknown()).transform((entries) => entries.flatMap((entry) => hit.safeParse(entry).data ?? []));

const searxngAnswer = z.object({
  results: hitList(
    z
      .object({ url: z.string(), title: text, content: text, publishedDate: text })
      .transform(({ content, publishedDate, ...hit }) => ({ ...hit, snippet: content, date: publishedDate })),
  ),
  // A sum or a conversion, and a summary such as Wikipedia's. Neither is repeated among the results.
  answers: hitList(
    z.union([
      z.object({ answer: z.string(), url: text }).transform(({ answer, url }) => ({ title: `Answer: ${answer}`, url })),
      z.string().transform((answer) => ({ title: `Answer: ${answer}` })),
    ]),
  ).catch([]),
  infoboxes: hitList(
    z
      .object({ infobox: z.string(), id: text, content: text })
      .transform(({ infobox, id, content }) => ({ title: infobox, url: id, snippet: content })),
  ).catch([]),
  unresponsive_engines: z.array(z.array(z.unknown())).catch([]),
});

function searxng(base: URL): SearchService {
  const headers = basicAuth(base);
  return {
    name: 'SearXNG',
    headers,
    secret: headers.authorization?.slice('Basic '.length),
    hints: { 403: 'Its settings.yml must list json under search.formats.', 429: 'Its limiter refused the request.' },
    url: (q) => endpoint(base, '/search', { q, format: 'json' }),
    hits(body, count) {
      const answer = searxngAnswer.safeParse(body).data;
      if (!answer) return undefined;
      const direct = [...answer.answers, ...answer.infoboxes].slice(0, MAX_DIRECT_ANSWERS);
      const hits = [...direct, ...answer.results.slice(0, count)];
      const failures = answer.unresponsive_engines.map((engine) => engine.join(': ')).join(', ');
      if (hits.length === 0 && failures) throw new Error(`no results, and engines failed (${failures}).`);
      return hits;
    },
  };
}

const braveHits = hitList(
  z
    .object({ url: z.string(), title: text, description: text, age: text })
    .transform(({ description, age, ...hit }) => ({ ...hit, snippet: description, date: age })),
);

// `web` is absent when nothing was found.
const braveAnswer = z.union([
  z.object({ web: z.object({ results: braveHits }) }).transform(({ web }) => web.results),
  z.object({ type: z.literal('search') }).transform(() => []),
]);

function brave(base: URL, key: string): SearchService {
  const checkKey = 'Check BRAVE_API_KEY.';
  return {
    name: 'Brave Search',
    headers: { 'x-subscription-token': key },
    secret: key,
    hints: { 401: checkKey, 403: checkKey, 422: checkKey, 429: 'The rate limit or the quota is used up.' },
    url(q, count) {
      // Its own refusal would be a 422, as for a wrong key.
      if (q.split(/\s+/).length > BRAVE_MAX_WORDS)
        throw new Error(`a query may have ${BRAVE_MAX_WORDS} words at most.`);
      return endpoint(base, '/web/search', { q, count: String(count), text_decorations: 'false' });
    },
    hits: (body, count) => braveAnswer.safeParse(body).data?.slice(0, count),
  };
}

/** `base` may or may not end in `path` already, and keeps its own query. */
function endpoint(base: URL, path: string, query: Record<string, string>): URL {
  const folder = base.pathname.replace(/\/$/, '');
  const url = new URL(base.origin + (folder.endsWith(path) ? folder : folder + path) + base.search);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  return url;
}
