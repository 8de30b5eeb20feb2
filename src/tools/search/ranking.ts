import MiniSearch from 'minisearch';
import { stemmer } from 'stemmer';
import { head } from '../../support/text.ts';
import { wordsIn } from './words.ts';

const MAX_INDEXED_CHARS = 2000;
/** About two milliseconds of work, after which the event loop has a turn. */
const TOOLS_PER_TURN = 10;

export interface Described {
  name: string;
  description: string;
}

/** Ranks tools by how well their names and descriptions match a query. */
export class Ranking {
  readonly #tools: Described[] = [];
  readonly #index = new MiniSearch({
    fields: ['name', 'description'],
    tokenize: wordsIn,
    processTerm: (word) => stemmer(word),
  });

  add(tools: Described[]): Promise<void> {
    const documents = tools.map((tool) => ({
      id: this.#tools.push(tool) - 1,
      name: tool.name,
      description: head(tool.description, MAX_INDEXED_CHARS),
    }));
    return this.#index.addAllAsync(documents, { chunkSize: TOOLS_PER_TURN });
  }

  /** The best first. */
  search(query: string): Described[] {
    return this.#index.search(query).flatMap(({ id }) => this.#tools[id] ?? []);
  }
}
