import type { Conversation } from '../../client/index.ts';
import { client } from './server.ts';
import { Store } from './store.ts';

export const conversations = new Store<{ list: Conversation[]; cursor: string | null }>({ list: [], cursor: null });

export async function loadConversations(cursor?: string): Promise<void> {
  const { data, next_cursor } = await client.conversations.list({ cursor });
  conversations.set({ list: cursor ? [...conversations.value.list, ...data] : data, cursor: next_cursor });
}

export async function renameConversation(id: string, title: string): Promise<void> {
  const renamed = await client.conversations.update(id, { title });
  conversations.set({ list: conversations.value.list.map((each) => (each.id === id ? renamed : each)) });
}

export async function deleteConversation(id: string): Promise<void> {
  await client.conversations.delete(id);
  conversations.set({ list: conversations.value.list.filter((each) => each.id !== id) });
}
