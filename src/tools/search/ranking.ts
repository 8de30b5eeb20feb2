import MiniSearch, { type SearchOptions, type SearchResult } from 'minisearch';
import { clock } from '../../support/clock.ts';
import { nextTurn } from '../../support/event-loop.ts';
import { isObject } from '../../support/json.ts';
import { head } from '../../support/text.ts';
import type { Tool } from '../tool.ts';
import {
  type Action,
  actionsOf,
  asCommand,
  type Intent,
  intentOf,
  isOpening,
  subjectsIn,
  synonymsOf,
  termsIn,
  undoes,
} from './english.ts';
import { isFiller, wordsIn } from './words.ts';

const MAX_INDEXED_CHARS = 2000;
const MAX_TITLE_CHARS = 200;
const MAX_QUERY_WORDS = 16;
/** Indexing lets the event loop have a turn this often. */
const SLICE_MS = 4;
/** How many titles must have the same two words in a row for their initials to stand for them, as "PR" does. */
const COMMON_PAIR = 10;

/** What a match counts for, against a word of the query in a tool's name or title. */
const WEIGHTS = { details: 0.6, inputs: 0.3, synonym: 0.7, prefix: 0.9, typo: 0.5, commonVerb: 0.3 };

const ONE_TERM: SearchOptions = {
  tokenize: (term) => [term],
  boost: { details: WEIGHTS.details, inputs: WEIGHTS.inputs },
  weights: { prefix: WEIGHTS.prefix, fuzzy: WEIGHTS.typo },
  bm25: { k: 1.2, b: 0.5, d: 0.5 },
};

export type Described = Pick<Tool, 'name' | 'description'>;

interface Indexed extends Described {
  actions: Action[];
  /** What the tool is about, by its name and by its title, which is the first sentence of its description. */
  subjects: [name: string[], title: string[]];
  isDeprecated: boolean;
}

/**
 * Ranks tools for a request. MiniSearch scores each word by BM25. An API has many tools with the same words, so the
 * sum is then weighed by whether a tool does what the request's verb asks, and is about nothing that was not asked for.
 */
