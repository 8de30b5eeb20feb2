import type { Tool } from '../tool.ts';
import type { Ranking } from './ranking.ts';

/** Finds tools by their words. It costs nothing until tools are added, which the first search does. */
export class ToolIndex {
  #ranking: Promise<Ranking> | undefined;
  /** Sets that share the index have their own objects for what is the same tool. */
  readonly #known = new Set<string>();

  /** Resolves once these tools can be found. */
  async add(tools: Tool[]): Promise<Ranking> {
    const added = tools.filter(({ name, description }) => {
      const key = `${name}\n${description}`;
      return !this.#known.has(key) && this.#known.add(key);
    });
    const before = this.#ranking ?? import('./ranking.ts').then(({ Ranking }) => new Ranking());
    this.#ranking = before.then((ranking) => ranking.add(added).then(() => ranking));
    return this.#ranking;
  }
}
