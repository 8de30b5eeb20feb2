import { client } from './server.ts';
import { Store } from './store.ts';
import { type Forks, forksOf, type Turn, turnOf } from './turn.ts';

export interface Thread {
  /** Absent until a new conversation's first message has been taken. */
  id: string | undefined;
  /** Set while a branch other than the current one is shown. */
  leaf: string | undefined;
  turns: Turn[];
  forks: Forks;
  isLoading: boolean;
  /** A request is on its way, and the server has not yet taken it. */
  isSending: boolean;
  isReconnecting: boolean;
  /** This new chat stands in for a conversation that has turned out to be gone. */
  wasDeleted?: boolean;
}

export const EMPTY: Thread = {
  id: undefined,
  leaf: undefined,
  turns: [],
  forks: forksOf([]),
  isLoading: false,
  isSending: false,
  isReconnecting: false,
  wasDeleted: false,
};

/** The conversation on screen. However fast the deltas come, it is drawn once a frame. */
export const thread = new Store(EMPTY, (notify) => requestAnimationFrame(notify));

export const isBusy = ({ turns, isSending }: Thread): boolean =>
  isSending || (turns.at(-1)?.phase ?? 'ended') !== 'ended';

export function updateLastTurn(change: Partial<Turn>): void {
  const { turns } = thread.value;
  const last = turns.at(-1);
  if (last) thread.set({ turns: turns.with(-1, { ...last, ...change }) });
}

export async function fetchTurns(id: string, leaf?: string): Promise<Turn[]> {
  const runs = await allPages((cursor) => client.conversations.runs(id, { leaf, cursor, limit: 100 }));
  return runs.reverse().map(turnOf);
}

export async function fetchForks(id: string, leaf?: string): Promise<Forks> {
  return forksOf(await allPages((cursor) => client.conversations.messages(id, { leaf, cursor, limit: 1000 })));
}

export async function allPages<Item>(
  fetchPage: (cursor: string | null) => Promise<{ data: Item[]; next_cursor: string | null }>,
): Promise<Item[]> {
  const items: Item[] = [];
  let cursor: string | null = null;
  do {
    const page = await fetchPage(cursor);
    items.push(...page.data);
    cursor = page.next_cursor;
  } while (cursor);
  return items;
}
