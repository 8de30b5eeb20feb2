import type { Caller } from '../../policy/caller.ts';
import { pageOf } from '../../protocol/pages.ts';
import { Refusal } from '../../protocol/refusal.ts';
import type { RunListing } from '../../protocol/resources.ts';
import type { AllRunsPage, AllRunsQuery } from '../../protocol/usage.ts';
import { StoreError } from '../../store/database.ts';
import type { Place } from '../../store/run-index.ts';
import type { Dependencies } from '../dependencies.ts';
import { readListing } from '../run-listings.ts';
import { logAccess } from './audit.ts';

/** The runs of all owners. */
export class RunList {
  readonly #deps: Dependencies;

  constructor(deps: Dependencies) {
    this.#deps = deps;
  }

  async page(admin: Caller, query: AllRunsQuery): Promise<AllRunsPage> {
    const { store, logger } = this.#deps;
    const { limit, cursor, feedback, since = 0, until = Number.MAX_SAFE_INTEGER, ...filters } = query;
    const after = cursor === undefined ? undefined : parseCursor(cursor);
    const isComplete = await store.ledger.backfill().catch((error) => {
      // A list must work on a full disk too.
      if (!(error instanceof StoreError)) throw error;
    });
    const places = await store.runIndex.search({
      ...filters,
      scores: feedback === 'any' ? [1, -1] : feedback && [Number(feedback)],
      since,
      before: after && after.createdAt < until ? after : { createdAt: until, id: '' },
      limit: limit + 1,
    });
    const page = pageOf(places, limit, ({ createdAt, id }) => `${createdAt}-${id}`);
    const { data, unreadable } = await this.#listings(page.data);
    for (const { owner, id } of data.filter(hasText))
      logAccess(logger, admin, { action: 'list_run', owner, run_id: id });
    return { ...page, data, ...(unreadable.length > 0 && { unreadable }), ...(!isComplete && { backfilling: true }) };
  }

  /** One owner's run that this node cannot load must not take the list from everyone's. */
  async #listings(places: Place[]) {
    const data: RunListing[] = [];
    const unreadable: { id: string; message: string }[] = [];
    for (const { id } of places) {
      try {
        data.push(...(await readListing(this.#deps, id)));
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        unreadable.push({ id, message: error.message });
      }
    }
    return { data, unreadable };
  }
}

const hasText = ({ feedback, metadata, joining, pending }: RunListing) =>
  Boolean(feedback?.comment ?? metadata ?? joining ?? pending?.some(({ message }) => message));

function parseCursor(cursor: string): Place {
  const [, createdAt, id] = /^(\d{1,15})-(\w+)$/.exec(cursor) ?? [];
  if (!id) throw new Refusal('invalid_request', 'cursor: must be a next_cursor of this list');
  return { createdAt: Number(createdAt), id };
}
