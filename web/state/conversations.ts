import type { ConversationListing } from '../../client/index.ts';
import { isGone } from './reading.ts';
import { client } from './server.ts';
import { Store } from './store.ts';
import { thread } from './thread.ts';

/** How many pages of a search are read in one go, while they come back empty. */
const MAX_EMPTY_PAGES = 10;

interface Listing {
  /** The most recently used first. */
  list: ConversationListing[];
  cursor: string | null;
  /** The search that `list` answers. */
  query: string;
}

export const conversations = new Store<Listing>({ list: [], cursor: null, query: '' });

let wanted = '';
let reads = 0;

export function search(query: string): Promise<void> {
  wanted = query.trim();
  return refreshConversations();
}

/** Reads the first page again, and keeps the older ones that have been loaded. */
export async function refreshConversations(): Promise<void> {
  const [mine, query] = [++reads, wanted];
  const { data, next_cursor } = await readPage(query, null);
  if (mine !== reads) return;
  const before = conversations.value;
  const joinsAt =
    before.query === query && next_cursor ? before.list.findIndex(({ id }) => id === data.at(-1)?.id) : -1;
  const older = joinsAt < 0 ? [] : without(before.list.slice(joinsAt + 1), data);
  conversations.set({ query, list: [...data, ...older], cursor: older.length > 0 ? before.cursor : next_cursor });
}

export async function showOlder(): Promise<void> {
  const { query, cursor } = conversations.value;
  const { data, next_cursor } = await readPage(query, cursor);
  const now = conversations.value;
  if (now.query === query && now.cursor === cursor)
    conversations.set({ list: [...now.list, ...without(data, now.list)], cursor: next_cursor });
}

export async function renameConversation(id: string, typed: string): Promise<void> {
  if (!typed.trim()) throw new Error('A title cannot be blank.');
  const { title } = await client.conversations.update(id, { title: typed.trim() });
  conversations.set({ list: conversations.value.list.map((each) => (each.id === id ? { ...each, title } : each)) });
  const { conversation } = thread.value;
  if (conversation?.id === id) thread.set({ conversation: { ...conversation, title } });
}

export async function deleteConversation(id: string): Promise<void> {
  // One that another tab has deleted is just as gone.
  await client.conversations.delete(id).catch((error) => isGone(error) || Promise.reject(error));
  conversations.set({ list: conversations.value.list.filter((each) => each.id !== id) });
}

async function readPage(query: string, from: string | null) {
  for (let cursor = from, left = MAX_EMPTY_PAGES; ; left--) {
    const page = await client.conversations.list({ cursor, q: query || undefined });
    if (page.data.length > 0 || !page.next_cursor || left === 1) return page;
    cursor = page.next_cursor;
  }
}

const without = (list: ConversationListing[], others: ConversationListing[]) =>
  list.filter(({ id }) => !others.some((other) => other.id === id));
