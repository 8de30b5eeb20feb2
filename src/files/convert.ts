import { FORMATS, type InternalMessage, type Logged } from '../log/entries.ts';
import type { StoredConversation } from '../store/conversation-store.ts';
import { StoreError } from '../store/database.ts';
import type { InlineRow } from '../store/inline-store.ts';
import type { Store } from '../store/store.ts';
import { nextTurn } from '../support/event-loop.ts';
import { Ticket } from './ticket.ts';

/**
 * Moves the attachments that an earlier release kept inside a conversation into files, a row at a time.
 * It can stop anywhere, since both forms read the same.
 */
export async function convertAttachments(store: Store, owner: string, conversation: StoredConversation): Promise<void> {
  if (conversation.stores_files) return;
  const { inline } = store;
  try {
    const runs = await inline.runsOf(conversation.key);
    // The log of a run that has not ended is its driver's alone to write.
    const ended = runs.filter(({ ended_at }) => ended_at !== null);
    for (const { id } of ended) {
      await nextTurn();
      for (const row of await inline.rowsOf(conversation.key, id)) await convertRow(store, owner, conversation.id, row);
    }
    if (ended.length === runs.length) await inline.markConverted(conversation.key);
  } catch (error) {
    // On a full disk, the conversation can still be read as it is.
    if (!(error instanceof StoreError)) throw error;
  }
}

async function convertRow({ files, inline }: Store, owner: string, conversationId: string, row: InlineRow) {
  const json = await inline.read(row);
  if (!json) return;
  const ticket = new Ticket(files, { owner, conversationId });
  try {
    const converted = await CONVERTERS[row.place](JSON.parse(json), ticket);
    if (ticket.id) await inline.rewrite(owner, row, { from: json, to: JSON.stringify(converted) }, ticket.id);
  } finally {
    await ticket.close();
  }
}

const CONVERTERS = {
  message: async (message: InternalMessage, ticket: Ticket) => (await ticket.store([message]))[0],
  summary: (messages: InternalMessage[], ticket: Ticket) => ticket.store(messages),
  async log(entries: Logged[], ticket: Ticket) {
    for (const entry of entries) {
      if (entry.type === 'run.started') {
        entry.input = await ticket.store(entry.input);
        if (ticket.id) entry.format = Math.max(entry.format, FORMATS.privateInput);
      } else if (entry.type === 'history.compacted') entry.replacement = await ticket.store(entry.replacement);
      else if (entry.type === 'inbox.read' && entry.item.type === 'steer')
        entry.item.messages = await ticket.store(entry.item.messages);
      else if (entry.type === 'call.finished' && entry.result.images)
        entry.result.images = await ticket.storeImages(entry.result.images);
    }
    return entries;
  },
};
