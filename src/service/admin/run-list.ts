import type { Caller } from '../../policy/caller.ts';
import { pageOf, parseTimedCursor, timedCursor } from '../../protocol/pages.ts';
import type { RunListing } from '../../protocol/resources.ts';
import type { AllRunsPage, AllRunsQuery } from '../../protocol/usage.ts';
import type { RunSortKey } from '../../store/run-index.ts';
import type { Dependencies } from '../dependencies.ts';
import { readListing } from '../run-listings.ts';
import { logAccess } from './audit.ts';
import { readEach } from './readable.ts';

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
    const progress = await store.ledger.catchUp();
    const found = await store.runIndex.search({
      ...filters,
      scores: feedback === 'any' ? [1, -1] : feedback && [Number(feedback)],
      since,
      before: after && after.createdAt < until ? after : { createdAt: until, id: '' },
      limit: limit + 1,
    });
    const page = pageOf(found, limit, ({ createdAt, id }) => timedCursor(createdAt, id));
    const ids = page.data.map(({ id }) => id);
    const listed = await readEach(ids, (id) => readListing(this.#deps, id));
    for (const { owner, id } of listed.data.filter(hasText))
      logAccess(logger, admin, { action: 'list_run', owner, run_id: id });
    return { ...page, ...listed, ...progress };
  }
}

/** A provider's error may quote the prompt. */
const hasText = ({ feedback, metadata, joining, pending, error }: RunListing) =>
  Boolean(feedback?.comment || metadata || joining || error || pending?.some(({ message }) => message));

function parseCursor(cursor: string): RunSortKey {
  const [createdAt, id] = parseTimedCursor(cursor);
  return { createdAt, id };
}
