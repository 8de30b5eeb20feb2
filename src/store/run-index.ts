import type { StoredStatus } from '../log/settling.ts';
import type { RunStatus } from '../protocol/events.ts';
import { nextTurn } from '../support/event-loop.ts';
import { decodeCategory, shortName } from './categories.ts';
import { type Database, encodeOwner, type Value } from './database.ts';

// Each run that is not running is in an index by category and status, with and without its owner. A search takes the
// newest of every category and status that it allows, so it reads no run that it would have to pass over.

export interface RunSortKey {
  createdAt: number;
  id: string;
}

export interface RunSearch {
  owner?: string;
  agent?: string;
  model?: string;
  status?: RunStatus;
  scores?: number[];
  children?: boolean;
  since: number;
  /** Only runs before this one. */
  before: RunSortKey;
  limit: number;
}

const INDEXED: StoredStatus[] = ['queued', 'waiting', 'paused', 'done', 'failed', 'cancelled'];
const IS_INDEXED = `status <> 'running' AND category IS NOT NULL`;
const SORT_KEY = 'id, created_at AS "createdAt"';

/** Steps from one category to the next in the index. */
const CATEGORIES = `WITH RECURSIVE found (name) AS (
    SELECT (SELECT category FROM runs WHERE ${IS_INDEXED} AND category > ? ORDER BY category LIMIT 1)
    UNION ALL
    SELECT (SELECT category FROM runs WHERE ${IS_INDEXED} AND category > name ORDER BY category LIMIT 1)
    FROM found WHERE name IS NOT NULL
  ) SELECT name FROM found WHERE name IS NOT NULL LIMIT ?`;
const CATEGORIES_PER_PAGE = 100;

const newestFirst = (a: RunSortKey, b: RunSortKey) => b.createdAt - a.createdAt || (a.id < b.id ? 1 : -1);

/** Finds runs among those of all owners. */
export class RunIndex {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The newest first. */
  async search(search: RunSearch): Promise<RunSortKey[]> {
    const { status, limit } = search;
    // These first, so that a run which ends meanwhile is found twice rather than not at all.
    let found = !status || status === 'running' ? await this.#running(search) : [];
    const statuses = INDEXED.filter((each) => !status || each === (status === 'running' ? 'waiting' : status));
    for await (const category of this.#categories()) {
      if (!allows(search, category)) continue;
      const since = found[limit - 1]?.createdAt ?? search.since;
      const more = await this.#newest({ ...search, since }, category, statuses);
      found = [...new Map([...found, ...more].map((run) => [run.id, run])).values()].sort(newestFirst).slice(0, limit);
    }
    return found;
  }

  /** They are no more than the nodes can hold, so they are spared an entry in the indexes. */
  async #running(search: RunSearch): Promise<RunSortKey[]> {
    const { owner, scores, since, before, limit } = search;
    const runs = await this.#database.all<RunSortKey & { category: string | null; score: number | null }>(
      `SELECT ${SORT_KEY}, category, score FROM runs WHERE status = 'running' ${owner === undefined ? '' : 'AND owner = ?'}`,
      ...(owner === undefined ? [] : [encodeOwner(owner)]),
    );
    return runs
      .filter((run) => run.createdAt >= since && run.id !== before.id && newestFirst(before, run) < 0)
      .filter(({ category, score }) => allows(search, category) && (!scores || scores.includes(score ?? 0)))
      .sort(newestFirst)
      .slice(0, limit);
  }

  async *#categories(): AsyncGenerator<string> {
    for (let after: string | undefined = ''; after !== undefined; await nextTurn()) {
      const page: { name: string }[] = await this.#database.all(CATEGORIES, after, CATEGORIES_PER_PAGE);
      for (const { name } of page) yield name;
      after = page[CATEGORIES_PER_PAGE - 1]?.name;
    }
  }

  #newest({ owner, scores, since, before, limit }: RunSearch, category: string, statuses: StoredStatus[]) {
    const conditions = statuses.flatMap(
      (status) => scores?.map((score) => `status = '${status}' AND score = ${score}`) ?? `status = '${status}'`,
    );
    const selects = conditions.map(
      (condition) => `SELECT * FROM (
        SELECT ${SORT_KEY} FROM runs WHERE ${IS_INDEXED} AND ${condition} AND category = ?
        ${owner === undefined ? '' : 'AND owner = ?'} AND created_at >= ? AND (created_at, id) < (?, ?)
        ORDER BY created_at DESC, id DESC LIMIT ?
      ) AS newest`,
    );
    const owners = owner === undefined ? [] : [encodeOwner(owner)];
    const values: Value[] = [category, ...owners, since, before.createdAt, before.id, limit];
    return this.#database.all<RunSortKey>(selects.join(' UNION ALL '), ...selects.flatMap(() => values));
  }
}

/** A run that a node of an earlier release is driving has no category yet. */
function allows({ agent, model, children }: RunSearch, column: string | null): boolean {
  const category = column === null ? undefined : decodeCategory(column);
  return (
    (children || !category?.isChild) &&
    (agent === undefined || shortName(agent) === category?.agent) &&
    (model === undefined || shortName(model) === category?.model)
  );
}