export class Ranking {
  readonly #tools: Indexed[] = [];
  /** By their initials, the pairs of words in titles, and how often each occurs. */
  readonly #pairs = new Map<string, Map<string, number>>();
  readonly #index = new MiniSearch({
    fields: ['name', 'title', 'details', 'inputs'],
    tokenize: termsIn,
    processTerm: (term) => term,
    searchOptions: ONE_TERM,
  });

  async add(tools: Tool[]): Promise<void> {
    let sliceEnd = 0;
    for (const tool of tools) {
      if (clock.monotonic() > sliceEnd) {
        await nextTurn();
        sliceEnd = clock.monotonic() + SLICE_MS;
      }
      this.#add(tool);
    }
  }

  /** The best first. */
  search(query: string): Described[] {
    const words = wordsIn(this.#spelledOut(asCommand(query)));
    const scores = new Map<Indexed, number>();
    const matched = new Set<string>();
    const telling = new Set(words.filter((word) => !isFiller(word) || synonymsOf(word).length > 0));
    for (const word of [...telling].slice(0, MAX_QUERY_WORDS)) {
      const weight = word === words[0] && isOpening(word) ? WEIGHTS.commonVerb : 1;
      // By its root, so that one rare word does not outweigh all the others.
      for (const [tool, score] of this.#scoresOf(word, undoes(words), matched))
        scores.set(tool, (scores.get(tool) ?? 0) + Math.sqrt(score * weight));
    }
    const intent = intentOf(words);
    const ranked = Array.from(scores, ([tool, score]) => ({ tool, score: score * fitOf(tool, intent, matched) }));
    return ranked.sort((a, b) => b.score - a.score).map(({ tool }) => tool);
  }

  #add({ name, description, parameters }: Tool): void {
    const text = head(description, MAX_INDEXED_CHARS).replace(/\]\([^()]*\)|https?:\/\/\S+/g, ' ');
    const [notice = ''] = /^\W*deprecated\b\W*/i.exec(text) ?? [];
    const rest = text.slice(notice.length).trim();
    const title = rest.slice(0, rest.slice(0, MAX_TITLE_CHARS).search(/\n|\.\s|。|$/));
    const ownName = name.slice(name.indexOf('.') + 1);
    this.#index.add({
      id: this.#tools.length,
      name,
      title,
      details: rest.slice(title.length),
      inputs: head(inputsOf(parameters).join(' '), MAX_INDEXED_CHARS),
    });
    this.#tools.push({
      name,
      description,
      actions: actionsOf(ownName, title),
      subjects: [subjectsIn(ownName), subjectsIn(title)],
      isDeprecated: notice !== '',
    });
    this.#countPairs(wordsIn(title).slice(1));
  }

  #countPairs(words: string[]): void {
    for (const [at, second] of words.entries()) {
      const first = words[at - 1];
      if (!first || isFiller(first) || isFiller(second)) continue;
      const [initials, pair] = [first.charAt(0) + second.charAt(0), `${first} ${second}`];
      const counts = this.#pairs.get(initials) ?? new Map<string, number>();
      this.#pairs.set(initials, counts.set(pair, (counts.get(pair) ?? 0) + 1));
    }
  }

  /** Two capitals become the words that they stand for here, unless titles use them as they are. */
  #spelledOut(query: string): string {
    return query.replace(/\b([A-Z]{2})s?\b/g, (written, capitals: string) => {
      const initials = capitals.toLowerCase();
      const [pair = written, count = 0] = [...(this.#pairs.get(initials) ?? [])].sort(([, a], [, b]) => b - a)[0] ?? [];
      const asWritten = this.#index.search(initials, { fields: ['title'] }).length;
      return count >= COMMON_PAIR + 2 * asWritten ? pair : written;
    });
  }

  /** Each tool's best match for a word or a synonym of it. The terms that have matched are added to `matched`. */
  #scoresOf(word: string, isUndone: boolean, matched: Set<string>): Map<Indexed, number> {
    const best = new Map<Indexed, number>();
    const count = (results: SearchResult[], weight: number) => {
      for (const { id, score, terms } of results) {
        const tool = this.#tools[id] as Indexed;
        best.set(tool, Math.max(best.get(tool) ?? 0, score * weight));
        for (const term of terms) matched.add(term);
      }
    };
    const [term] = termsIn(word);
    if (term) count(this.#index.search(term, { prefix: term.length >= 4 }), 1);
    if (term && isUndone) count(this.#index.search(`un${term}`), 1);
    for (const synonym of synonymsOf(word)) if (synonym !== term) count(this.#index.search(synonym), WEIGHTS.synonym);
    if (term && term.length >= 5 && best.size === 0) count(this.#index.search(term, { fuzzy: 1 }), 1);
    return best;
  }
}

function fitOf({ actions, subjects, isDeprecated }: Indexed, intent: Intent, matched: Set<string>): number {
  const wanted = Math.max(...actions.map((action) => intent[action] ?? 0));
  const covered = Math.max(
    ...subjects.map((terms) => terms.filter((term) => matched.has(term)).length / (terms.length || 1)),
  );
  // Of two that fit, the one with fewer qualifications is more often meant.
  const plainness = 1 / (1 + 0.15 * Math.min(subjects[1].length, 8));
  return (1 + 2 * wanted) * (1 + 2 * covered ** 2) * plainness * (isDeprecated ? 0.5 : 1);
}

/** The names of a schema's outer properties, and the values that they list. References are not followed. */
function inputsOf(schema: unknown, depth = 0): unknown[] {
  if (!isObject(schema) || depth > 3) return [];
  const { properties, enum: values, anyOf, oneOf } = schema;
  const named = isObject(properties) ? Object.entries(properties) : [];
  return [
    ...named.flatMap(([name, inner]) => [name, ...inputsOf(inner, depth + 1)]),
    ...[values].flat().filter((value) => typeof value === 'string'),
    ...[anyOf, oneOf].flat().flatMap((inner) => inputsOf(inner, depth + 1)),
  ];
}
