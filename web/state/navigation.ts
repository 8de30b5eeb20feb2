import { type Run, StepstreamError } from '../../client/index.ts';
import { identify } from './account.ts';
import { loadCatalog } from './choices.ts';
import { loadConversations } from './conversations.ts';
import { LiveRun } from './live-run.ts';
import { clearProblem, client, report } from './server.ts';
import { EMPTY, fetchForks, fetchTurns, thread } from './thread.ts';

/** The stay in one conversation. What arrives after it has been left is dropped. */
export const visit: { left: AbortController; live?: LiveRun } = { left: new AbortController() };

export const addressOf = (id: string): string => `#${new URLSearchParams({ c: id })}`;

export function start(): void {
  openFromAddress();
  Promise.all([identify(), loadCatalog(), loadConversations()]).catch((error) => report(error, start));
}

export function openFromAddress(): void {
  open(new URLSearchParams(location.hash.slice(1)).get('c') || undefined);
}

export function newConversation(): void {
  if (location.hash) history.pushState(null, '', location.pathname);
  open(undefined);
}

export function showBranch(leaf: string): void {
  open(thread.value.id, leaf);
}

export function follow(run: Run): void {
  visit.live?.leave();
  visit.live = new LiveRun(run);
}

async function open(id: string | undefined, leaf?: string): Promise<void> {
  visit.left.abort();
  visit.live?.leave();
  Object.assign(visit, { left: new AbortController(), live: undefined });
  const { signal } = visit.left;
  clearProblem();
  // Between branches the old one stays on screen, so that the reader keeps their place.
  thread.set(leaf ? { isLoading: true } : { ...EMPTY, id, isLoading: id !== undefined });
  if (!id) return;
  try {
    const [turns, forks] = await Promise.all([fetchTurns(id, leaf), fetchForks(id, leaf)]);
    if (signal.aborted) return;
    thread.set({ turns, forks, leaf, isLoading: false });
    const last = turns.at(-1);
    if (last && last.phase !== 'ended') follow(client.follow(last.runId));
  } catch (error) {
    if (signal.aborted) return;
    const isGone = error instanceof StepstreamError && error.status === 404;
    thread.set(isGone ? EMPTY : { isLoading: false });
    report(error, isGone ? undefined : start);
  }
}
