import { shownStatus } from '../log/settling.ts';
import { listingOf } from '../log/views.ts';
import type { Caller } from '../policy/caller.ts';
import { type RunStatus, runStatusSchema } from '../protocol/events.ts';
import { type Page, type PageQuery, pageOf } from '../protocol/pages.ts';
import type { RunListing } from '../protocol/resources.ts';
import { ABOVE_ALL_IDS } from '../store/database.ts';
import type { Dependencies } from './dependencies.ts';

export type ListQuery = PageQuery & { status?: RunStatus; conversation_id?: string; parent_run_id?: string };

/** The newest first: the caller's own roots and those that wait for their roles, or else one run's children. */
export async function listRuns(deps: Dependencies, caller: Caller, query: ListQuery): Promise<Page<RunListing>> {
  const { parent_run_id: parentId } = query;
  const ids = await (parentId === undefined ? rootsOf(deps, caller, query) : childrenOf(deps, caller, parentId, query));
  const page = pageOf([...new Set(ids)].sort().reverse(), query.limit, (id) => id);
  const data: RunListing[] = [];
  for (const id of page.data) data.push(...(await readListing(deps, id)));
  return { ...page, data };
}

async function rootsOf({ store }: Dependencies, caller: Caller, query: ListQuery): Promise<string[]> {
  const { owner } = caller;
  const { limit, cursor, status, conversation_id } = query;
  const conversation =
    conversation_id === undefined ? undefined : await store.conversations.find(owner, conversation_id);
  if (conversation_id !== undefined && !conversation) return [];
  const statuses: RunStatus[] = status ? [status] : runStatusSchema.options;
  const ids = await store.runs.list({
    owner,
    statuses,
    conversation: conversation?.key,
    before: cursor,
    limit: limit + 1,
  });
  const includesAwaited = !conversation && statuses.includes('paused');
  const awaited = includesAwaited
    ? await store.runs.waitingFor(caller.roles ?? [], { before: cursor, limit: limit + 1 })
    : [];
  return [...ids, ...awaited];
}

async function childrenOf(
  { store, feeds }: Dependencies,
  { owner }: Caller,
  parentId: string,
  { status, cursor = ABOVE_ALL_IDS }: ListQuery,
): Promise<string[]> {
  const [state] = await feeds.viewEach([parentId], (feed) => feed.state);
  if (state?.owner !== owner || state.parent?.hidden) return [];
  const children = await store.trees.children(state.parent?.rootId ?? parentId, parentId);
  return children
    .filter((child) => child.id < cursor && (!status || shownStatus(child.status) === status))
    .flatMap(({ id }) => (state.children?.get(id)?.call.hidden ? [] : id));
}

/** Of anyone's run. Nothing, if it has just been deleted. */
export async function readListing({ store, feeds }: Dependencies, id: string): Promise<RunListing[]> {
  const kept = feeds.peek(id)?.isDriven ? undefined : await store.listings.read(id);
  if (kept) return [kept];
  return feeds.viewEach([id], async ({ state, status, rows, isDriven, isLarge }) => {
    const listing = listingOf(state, status);
    // An earlier release left no listing, and a queued run has had no driver to write one.
    if (!isDriven && (state.ended || isLarge)) await store.listings.write({ rows, listing });
    return store.feedback.addTo(listing);
  });
}
